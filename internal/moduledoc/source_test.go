package moduledoc

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestBothSyntaxesAndOverridesAreRead(t *testing.T) {
	var doc Doc
	for _, file := range [][2]string{
		{"a.tf", "\uFEFFvariable \"a\" {\r\n  type = list(string)\r\n  description = <<-X\r\n    Names.\r\n  X\r\n}\r\noutput \"o\" { description = upper(\"x\") }"},
		{"b.tf.json", `{"variable": {"b": {"type": "number", "description": "Count."}}}`},
		{"override.tf", `variable "a" { default = null }`},
	} {
		if err := doc.add(file[0], []byte(file[1])); err != nil {
			t.Fatal(err)
		}
	}
	want := Doc{Outputs: []Output{{Name: "o"}}, Inputs: []Input{
		{Name: "a", Type: "list(string)", Description: "Names.", Default: "null"}, {Name: "b", Type: "number", Description: "Count.", Required: true},
	}}
	if diff := cmp.Diff(want, doc); diff != "" {
		t.Error(diff)
	}
}

func TestWhatWouldOverflowTheParserIsRefused(t *testing.T) {
	for _, repeated := range []string{"(", "[)", "!", "a?b:", `"${`, "\na{\nb}"} {
		if err := new(Doc).add("a.tf", []byte("a = "+strings.Repeat(repeated, 20_000))); err == nil || !strings.Contains(err.Error(), "too deeply") {
			t.Errorf("%s: %v", repeated, err)
		}
	}
}
