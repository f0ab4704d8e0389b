package credential

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// secret is in every secret of the fixtures, and must be in no message.
const secret = "hunter2"

func sample(t testing.TB, name string) string {
	t.Helper()
	return string(must.Get(os.ReadFile("testdata/" + name)))
}

func newPair(t testing.TB) (certificate, key string) {
	t.Helper()
	certificate, key, err := newClientPair()
	if err != nil {
		t.Fatal(err)
	}
	return certificate, key
}

func files(texts map[string]string) ReadFile {
	all := fstest.MapFS{}
	for name, text := range texts {
		all[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return func(path string) ([]byte, error) { return fs.ReadFile(all, path) }
}

// savedForms returns a text as different systems would save it.
func savedForms(text string) map[string]string {
	windows := strings.ReplaceAll(text, "\n", "\r\n")
	return map[string]string{
		"clean": text, "CRLF and BOM": "\uFEFF" + windows, "blank lines": "\n" + strings.ReplaceAll(text, "\n", "\n \t\n"),
		"no last line end": strings.TrimSpace(text),
		"coloured":         regexp.MustCompile(`OS_|(?m:^\w+)`).ReplaceAllString(text, "\x1b[01;31m\x1b[K$0\x1b[m\x1b[K"),
		"UTF-16":           must.Get(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)),
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func refused(t testing.TB, err error, phrase string) {
	t.Helper()
	if !errs.IsRefusal(err) || !strings.Contains(err.Error(), phrase) || strings.Contains(err.Error(), secret) {
		t.Errorf("got %v, want a refusal with %q and no secret", err, phrase)
	}
}

// edit is a change to a sample, and what must then be said of it.
type edit struct{ old, new, phrase string }

func (e edit) apply(t testing.TB, text string) []byte {
	t.Helper()
	if !strings.Contains(text, e.old) {
		t.Fatalf("the sample has no %q", e.old)
	}
	return []byte(strings.Replace(text, e.old, e.new, 1))
}

// usable is what fuzzing asks of a parser: a refusal fit for users, or a credential that can be laid out.
func usable(t *testing.T, c Credential, err error) {
	if err != nil {
		if errs.CodeOf(err) != errs.Invalid {
			t.Fatalf("not a refusal: %v", err)
		}
	} else if _, err := Lay([]Attached{{Name: "x", Credential: c}}); err != nil && c.LXD == nil {
		t.Fatal(err)
	}
}
