package sandbox

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"syscall"
)

// subcommand is the argument that makes a binary with this package a sandbox.
const subcommand = "sandbox-exec"

// A run starts four sandboxes. Go initializes a package as soon as its imports
// allow, so leaving from here spares each of them most of the binary's start: that
// of the databases, OPA and the rest. Keep the imports few, and net and regexp out.
func init() {
	if len(os.Args) != 2 || os.Args[1] != subcommand {
		return
	}
	if err := await(); err != nil {
		fmt.Fprintln(os.Stderr, "headland:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// The child inherits two pipes. On the first it receives a Policy and later a
// Command, as gob, because JSON would alter values that are not UTF-8. On the
// second it writes aboutToExec, and the text of any error; exec closes it.
const (
	instructionsFD = 3
	statusFD       = 4

	aboutToExec = "\x00"
)

// await is the child's side of [Prepare]. It waits for a command, restricts the
// process and becomes it. It returns nil if the parent has no command after all.
func await() error {
	// Capabilities belong to a thread, and exec keeps those of its caller.
	runtime.LockOSThread()

	instructions, err := inheritedPipe(instructionsFD)
	if err != nil {
		return err
	}
	status, err := inheritedPipe(statusFD)
	if err != nil {
		return err
	}
	if err = become(gob.NewDecoder(instructions), status); err != nil {
		_, _ = io.WriteString(status, err.Error()) // fails only if nobody is left to tell
	}
	return err
}

func inheritedPipe(fd int) (*os.File, error) {
	var stat syscall.Stat_t
	if err := syscall.Fstat(fd, &stat); err != nil || stat.Mode&syscall.S_IFMT != syscall.S_IFIFO {
		return nil, errors.New(subcommand + " is started by the agent and cannot be run by hand")
	}
	syscall.CloseOnExec(fd)
	return os.NewFile(uintptr(fd), "pipe"), nil
}

func become(instructions *gob.Decoder, status io.Writer) error {
	var p Policy
	if err := instructions.Decode(&p); err != nil {
		return fmt.Errorf("receiving the sandbox policy: %w", err)
	}
	var c Command
	if err := instructions.Decode(&c); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return fmt.Errorf("receiving the command: %w", err)
	}
	p.Read = append(p.Read, c.Read...)
	if err := confine(p); err != nil {
		return fmt.Errorf("entering the sandbox: %w", err)
	}
	if c.Dir != "" {
		if err := os.Chdir(c.Dir); err != nil {
			return err
		}
	}
	if _, err := io.WriteString(status, aboutToExec); err != nil {
		return err
	}
	return &os.PathError{Op: "exec", Path: c.Path, Err: syscall.Exec(c.Path, append([]string{c.Path}, c.Args...), c.Env)}
}
