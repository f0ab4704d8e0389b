package console

import (
	"io"
	"strings"
	"testing"
	"time"
)

func TestAMeterRedrawsOnlyOnATerminalAndWithinItsWidth(t *testing.T) {
	const label = "a label that is too long for a narrow terminal"
	for width, want := range map[int]string{
		0:  label + ": done\n",
		40: "\r\x1b[Ka label that is too long for a narro…: \r\x1b[Ka label that is too lon…: 50% of 2.0 KB\r\x1b[K" + label + ": done\n",
	} {
		var screen strings.Builder
		m := &Meter{w: &screen, width: width}
		m.Begin(label + "\x1b]0;title\a")
		file := m.Watch(io.NewSectionReader(strings.NewReader(strings.Repeat("x", 2048)), 0, 2048))
		m.drawn = time.Time{}
		if _, err := file.Read(make([]byte, 1024)); err != nil {
			t.Fatal(err)
		}
		if m.End("done"); screen.String() != want {
			t.Errorf("width %d: got %q, want %q", width, screen.String(), want)
		}
	}
}
