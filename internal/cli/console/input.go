package console

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/headland-iac/headland/internal/platform/size"
)

// maxInput is far above any variable, and stops a wrong file from filling memory.
const maxInput = 64 * size.MB

// ReadFile reads a file, or for "-" standard input.
func ReadFile(path string) ([]byte, error) {
	if path == "-" {
		return io.ReadAll(maxInput.Limit(os.Stdin, "standard input"))
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(maxInput.Limit(file, path))
}

// IsTerminal reports whether a person is at the other end of a stream.
func IsTerminal(stream *os.File) bool { return term.IsTerminal(int(stream.Fd())) }

// Ask returns all of standard input, or if that is a terminal a line typed at it.
func Ask(label string, secret bool) ([]byte, error) {
	if !IsTerminal(os.Stdin) {
		return ReadFile("-")
	}
	// In raw mode, Ctrl-C is no signal that would leave the terminal without its echo.
	before, err := term.MakeRaw(int(os.Stdin.Fd()))
	if err != nil {
		return nil, err
	}
	defer func() { _ = term.Restore(int(os.Stdin.Fd()), before) }() // there is no other way to mend it
	editor := term.NewTerminal(keyboard{os.Stderr}, Clean(label)+": ")
	read := editor.ReadLine
	if secret {
		read = func() (string, error) { return editor.ReadPassword(Clean(label) + " (hidden): ") }
	}
	line, err := read()
	switch {
	case errors.Is(err, io.EOF):
		fmt.Fprint(os.Stderr, "\r\n")
		return nil, errors.New("nothing was entered")
	case len(bytes.TrimSpace(drain())) > 0:
		return nil, errors.New("several lines were pasted, and only one can be typed: pipe them in, or use a file")
	case len([]rune(line)) >= maxLine:
		return nil, errors.New("that is too long to be typed: pipe it in")
	}
	return []byte(line), err
}

// maxLine is where the line editor starts to drop what is typed.
const maxLine = 4096

// keyboard gives the line editor one byte at a time, so that it takes nothing
// past the end of its line.
type keyboard struct{ io.Writer }

func (keyboard) Read(p []byte) (int, error) { return os.Stdin.Read(p[:min(len(p), 1)]) }

// drain returns the rest of a paste, which the shell would otherwise run.
func drain() (rest []byte) {
	const gapMilliseconds = 50
	for chunk := make([]byte, maxLine); ; {
		input := []unix.PollFd{{Fd: int32(os.Stdin.Fd()), Events: unix.POLLIN}}
		if _, err := unix.Poll(input, gapMilliseconds); errors.Is(err, unix.EINTR) {
			continue
		} else if input[0].Revents&unix.POLLIN == 0 {
			return rest
		}
		n, err := os.Stdin.Read(chunk)
		if rest = append(rest, chunk[:n]...); err != nil {
			return rest
		}
	}
}
