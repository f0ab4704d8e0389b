// Package process finds and ends the processes that a job leaves behind, and
// stands in for init in a container.
package process

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
)

// maxRounds bounds the chase after a process that keeps forking.
const maxRounds = 100

// each returns the processes for whose file in /proc match is true. Where there
// is no /proc it finds none.
func each(file string, match func(content []byte) bool) []int {
	entries, _ := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == os.Getpid() {
			continue
		}
		if content, err := os.ReadFile(filepath.Join("/proc", entry.Name(), file)); err == nil && match(content) {
			pids = append(pids, pid)
		}
	}
	return pids
}

func children() []int {
	self := strconv.Itoa(os.Getpid())
	return each("stat", func(stat []byte) bool {
		// The command's name comes before these fields, and may hold anything.
		fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
		return len(fields) > 1 && string(fields[1]) == self
	})
}

func having(file, entry string) []int {
	return each(file, func(content []byte) bool {
		return slices.ContainsFunc(bytes.Split(content, []byte{0}), func(e []byte) bool { return string(e) == entry })
	})
}

// KillDescendants ends every process that descends from this one. After Adopt,
// that includes those that have left their process group or lost their parent.
// It reaps all children, so nothing else may be waiting for one.
func KillDescendants() {
	for range maxRounds {
		if _, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); err != nil {
			return // no children
		}
		for _, pid := range children() {
			if syscall.Kill(pid, syscall.SIGKILL) == nil {
				_, _ = syscall.Wait4(pid, nil, 0, nil) // it cannot refuse
			}
		}
	}
}

// KillMarked ends the processes that have an entry, KEY=VALUE, in their
// environment or as their Mark. It is for a job whose supervisor died, and is safe
// where a recorded process ID is not: that may have been given to another since.
func KillMarked(entry string) {
	killed := map[int]bool{} // they keep their mark until they are reaped
	for range maxRounds {
		marked := slices.DeleteFunc(slices.Concat(having("environ", entry), withMark(entry)), func(pid int) bool { return killed[pid] })
		if len(marked) == 0 {
			return
		}
		for _, pid := range marked {
			killed[pid] = true
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended by itself
		}
	}
}
