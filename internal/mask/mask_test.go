package mask_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"math/rand/v2"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/headland-iac/headland/internal/mask"
)

// TestMain fixes the seed of the property tests; -rapid.seed overrides it.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

const key = "-----BEGIN KEY-----\nMIIEvQIBADANBgkq\nhkiG9w0BAQEFAASC\nAg==\n-----END KEY-----\n"

// stream writes text through m in pieces of the given size.
func stream(m *mask.Masker, text string, size int) string {
	var out strings.Builder
	w := m.Writer(&out)
	for piece := range slices.Chunk([]byte(text), size) {
		if n, err := w.Write(piece); n != len(piece) || err != nil {
			return "write failed"
		}
	}
	if w.Close() != nil {
		return "close failed"
	}
	return out.String()
}

// wrapped returns size random bytes as lines of base64.
func wrapped(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return wrap(base64.StdEncoding.EncodeToString(data), "")
}

func wrap(text, prefix string) string {
	var out strings.Builder
	for line := range slices.Chunk([]byte(text), 76) {
		out.WriteString(prefix + string(line) + "\n")
	}
	return out.String()
}

func TestForms(t *testing.T) {
	long := strings.Repeat("0123456789", 9)
	encoded := base64.StdEncoding.EncodeToString([]byte(long))
	tests := []struct{ name, secret, text, want string }{
		{"plain", "hunter2", "a hunter2 b hunter2", "a *** b ***"},
		{"adjacent", "hunter2", "hunter2hunter2!", "***!"},
		{"overlapping", "abab", "xababab", "x***"},
		{"false start", "hunter2", "hunthunter2 hunter", "hunt*** hunter"},
		{"too short", "a b c", "a b c YSBiIGM=", "a b c YSBiIGM="},
		{"other text is untouched", "hunter2", "\x1b[1m│ ─\xe2 \x1b\n\x1b[", "\x1b[1m│ ─\xe2 \x1b\n\x1b["},
		{"indented", key, "k = " + strings.ReplaceAll(key, "\n", "\r\n  ") + "EOT", "k = ***\r\n  EOT"},
		{"diagnostic", "correct horse battery", "is correct horse\n\x1b[31m│\x1b[0m \x1b[0mbattery.", "is ***."},
		{
			"prefixed lines", key, "> " + strings.ReplaceAll(key, "\n", "\n> "),
			"> -----BEGIN KEY-----\n> ***\n> ***\n> Ag==\n> -----END KEY-----\n> ",
		},
		{"base64", "hunter2", "(aHVudGVyMg==)", "(***)"},
		{"base64 of the trimmed secret", "hunter2\n", "aHVudGVyMg==", "***"},
		{"wrapped base64", long, wrap(encoded, ""), "***\n"},
		{"prefixed base64", long, wrap(encoded, "> "), "> ***\n> ***\n"},
		{"HCL", "a\"${b}\n%{c}\x01", `"a\"$${b}\n%%{c}\u0001"`, `"***"`},
		{"ASCII JSON", "pä<ß😀", `"p\u00e4<\u00df\ud83d\ude00"`, `"***"`},
		{"quoted JSON", "a\"b<c", `"{\"k\":\"a\\\"b\\u003cc\"}"`, `"{\"k\":\"***\"}"`},
		{"URL", "p@ss word", "?a=p%40ss+word&b=p%40ss%20word", "?a=***&b=***"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			m := mask.New(tt.secret)
			if got := m.String(tt.text); got != tt.want {
				t.Errorf("String = %q, want %q", got, tt.want)
			}
			for size := 1; size <= len(tt.text); size++ {
				if got := stream(m, tt.text, size); got != tt.want {
					t.Fatalf("in writes of %d: %q, want %q", size, got, tt.want)
				}
			}
		})
	}
}

func TestEncodedSecretsAreFound(t *testing.T) {
	secrets := rapid.StringMatching(`[a-z]{4}[ -~\n\t\x01\x08é\x{2028}😀]{0,40}[a-z]`)
	rapid.Check(t, func(t *rapid.T) {
		secret := secrets.Draw(t, "secret")
		m := mask.New(secret)
		asJSON, err := json.Marshal(secret)
		if err != nil {
			t.Fatal(err)
		}
		for _, text := range []string{string(asJSON), strconv.Quote(secret), `"` + url.QueryEscape(secret) + `"`} {
			if got := m.String(text); got != `"***"` {
				t.Fatalf("%s became %s", text, got)
			}
		}
		around := rapid.SliceOfN(rapid.Byte(), 0, 5)
		before, after := around.Draw(t, "before"), around.Draw(t, "after")
		for _, enc := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
			got := m.String(enc.EncodeToString(slices.Concat(before, []byte(secret), after)))
			if most := (len(before)+len(after))*8/6 + len("x***x=="); !strings.Contains(got, "***") || len(got) > most {
				t.Fatalf("base64 became %s", got)
			}
		}
	})
}

func TestAgreesWithNaiveSearch(t *testing.T) {
	secretLists := rapid.SliceOfN(rapid.StringMatching(`[ab]{4,9}`), 0, 8)
	texts := rapid.StringMatching(`[ab]{0,30}\.[ab]{0,30}`)
	rapid.Check(t, func(t *rapid.T) {
		secrets, text := secretLists.Draw(t, "secrets"), texts.Draw(t, "text")
		starred := []byte(text)
		for i := range text {
			for _, secret := range secrets {
				if strings.HasPrefix(text[i:], secret) {
					copy(starred[i:], strings.Repeat("*", len(secret)))
				}
			}
		}
		starred = slices.CompactFunc(starred, func(a, b byte) bool { return a == '*' && b == '*' })
		want := strings.ReplaceAll(string(starred), "*", "***")
		if got := stream(mask.New(secrets...), text, rapid.IntRange(1, 70).Draw(t, "size")); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestLinesKeepStreaming(t *testing.T) {
	var out bytes.Buffer
	w := mask.New("hunter2-password\n").Writer(&out)
	for _, step := range []struct{ write, want string }{
		{"a hunter2-password\n", "a ***\n"},
		{"b hunte", "b "},
		{"\n", "hunte\n"},
		{"r2-password.\n", "***.\n"},
		{"c hunter\n", "c "},
		{"gatherer\n", "hunter\ngatherer\n"},
	} {
		out.Reset()
		if _, err := io.WriteString(w, step.write); err != nil || out.String() != step.want {
			t.Errorf("after %q: got %q, %v; want %q", step.write, &out, err, step.want)
		}
	}
}

func TestHeldBytesAreBounded(t *testing.T) {
	var out bytes.Buffer
	text := "hunter2" + strings.Repeat(" ", 1<<20)
	if _, err := io.WriteString(mask.New("hunter2-password").Writer(&out), text); err != nil {
		t.Fatal(err)
	}
	if held := len(text) - out.Len(); held > 128<<10 {
		t.Errorf("%d bytes are held back", held)
	}
}

func TestLargeSecretInConcurrentWriters(t *testing.T) {
	secret := wrapped(190 << 10)
	m := mask.New("first")
	if got := m.String("first"); got != "***" {
		t.Errorf("String = %q", got)
	}
	m.Add(secret)
	var wg sync.WaitGroup
	for _, size := range []int{1, 4096, 1 << 20} {
		wg.Go(func() {
			if got := stream(m, "first: "+secret+"end", size); got != "***: ***\nend" {
				t.Errorf("in writes of %d: %.80q", size, got)
			}
		})
	}
	wg.Wait()
}

func TestWriteErrorsAreKept(t *testing.T) {
	reader, pipe := io.Pipe()
	if err := reader.Close(); err != nil {
		t.Fatal(err)
	}
	w := mask.New().Writer(pipe)
	if _, err := io.WriteString(w, "text"); !errors.Is(err, io.ErrClosedPipe) || !errors.Is(w.Close(), err) {
		t.Errorf("Write = %v, Close = %v", err, w.Close())
	}
}

func BenchmarkMasker(b *testing.B) {
	log := bytes.Repeat([]byte("\x1b[1mrandom_pet.name[12]: Creation complete after 0s [id=quietly-sure-heron]\x1b[0m\n"), 1<<12)
	for name, secrets := range map[string][]string{
		"small": {"hunter2-password", "AKIAIOSFODNN7EXAMPLE", strings.TrimSpace(wrapped(45))},
		"large": {wrapped(190 << 10)},
	} {
		b.Run("build/"+name, func(b *testing.B) {
			for b.Loop() {
				mask.New(secrets...).Writer(io.Discard)
			}
		})
		b.Run("write/"+name, func(b *testing.B) {
			w := mask.New(secrets...).Writer(io.Discard)
			b.SetBytes(int64(len(log)))
			for b.Loop() {
				if _, err := w.Write(log); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func FuzzMask(f *testing.F) {
	f.Add("hunter2-hunter2", "password = \"", "\"\n", uint8(3))
	f.Add(key, "\x1b[1m│ ", "\x1b[0", uint8(1))
	f.Fuzz(func(t *testing.T, secret, before, after string, piece uint8) {
		const marker = "Zq7Xw9Kv"
		secret = marker + secret
		m, text := mask.New(secret), before+"\n"+secret+after
		whole := m.String(text)
		if pieces := stream(m, text, int(piece)+1); pieces != whole {
			t.Errorf("whole it is %q, and in pieces %q", whole, pieces)
		}
		if strings.Contains(whole, secret) && !strings.Contains(before+after, marker) {
			t.Errorf("the secret is in %q", whole)
		}
	})
}
