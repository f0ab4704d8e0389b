package varfile

import (
	"maps"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	ctyjson "github.com/zclconf/go-cty/cty/json"
	"golang.org/x/text/encoding/unicode"
)

// savings returns a text as editors and shells save it.
func savings(t *testing.T, text string) map[string]string {
	t.Helper()
	windows := strings.ReplaceAll(text, "\n", "\r\n")
	utf16 := func(order unicode.Endianness) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(windows)
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	return map[string]string{
		"clean": text, "BOM": "\uFEFF" + text, "CRLF": windows, "CR": strings.ReplaceAll(text, "\n", "\r"),
		"no final newline": strings.TrimSuffix(text, "\n"), "blank lines at the end": text + "\n \n",
		"UTF-16LE": utf16(unicode.LittleEndian), "UTF-16BE": utf16(unicode.BigEndian),
	}
}

func TestFilesReadTheSameHoweverTheyWereSaved(t *testing.T) {
	for name, test := range map[string]struct {
		text string
		want []Entry
	}{
		"prod.tfvars": {`# comment
region = "São Paulo" // comment

size   = 12345678901234567890.5
zones  = [
  "a", # comment
]
none   = null
path   = "C:\\new $${x}"
motd   = <<-EOT
  one
    two
  EOT
`, []Entry{
			{"region", "São Paulo", false, 2},
			{"size", "12345678901234567890.5", true, 4},
			{"zones", `["a"]`, true, 5},
			{"none", "null", true, 8},
			{"path", `C:\new ${x}`, false, 9},
			{"motd", "one\n  two\n", false, 10},
		}},
		"prod.tfvars.json": {`{"//": "comment",
"text": "${kept} é", "on": true,
"list": ["${kept}"]}
`, []Entry{{"text", "${kept} é", false, 2}, {"on", "true", true, 2}, {"list", `["$${kept}"]`, true, 3}}},
		".env": {`# comment
PLAIN=a b  # comment

  export URL = https://example.com/?a=b#top
EMPTY= # comment
DOUBLE="é \"q\" \\n\n\d # kept" # comment
SINGLE='\n $HOME "'
export=1
KEY="one
# two

three"
DOC<<END
 "one"
END
`, []Entry{
			{"PLAIN", "a b", false, 2},
			{"URL", "https://example.com/?a=b#top", false, 4},
			{"EMPTY", "", false, 5},
			{"DOUBLE", "é \"q\" \\n\n\\d # kept", false, 6},
			{"SINGLE", `\n $HOME "`, false, 7},
			{"export", "1", false, 8},
			{"KEY", "one\n# two\n\nthree", false, 9},
			{"DOC", ` "one"`, false, 13},
		}},
	} {
		for how, content := range savings(t, test.text) {
			got, err := Parse(name, FormatOf(name), []byte(content))
			if diff := cmp.Diff(File{Entries: test.want}, got); err != nil || diff != "" {
				t.Errorf("%s, %s: %v\n%s", name, how, err, diff)
			}
		}
	}
}

func TestFaultsGiveTheLineAndNoValue(t *testing.T) {
	for _, test := range []struct{ name, text, want string }{
		{"a.tfvars", "a = 1\nb = hunter2\n", "a.tfvars:2: Variables not allowed: a value must be a constant"},
		{"a.tfvars", "a = 1\n\na = \"hunter2\"", "a.tfvars:3: Attribute redefined: an earlier line"},
		{"a.tfvars", "a = \"hunter2\nb = 1", "a.tfvars:1: Invalid multi-line string: close the quote"},
		{"a.tfvars", "a = 'hunter2'", "a.tfvars:1: Invalid character: strings need"},
		{"a.tfvars", `a = "C:\hunter2"`, "a.tfvars:1: Invalid escape sequence: write"},
		{"a.tfvars", "a = hunter2()", "a.tfvars:1: Function calls not allowed"},
		{"a.tfvars", "a = 1\ntags {\nb = \"hunter2\"\n}", `a.tfvars:2: Unexpected "tags" block`},
		{"a.tfvars", "a = 1\nb = \"hunter2\xe9\"", "a.tfvars:2: this is not UTF-8"},
		{"a.tfvars.json", "{\n\"a\": hunter2}", "a.tfvars.json:2: "},
		{"a.tfvars.json", "{\"a\": 1,\n\"a\": \"hunter2\"}", "a.tfvars.json:2: Duplicate attribute definition: an earlier line"},
		{"a.tfvars.json", `["hunter2"]`, "a.tfvars.json:1: "},
		{".env", "A=first\nhunter2\n", ".env:2: this is not NAME=VALUE"},
		{".env", "A=first\nhunter2+/x==\n", ".env:2: this is not NAME=VALUE"},
		{".env", "\nA=\"hunter2\nB=1", ".env:2: A has a quote that is never closed"},
		{".env", "A=\"x\nB=\"hunter2\"", ".env:1: A has text after its closing quote on line 2"},
		{".env", "A<<END\nhunter2", ".env:1: A opens a heredoc"},
		{".env", "A\x00=\x00hunter2", ".env:1: this is not UTF-8"},
	} {
		_, err := Parse(test.name, FormatOf(test.name), []byte(test.text))
		if err == nil || !strings.HasPrefix(err.Error(), test.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v, want %q", test.text, err, test.want)
		}
	}
}

func TestDoubtfulLinesAreReadWithAWarning(t *testing.T) {
	got, err := Parse(".env", Env, []byte("A=1\nB=${HOME}/x\nC=“x”\nA=2\n"))
	want := File{
		Entries: []Entry{{"B", "${HOME}/x", false, 2}, {"C", "“x”", false, 3}, {"A", "2", false, 4}},
		Warnings: []string{
			".env:2: B has a $, which is kept as it is: nothing is expanded",
			`.env:3: C starts with a quote that is neither " nor ', which is kept in the value`,
			".env:4: A is also set on line 1; the later value is taken",
		},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestShellSyntaxAndCutQuotesAreReadWithAWarning(t *testing.T) {
	for line, want := range map[string]string{
		"export X=1 Y=2": "second NAME=", "export Z=3;": "has a ;", "X=1 && run": "a &&", `J={"a": "b #c"}`: "is cut at a #", `J=['a #b']`: "is cut at a #",
		`J={"a": "it's"} # a "comment`: "", "OPTS=-Xmx1g -Da=b": "", `Q="a; B=c #d"`: "",
	} {
		file, err := Parse(".env", Env, []byte(line))
		if got := strings.Join(file.Warnings, "\n"); err != nil || !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s gave %q (%v), want %q", line, got, err, want)
		}
	}
}

func TestConstantsMeanWhatTheFileDid(t *testing.T) {
	for _, value := range []string{
		`"$${a} ${b} %{c} %%{d} $$${e} $"`, `"\u0000\u0008\t\r\n\"\\😀"`, `{"for":1,"if":{"a b":null,"null":[]}}`, `{"${k}":[{},-0.5]}`,
	} {
		file, err := Parse("a.json", JSON, []byte(`{"v": `+value+"}"))
		if err != nil {
			t.Fatal(err)
		}
		constant := file.Entries[0].Constant()
		expression, diagnostics := hclsyntax.ParseExpression([]byte(constant), "", hcl.InitialPos)
		got, more := expression.Value(nil)
		var want ctyjson.SimpleJSONValue
		if err := want.UnmarshalJSON([]byte(value)); err != nil || diagnostics.HasErrors() || more.HasErrors() || !got.RawEquals(want.Value) {
			t.Errorf("%s became %s, which is %#v (%v)", value, constant, got, diagnostics)
		}
	}
}

func TestFormatIsToldFromTheName(t *testing.T) {
	for name, want := range map[string]Format{
		"PROD.TFVARS": TFVars, "a.auto.tfvars.txt": TFVars, "dev.env.tfvars": TFVars, "env.tfvars": TFVars,
		"a.Tfvars.JSON": JSON, "vars.json": JSON,
		".env": Env, "a.tfvars.d/.env.production": Env, "prod.ENV": Env, ".envrc": Env,
		".env.json": "", "vars": "", "-": "",
	} {
		if got := FormatOf(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestOnlyComplexTypesTakeHCL(t *testing.T) {
	dir := fstest.MapFS{
		"a.tf":      {Data: []byte("\uFEFFvariable \"bare\" {}\nvariable \"n\" { type = number }\nvariable \"list\" { type = list(string) }")},
		"b.tf.json": {Data: []byte(`{"variable": {"s": {"type": "string"}, "any": {"type": "any"}}}`)},
	}
	got, ok := Declared(dir)
	if want := map[string]bool{"bare": false, "n": false, "list": true, "s": false, "any": true}; !ok || !maps.Equal(got, want) {
		t.Errorf("got %v, %v", got, ok)
	}
	dir["c.tf"] = &fstest.MapFile{Data: []byte("variable {")}
	if _, ok := Declared(dir); ok {
		t.Error("a broken module counts as read")
	}
}
