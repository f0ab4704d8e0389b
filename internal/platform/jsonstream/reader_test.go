package jsonstream_test

import (
	"errors"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/headland-iac/headland/internal/platform/jsonstream"
)

func read(doc string) *jsonstream.Reader { return jsonstream.NewReader(strings.NewReader(doc)) }

func TestPicksValuesAndSkipsTheRest(t *testing.T) {
	r := read("\ufeff" + `{"unread": [{"a": 1}], "text": "abc\n", "none": null, "serial": 7}`)
	serial := 0
	err := r.Object(func(key string) (err error) {
		switch key {
		case "text":
			return r.String(func(s io.Reader) error {
				_, err := s.Read(make([]byte, 1))
				return err
			})
		case "none":
			return r.Array(func() error { return errors.New("null has an element") })
		case "serial":
			serial, err = jsonstream.Decode[int](r, 20)
		}
		return err
	})
	if err := errors.Join(err, r.End()); err != nil || serial != 7 {
		t.Errorf("serial = %d, %v; want 7", serial, err)
	}
}

func TestSyntaxErrors(t *testing.T) {
	tests := []struct {
		doc    string
		offset int64
		reason string
	}{
		{``, 0, "expected a value, but the input ends"},
		{`[]`, 0, "expected object, found array"},
		{`{"a":"b`, 7, "expected more text or a closing quote, but the input ends"},
		{`{"a":1,}`, 7, `expected a quoted key, found "}"`},
		{`{"a":01}`, 6, `expected ',' or '}', found "1"`},
		{`{} x`, 3, `expected the end of the document, found "x"`},
		{`{"a":` + strings.Repeat("[", 10000), 10004, "nested more than 10000 levels deep"},
		{`{"` + strings.Repeat("k", 65537) + `":1}`, 65539, "a key is longer than 65536 bytes"},
	}
	for _, tt := range tests {
		r := read(tt.doc)
		err := r.Object(func(string) error { return nil })
		if err == nil {
			err = r.End()
		}
		if diff := cmp.Diff(&jsonstream.SyntaxError{Offset: tt.offset, Reason: tt.reason}, err); diff != "" {
			t.Errorf("%.20s (-want +got):\n%s", tt.doc, diff)
		}
	}
}

func TestDeepestNesting(t *testing.T) {
	if err := read(strings.Repeat("[", 10000) + strings.Repeat("]", 10000)).Skip(); err != nil {
		t.Error(err)
	}
}

func TestSourceErrorsAreNotSyntaxErrors(t *testing.T) {
	const doc = `{"a": [-1.5e3, true, "x\ud83d\ude00\n"]} `
	broken := errors.New("connection reset")
	for i := range len(doc) + 1 {
		r := jsonstream.NewReader(io.MultiReader(strings.NewReader(doc[:i]), iotest.ErrReader(broken)))
		if err := validate(r, i%2 == 0); !errors.Is(err, broken) {
			t.Errorf("after %q: %v", doc[:i], err)
		}
	}
}

func TestDroppedCallbackErrorIsFinal(t *testing.T) {
	stop := errors.New("stop")
	r := read(`[[1, 2], 3]`)
	err := r.Array(func() error {
		_ = r.Array(func() error { return stop })
		return nil
	})
	if !errors.Is(err, stop) || !errors.Is(r.End(), stop) {
		t.Errorf("Array = %v, End = %v; want %v", err, r.End(), stop)
	}
}

func TestMemoryDoesNotGrowWithTheDocument(t *testing.T) {
	text := `"` + strings.Repeat(`0123456789abcde\n`, 1<<19) + `"`
	r := read("[" + text + "," + text + "]")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	var streamed int64
	err := r.Array(func() error {
		if streamed > 0 {
			_, err := r.Raw(1024)
			return err
		}
		return r.String(func(s io.Reader) (err error) {
			streamed, err = io.Copy(io.Discard, s)
			return err
		})
	})
	runtime.ReadMemStats(&after)
	if !errors.Is(err, jsonstream.ErrTooLarge) || streamed != 8<<20 {
		t.Errorf("streamed %d bytes, then %v", streamed, err)
	}
	if used := after.TotalAlloc - before.TotalAlloc; used > 1<<20 {
		t.Errorf("allocated %d bytes", used)
	}
}

func BenchmarkSkip(b *testing.B) {
	const resource = `{"type": "random_pet", "instances": [{"schema_version": 0, "id": "quietly-sure-heron"}]},`
	for name, doc := range map[string]string{
		"state":  "[" + strings.Repeat(resource, 1<<14) + "null]",
		"string": `"` + strings.Repeat("QUJD", 1<<20) + `"`,
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(doc)))
			for b.Loop() {
				if err := read(doc).Skip(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
