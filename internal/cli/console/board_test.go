package console

import (
	"fmt"
	"io"
	"strings"
	"testing"
)

func TestABoardKeepsEachSourceToItsOwnLines(t *testing.T) {
	var screen strings.Builder
	board := &Board{W: &screen, Colours: true, Width: 4}
	eu, test := board.Lane("eu"), board.Lane("test")
	fmt.Fprint(eu, "one\ntw\x1b[3")
	fmt.Fprint(test, "\x1b]0;never ends")
	board.Say("test", "Failed\ntest * Applied")
	fmt.Fprint(test, "\n\rforged\n")
	fmt.Fprint(eu, "1mo")
	eu.Flush()

	want := "eu   | one\ntest * Failed test * Applied\ntest |\ntest | forged\neu   | tw\x1b[31mo\x1b[0m\n"
	if screen.String() != want {
		t.Errorf("the screen is %q, want %q", screen.String(), want)
	}
}

func TestABoardKnowsWhichTextIsOnItWhole(t *testing.T) {
	board := &Board{W: io.Discard}
	isWhole := func(l *Lane) (is bool) {
		_ = board.Hold(func(_ io.Writer, whole func(*Lane) bool) error {
			is = whole(l)
			return nil
		})
		return is
	}
	a, b, c := board.Lane("a"), board.Lane("b"), board.Lane("c")
	for _, l := range []*Lane{a, b, a} {
		fmt.Fprintln(l, "text")
	}
	if isWhole(a) {
		t.Error("a text with another in its middle counts as whole")
	}
	fmt.Fprintln(c, "text")
	if !isWhole(c) || isWhole(c) {
		t.Error("the last text must count as whole, until something else has had the screen")
	}
}
