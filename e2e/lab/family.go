package lab

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// A Member is one process of a [Family].
type Member struct {
	PID    int
	Parent int
	Args   []string // empty once it has ended
	// handle stays with the process, even if its ID is given to another.
	handle *os.Process
}

// Running reports whether the process has yet to end.
func (m Member) Running() bool {
	state, _ := stat(m.PID)
	return m.Exists() && state != "Z"
}

// Exists reports whether the process runs, or waits to be reaped.
func (m Member) Exists() bool { return m.handle.Signal(syscall.Signal(0)) == nil }

// Spare reports whether the process is a supervisor that holds no spool's lock.
func (m Member) Spare() bool {
	descriptors, _ := filepath.Glob(procPath(m.PID, "fd/*"))
	return m.runs("supervise") && !slices.ContainsFunc(descriptors, func(descriptor string) bool {
		target, _ := os.Readlink(descriptor) // it may have been closed
		return strings.HasPrefix(filepath.Base(target), "lock")
	})
}

func (m Member) runs(subcommand string) bool { return len(m.Args) > 1 && m.Args[1] == subcommand }

// Signal sends a signal, unless the process has ended.
func (m Member) Signal(signal os.Signal) { _ = m.handle.Signal(signal) }

// A Family is a process that a test started, and all that descend from it. It
// stands for the machine that they run on, and is killed when the test ends.
//
// A process that loses its parent stays a member only if the family was looked
// at before that. It needs Linux's /proc.
type Family struct {
	t       testing.TB
	members []Member // parents first
}

func newFamily(t testing.TB, founder *child) *Family {
	f := &Family{t: t, members: []Member{{PID: founder.cmd.Process.Pid, handle: founder.cmd.Process}}}
	t.Cleanup(func() {
		f.Kill()
		<-founder.exited // or a later clean-up would take it for running
	})
	f.Members()
	return f
}

// Members returns the processes that exist now, parents first.
func (f *Family) Members() []Member {
	children := map[int][]int{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			_, parent := stat(pid)
			children[parent] = append(children[parent], pid)
		}
	}
	f.members = slices.DeleteFunc(f.members, func(m Member) bool { return !m.Exists() })
	for i := 0; i < len(f.members); i++ {
		m := &f.members[i]
		cmdline, _ := os.ReadFile(procPath(m.PID, "cmdline")) // it may have ended
		m.Args = strings.FieldsFunc(string(cmdline), func(r rune) bool { return r == 0 })
		_, m.Parent = stat(m.PID)
		for _, pid := range children[m.PID] {
			f.admit(pid, f.members[i].PID)
		}
	}
	return slices.Clone(f.members)
}

func (f *Family) admit(pid, parent int) {
	if slices.ContainsFunc(f.members, func(m Member) bool { return m.PID == pid }) {
		return
	}
	handle, err := os.FindProcess(pid)
	// Checked again, now that the handle pins down which process this is.
	if _, now := stat(pid); err == nil && now == parent {
		f.members = append(f.members, Member{PID: pid, handle: handle})
	}
}

// Find waits for a member whose first argument is subcommand, such as
// "supervise" or an engine's "apply", and returns the oldest: a child looks like
// its parent until it has called exec. It passes over a spare.
func (f *Family) Find(subcommand string) (found Member) {
	f.t.Helper()
	Eventually(f.t, "a process that runs "+subcommand, func() bool {
		for _, m := range f.Members() {
			if m.runs(subcommand) && !m.Spare() {
				found = m
				return true
			}
		}
		return false
	})
	return found
}

// Pause freezes every member, as suspending a virtual machine would.
func (f *Family) Pause() {
	// A member may fork until it is stopped.
	for stopped := map[int]bool{}; ; {
		before := len(stopped)
		for _, m := range f.Members() {
			m.Signal(syscall.SIGSTOP)
			stopped[m.PID] = true
		}
		if len(stopped) == before {
			return
		}
	}
}

// Resume undoes Pause.
func (f *Family) Resume() {
	for _, m := range f.Members() {
		m.Signal(syscall.SIGCONT)
	}
}

// Kill ends all members as a power cut would: none sees another go.
func (f *Family) Kill() {
	f.t.Helper()
	f.Pause()
	for _, m := range f.members {
		m.Signal(syscall.SIGKILL)
	}
	f.AwaitEnd()
}

// AwaitEnd waits until no member runs.
func (f *Family) AwaitEnd() {
	f.t.Helper()
	Eventually(f.t, "a family of processes to end", func() bool { return !slices.ContainsFunc(f.Members(), Member.Running) })
}

// Family returns the server's present process with its jobs. The server must
// be the test's own.
func (s *Server) Family() *Family { return newFamily(s.t, s.child) }

// stat returns a process's state and parent, or zero values if it is gone.
func stat(pid int) (state string, parent int) {
	content, _ := os.ReadFile(procPath(pid, "stat"))
	// The command's name comes before these fields, and may hold anything.
	fields := strings.Fields(string(content[bytes.LastIndexByte(content, ')')+1:]))
	if len(fields) < 2 {
		return "", 0
	}
	parent, _ = strconv.Atoi(fields[1])
	return fields[0], parent
}

func procPath(pid int, file string) string { return filepath.Join("/proc", strconv.Itoa(pid), file) }
