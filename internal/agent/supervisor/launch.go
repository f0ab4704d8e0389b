package supervisor

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// A supervisor's standard input is a socket. On it come one byte that carries the
// spool's lock, and then the Assignment as JSON. A descriptor on its way still holds
// its lock, so there is no gap in which an agent could take the spool for abandoned.

// spareLife is how long a spare waits for a job. It serves an apply that follows its
// plan, and a queue; an idle agent would only be the larger for it.
const spareLife = 5 * time.Second

// lateCollection puts off a supervisor's first garbage collection from 4 MB, which
// starting up takes by itself, to 16 MB. Most jobs then need none.
const lateCollection = "GOGC=400"

// collectAsUsual ends lateCollection at the first collection.
func collectAsUsual() {
	runtime.AddCleanup(new(*byte), func(percent int) { debug.SetGCPercent(percent) }, 100)
}

// Launcher starts an agent's supervisors. It can keep one spare, which has started
// up and knows nothing yet, so that a job need not wait for that.
type Launcher struct {
	log io.Writer

	mu    sync.Mutex
	spare *recruit
	// expiry dismisses the spare.
	expiry *time.Timer
}

// NewLauncher returns a Launcher whose supervisors write their logs to log.
func NewLauncher(log io.Writer) *Launcher {
	l := &Launcher{log: log}
	l.expiry = time.AfterFunc(spareLife, l.Cool)
	l.expiry.Stop()
	return l
}

// Warm keeps a spare for a while. If none can be started, Launch will say why.
func (l *Launcher) Warm() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.spare == nil {
		l.spare, _ = newRecruit(l.log)
	}
	l.expiry.Reset(spareLife)
}

// Launch gives a job to a supervisor, and closes this process's copy of lock.
// The channel receives how the supervisor ended.
func (l *Launcher) Launch(assignment Assignment, lock *os.File) (<-chan error, error) {
	defer lock.Close()
	// A spare may have been killed while it waited, which is no fault of the job's.
	if spare := l.take(); spare != nil && spare.assign(assignment, lock) == nil {
		return spare.ended, nil
	}
	fresh, err := newRecruit(l.log)
	if err != nil {
		return nil, fmt.Errorf("starting a supervisor: %w", err)
	}
	if err := fresh.assign(assignment, lock); err != nil {
		return nil, fmt.Errorf("instructing a supervisor: %w", err)
	}
	return fresh.ended, nil
}

// Cool ends the spare. Supervisors that have a job go on.
func (l *Launcher) Cool() {
	if spare := l.take(); spare != nil {
		_ = spare.dismiss() // it was killed
	}
}

func (l *Launcher) take() (spare *recruit) {
	l.mu.Lock()
	defer l.mu.Unlock()
	spare, l.spare = l.spare, nil
	return spare
}

// recruit is a supervisor that has no job yet. It ends when line does, as with its agent.
type recruit struct {
	process *os.Process
	line    *net.UnixConn
	ended   chan error
}

func newRecruit(log io.Writer) (*recruit, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	near, far, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer near.Close()
	defer far.Close()
	line, err := unixConn(near)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, Subcommand)
	// The agent's own environment holds its token, or the server's secrets.
	cmd.Env, cmd.Dir, cmd.Stdin = append(NetworkEnvironment(), lateCollection), "/", far
	// Through a pipe, so that whoever reads the agent's output sees it end with the agent.
	cmd.Stderr = struct{ io.Writer }{log}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, line.Close())
	}
	r := &recruit{process: cmd.Process, line: line, ended: make(chan error, 1)}
	go func() { r.ended <- cmd.Wait() }()
	return r, nil
}

// assign hands over a job. After an error the process has ended without beginning it.
func (r *recruit) assign(assignment Assignment, lock *os.File) error {
	text, err := json.Marshal(assignment)
	if err == nil {
		err = notePID(lock, r.process.Pid)
	}
	if err == nil {
		_, _, err = r.line.WriteMsgUnix([]byte{0}, syscall.UnixRights(int(lock.Fd())), nil)
	}
	if err == nil {
		_, err = r.line.Write(text)
	}
	if err != nil {
		return errors.Join(err, r.dismiss())
	}
	_ = r.line.Close() // what was sent arrives all the same
	return nil
}

func notePID(lock *os.File, pid int) error {
	if err := lock.Truncate(0); err != nil {
		return err
	}
	_, err := lock.WriteAt([]byte(strconv.Itoa(pid)), 0)
	return err
}

func (r *recruit) dismiss() error {
	_, _ = r.process.Kill(), r.line.Close() // it may have ended
	return <-r.ended
}

// awaitAssignment is the supervisor's side of assign. The lock stays open, and so
// held, until the process ends. The error is io.EOF if no job came.
func awaitAssignment() (assignment Assignment, _ error) {
	line, err := unixConn(os.Stdin)
	if err != nil {
		return assignment, err
	}
	defer line.Close()
	// A descriptor that is received like this is closed on exec.
	_, rights, _, _, err := line.ReadMsgUnix(make([]byte, 1), make([]byte, syscall.CmsgSpace(4)))
	if err != nil {
		return assignment, err
	}
	if rights == 0 {
		return assignment, errors.New("the spool's lock did not come with it")
	}
	err = json.NewDecoder(line).Decode(&assignment)
	return assignment, err
}

func socketPair() (near, far *os.File, _ error) {
	// macOS cannot make them close on exec in one step, and no other child may inherit them.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	syscall.CloseOnExec(ends[0])
	syscall.CloseOnExec(ends[1])
	return os.NewFile(uintptr(ends[0]), "agent"), os.NewFile(uintptr(ends[1]), "supervisor"), nil
}

// unixConn returns a copy of a socket.
func unixConn(socket *os.File) (*net.UnixConn, error) {
	conn, err := net.FileConn(socket)
	if err != nil {
		return nil, err
	}
	if line, ok := conn.(*net.UnixConn); ok {
		return line, nil
	}
	return nil, errors.Join(errors.New("it is not a Unix socket"), conn.Close())
}
