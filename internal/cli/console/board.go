package console

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"sync"
)

// maxPending is the length at which a line that does not end is broken.
const maxPending = 64 << 10

// Board shows the output of several sources at once: in whole lines, each behind
// its source's name. It is safe for concurrent use.
type Board struct {
	W       io.Writer
	Colours bool
	// Width is that of the longest name.
	Width int

	mu sync.Mutex
	// last is the lane that wrote last.
	last *Lane
}

// Say prints a line about a source.
func (b *Board) Say(name, text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.print(name, '*', strings.ReplaceAll(Clean(text), "\n", " "))
}

func (b *Board) print(name string, mark rune, line string) {
	// A colour that is left on would reach the next source's line.
	if strings.ContainsRune(line, escape) {
		line += "\x1b[0m"
	}
	fmt.Fprintln(b.W, strings.TrimRight(fmt.Sprintf("%-*s %c %s", b.Width, Clean(name), mark, line), " "))
}

// Hold gives use the screen to itself, and makes every source wait meanwhile.
// whole reports whether all of a lane is the last output there, with no other's between.
func (b *Board) Hold(use func(screen io.Writer, whole func(*Lane) bool) error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer func() { b.last = nil }()
	return use(&Filter{W: b.W, Colours: b.Colours}, func(l *Lane) bool { return l != nil && l == b.last && !l.interleaved })
}

// Lane is one text on a Board. It takes one writer at a time.
type Lane struct {
	board   *Board
	name    string
	filter  Filter
	pending bytes.Buffer

	begun, interleaved bool
}

// Lane starts a text.
func (b *Board) Lane(name string) *Lane {
	l := &Lane{board: b, name: name}
	l.filter = Filter{W: &l.pending, Colours: b.Colours}
	return l
}

func (l *Lane) Write(data []byte) (int, error) {
	_, _ = l.filter.Write(data) // a Buffer cannot fail
	if l.pending.Len() > maxPending && !bytes.ContainsRune(l.pending.Bytes(), '\n') {
		l.Flush()
	}
	l.emit(bytes.LastIndexByte(l.pending.Bytes(), '\n') + 1)
	return len(data), nil
}

// Flush prints a last line that has no end.
func (l *Lane) Flush() { l.emit(l.pending.Len()) }

func (l *Lane) emit(length int) {
	if length == 0 {
		return
	}
	b := l.board
	b.mu.Lock()
	defer b.mu.Unlock()
	l.interleaved = l.interleaved || l.begun && b.last != l
	l.begun, b.last = true, l
	for line := range strings.Lines(string(l.pending.Next(length))) {
		b.print(l.name, '|', strings.TrimSuffix(line, "\n"))
	}
}
