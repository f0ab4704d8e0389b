package lab

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// StartAtTerminal is Start for a command whose input is a terminal. Wait hangs that up.
func (c *CLI) StartAtTerminal(args ...string) *Process {
	c.t.Helper()
	keys, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	Check(c.t, err)
	c.t.Cleanup(func() { keys.Close() })
	Check(c.t, unix.IoctlSetPointerInt(int(keys.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keys.Fd()), unix.TIOCGPTN)
	Check(c.t, err)
	terminal, err := os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|unix.O_NOCTTY, 0)
	Check(c.t, err)
	defer terminal.Close()

	p := Command{Path: c.path, Args: args, Dir: c.Dir, Env: c.Env, input: terminal}.Start(c.t)
	p.stdin = keys
	return p
}
