package console_test

import (
	"strings"
	"testing"

	"github.com/headland-iac/headland/internal/cli/console"
)

func TestFilterKeepsOnlyTextAndColoursWhereverAWriteEnds(t *testing.T) {
	for input, want := range map[string]string{
		"\x1b[1;31mred\x1b[0m é│\tx\n":          "\x1b[1;31mred\x1b[0m é│\tx\n",
		"a\x1b[2J\x1b[1;1H\x1b[>4;2mb":          "ab",
		"a\x1b]52;c;aGk=\ab\x1b]0;title\x1b\\c": "abc",
		"a\x1bP unending\nb":                    "a\nb",
		"a\x1b(0\x1bcb":                         "ab",
		"safe\r\b\x00\x7f\u009b\u202eend\r\n":   "safeend\n",
		"\x9b2J":                                "\uFFFD2J",
		"\x1b\x1b[m[2J":                         "\x1b[m[2J",
	} {
		for cut := range len(input) {
			var got strings.Builder
			filter := &console.Filter{W: &got, Colours: true}
			_, _ = filter.Write([]byte(input[:cut]))
			_, _ = filter.Write([]byte(input[cut:]))
			if got.String() != want {
				t.Fatalf("%q cut at %d gave %q, want %q", input, cut, got.String(), want)
			}
		}
		if clean := console.Clean(input); strings.Contains(clean, "\x1b") {
			t.Errorf("Clean(%q) is %q", input, clean)
		}
	}
}

func TestTableAlignsWhateverItsCellsHold(t *testing.T) {
	table := console.Table{{"KEY", "NOTE", "VALUE"}}
	table.Add("\x1b[31mrégion", "", console.Literal("a\n"))
	table.Add("b", "two\nlines", console.Literal(`["x"]`))
	const want = `KEY     NOTE       VALUE
région  -          "a\n"
b       two lines  ["x"]`
	if got := table.String(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
