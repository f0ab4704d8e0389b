package lab

import (
	"regexp"
	"strconv"
)

// Memory returns a figure of the server's process in bytes, by its name in Linux's
// /proc/PID/status: VmRSS is what it holds now, and VmHWM the most that it has held.
func (s *Server) Memory(figure string) int64 {
	s.t.Helper()
	found := regexp.MustCompile(figure + `:\s+(\d+) kB`).FindStringSubmatch(ReadFile(s.t, procPath(s.child.cmd.Process.Pid, "status")))
	if found == nil {
		s.t.Fatalf("the server's process has no %s", figure)
	}
	kilobytes, err := strconv.ParseInt(found[1], 10, 64)
	Check(s.t, err)
	return kilobytes << 10
}
