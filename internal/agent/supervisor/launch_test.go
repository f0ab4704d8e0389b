package supervisor

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/headland-iac/headland/internal/agent/spool"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/filelock"
)

// As a supervisor, the test binary says what it was given and whether its spool is locked.
func TestMain(m *testing.M) {
	if len(os.Args) != 2 || os.Args[1] != Subcommand {
		m.Run()
		return
	}
	assignment, err := awaitAssignment()
	if errors.Is(err, io.EOF) {
		return
	} else if err != nil {
		panic(err)
	}
	_, err = spool.Lock(assignment.SpoolDir)
	inherited, _ := exec.Command("/bin/ls", "-l", "/dev/fd/").Output()
	fmt.Fprintf(os.Stderr, "%d bytes, locked %t, inherited %t", len(assignment.Obstacle), errors.Is(err, filelock.ErrHeld),
		strings.Contains(string(inherited), filepath.Join(assignment.SpoolDir, "lock")))
}

func TestJobReachesASupervisorWithItsLock(t *testing.T) {
	for name, prepare := range map[string]func(*Launcher) (spare int){
		"with no spare": func(*Launcher) int { return 0 },
		"with a spare":  func(l *Launcher) int { l.Warm(); return l.spare.process.Pid },
		"with a spare that was killed": func(l *Launcher) int {
			l.Warm()
			_ = l.spare.process.Signal(syscall.SIGTERM)
			l.spare.ended <- <-l.spare.ended
			return 0
		},
	} {
		t.Run(name, func(t *testing.T) {
			var said strings.Builder
			launcher, dir := NewLauncher(&said), t.TempDir()
			spare := prepare(launcher)
			lock, err := spool.Lock(dir)
			must.Succeed(t, err)

			// More than a socket's buffer holds.
			ended, err := launcher.Launch(Assignment{Settings: Settings{CacheSize: 1 << 30}, SpoolDir: dir, Obstacle: strings.Repeat("x", 1<<20)}, lock)
			must.Succeed(t, err)
			err = <-ended

			if want := "1048576 bytes, locked true, inherited false"; err != nil || said.String() != want {
				t.Errorf("the supervisor said %q (%v), want %q", said.String(), err, want)
			}
			if pid, err := spool.Supervisor(dir); err != nil || spare != 0 && pid != spare {
				t.Errorf("the lock names process %d (%v), and the spare was %d", pid, err, spare)
			}
			lock, err = spool.Lock(dir)
			must.Succeed(t, err)
			must.Succeed(t, lock.Close())
		})
	}
}

func TestLockIsHeldOnItsWayToASpare(t *testing.T) {
	launcher, dir := NewLauncher(io.Discard), t.TempDir()
	launcher.Warm()
	spare := launcher.spare.process
	must.Succeed(t, spare.Signal(syscall.SIGSTOP))
	lock, err := spool.Lock(dir)
	must.Succeed(t, err)
	ended, err := launcher.Launch(Assignment{Settings: Settings{CacheSize: 1 << 30}, SpoolDir: dir}, lock)
	must.Succeed(t, err)

	if _, err := spool.Lock(dir); !errors.Is(err, filelock.ErrHeld) {
		t.Errorf("locking the spool of a supervisor that has yet to read its job: %v", err)
	}
	must.Succeed(t, spare.Signal(syscall.SIGCONT))
	must.Succeed(t, <-ended)
}

func TestSpareEndsWithItsAgent(t *testing.T) {
	spare, err := newRecruit(io.Discard)
	must.Succeed(t, err)
	must.Succeed(t, spare.line.Close())
	must.Succeed(t, <-spare.ended)
}

func TestSpareThatGetsNoJobIsDismissed(t *testing.T) {
	launcher := NewLauncher(io.Discard)
	launcher.Warm()
	line := launcher.spare.line
	launcher.expiry.Reset(0)
	_, _ = line.Read(make([]byte, 1)) // returns when the line is closed
	if launcher.take() != nil {
		t.Error("the launcher still has its spare")
	}
}
