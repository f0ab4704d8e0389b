package console

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/headland-iac/headland/internal/platform/size"
)

const redrawEvery = 100 * time.Millisecond

// Meter shows steps that move bytes, one after another and each on a line. On a
// terminal the line counts them meanwhile. It is safe for concurrent use.
type Meter struct {
	w io.Writer
	// width is 0 if w is no terminal.
	width int

	mu           sync.Mutex
	label        string
	moved, total int64
	drawn        time.Time
}

// NewMeter returns a Meter that prints to a stream.
func NewMeter(stream *os.File) *Meter {
	m := &Meter{w: stream}
	if IsTerminal(stream) && os.Getenv("TERM") != "dumb" {
		if m.width, _, _ = term.GetSize(int(stream.Fd())); m.width < 40 { // a terminal need not know its size
			m.width = 40
		}
	}
	return m
}

// Begin starts a step.
func (m *Meter) Begin(label string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.label, m.moved, m.total = strings.ReplaceAll(Clean(label), "\n", " "), 0, 0
	if m.width == 0 {
		fmt.Fprintf(m.w, "%s: ", m.label)
	}
	m.draw("")
}

// Expect says how much the step will move.
func (m *Meter) Expect(total int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.total = total
}

// Write counts p as moved.
func (m *Meter) Write(p []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch m.moved += int64(len(p)); {
	case m.label == "" || time.Since(m.drawn) < redrawEvery:
	case m.total > 0:
		m.draw(fmt.Sprintf("%d%% of %s", min(100*m.moved/m.total, 100), size.Rough(m.total)))
	default:
		m.draw(size.Rough(m.moved))
	}
	return len(p), nil
}

// draw keeps within the line, since a carriage return does not reach back past a wrap.
func (m *Meter) draw(figure string) {
	if m.drawn = time.Now(); m.width > 0 {
		fmt.Fprintf(m.w, "\r\x1b[K%s: %s", Shorten(m.label, m.width-len(figure)-3), figure)
	}
}

// End says what became of the step.
func (m *Meter) End(outcome string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.width > 0 {
		fmt.Fprintf(m.w, "\r\x1b[K%s: ", m.label)
	}
	fmt.Fprintln(m.w, Clean(outcome))
	m.label = ""
}

// Watch makes the reading of a file what the step moves.
func (m *Meter) Watch(file *io.SectionReader) *io.SectionReader {
	m.Expect(file.Size())
	return io.NewSectionReader(watched{file, m}, 0, file.Size())
}

type watched struct {
	file  io.ReaderAt
	meter *Meter
}

func (w watched) ReadAt(p []byte, offset int64) (int, error) {
	n, err := w.file.ReadAt(p, offset)
	_, _ = w.meter.Write(p[:n]) // it cannot fail
	return n, err
}
