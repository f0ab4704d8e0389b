package process

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

// underInit is in the environment of the process that Init starts.
const underInit = "HEADLAND_UNDER_INIT"

// UnderInit reports whether Init started this process. If so, its end is the
// end of a container, and of every job in it.
func UnderInit() bool { return os.Getenv(underInit) != "" }

const restartPause = time.Second

// Init is what the binary does as process 1: it runs itself again with args,
// passes signals on, reaps orphans and restarts the child if it crashes. When
// process 1 ends the kernel kills all others, so it first waits for the
// supervisors, which have supervisorArgument on their command lines. It returns
// the exit code.
func Init(args []string, supervisorArgument string) (int, error) {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGCHLD)
	supervisors := func() []int {
		own := children()
		return slices.DeleteFunc(having("cmdline", supervisorArgument), func(pid int) bool { return !slices.Contains(own, pid) })
	}
	child, err := startSelf(args)
	if err != nil {
		return 1, err
	}
	code, stopping := 0, false
	for received := range signals {
		if received != syscall.SIGCHLD {
			stopping = true
			if child != 0 {
				_ = syscall.Kill(child, syscall.SIGTERM) // its end is seen below
			}
		}
		if status, ended := reap(child); ended {
			child, code = 0, status.ExitStatus()&0xff
			// Go exits with 2 when it panics.
			if crashed := status.Signaled() || code == 2; crashed && !stopping {
				fmt.Fprintln(os.Stderr, "headland crashed, and is started again; its jobs go on")
				time.Sleep(restartPause)
				if child, err = startSelf(args); err != nil {
					return 1, err
				}
			}
		}
		if child != 0 {
			continue
		}
		left := supervisors()
		if len(left) == 0 {
			break
		}
		for _, pid := range left {
			if stopping {
				_ = syscall.Kill(pid, syscall.SIGTERM) // it saves its state, and a repeat changes nothing
			}
		}
	}
	return code, nil
}

func startSelf(args []string) (int, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	// In a group of its own, so that Ctrl-C at a terminal reaches it once, not twice.
	return syscall.ForkExec(self, append([]string{self}, args...), &syscall.ProcAttr{
		Env: append(os.Environ(), underInit+"=1"), Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setpgid: true},
	})
}

// reap collects every child that has ended, and reports on one of them.
func reap(child int) (status syscall.WaitStatus, ended bool) {
	for {
		var s syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &s, syscall.WNOHANG, nil)
		if err != nil || pid <= 0 {
			return status, ended
		}
		if pid == child {
			status, ended = s, true
		}
	}
}
