package jsonstream_test

import (
	"encoding/json"
	"errors"
	"flag"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/headland-iac/headland/internal/platform/jsonstream"
)

// TestMain fixes the seed of the property tests; -rapid.seed overrides it.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

func quoted() *rapid.Generator[string] {
	return rapid.StringMatching(`"([a-z é😀\x7f]{1,12}|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4}|\\ud83d|\\uDE00){0,6}"`)
}

func document(depth int) *rapid.Generator[string] {
	scalar := rapid.OneOf(quoted(), rapid.StringMatching(`true|false|null|-?(0|[1-9]\d{0,3})(\.\d\d?)?([eE][+-]?\d)?`))
	if depth == 0 {
		return scalar
	}
	inner, key := document(depth-1), quoted()
	space := rapid.SampledFrom([]string{"", " ", "\r\n\t"})
	return rapid.OneOf(scalar, rapid.Custom(func(t *rapid.T) string {
		items, gap := rapid.SliceOfN(inner, 0, 4).Draw(t, "items"), space.Draw(t, "gap")
		if rapid.Bool().Draw(t, "array") {
			return "[" + gap + strings.Join(items, gap+","+gap) + "]"
		}
		for i := range items {
			items[i] = key.Draw(t, "key") + gap + ":" + gap + items[i]
		}
		return "{" + strings.Join(items, ","+gap) + gap + "}"
	}))
}

func open(t *rapid.T, doc string) *jsonstream.Reader {
	var src io.Reader = strings.NewReader(doc)
	if rapid.Bool().Draw(t, "byte by byte") {
		src = iotest.OneByteReader(src)
	}
	return jsonstream.NewReader(iotest.DataErrReader(src))
}

// descend consumes a value through the callbacks, where Skip would use none.
func descend(r *jsonstream.Reader) error {
	kind, err := r.Peek()
	switch {
	case err != nil:
		return err
	case kind == jsonstream.KindObject:
		return r.Object(func(string) error { return descend(r) })
	case kind == jsonstream.KindArray:
		return r.Array(func() error { return descend(r) })
	case kind == jsonstream.KindString:
		return r.String(func(s io.Reader) error {
			_, err := io.ReadAll(s)
			return err
		})
	}
	return nil
}

func validate(r *jsonstream.Reader, byCallbacks bool) error {
	if kind, _ := r.Peek(); byCallbacks && (kind == jsonstream.KindObject || kind == jsonstream.KindArray) {
		return errors.Join(descend(r), r.End())
	}
	return errors.Join(r.Skip(), r.End())
}

func TestAcceptsWhatEncodingJSONAccepts(t *testing.T) {
	docs := document(3)
	noise := rapid.SampledFrom(append(strings.Split(`{}[]",:\-+.eEu01tn `, ""), "", "\x00", "\x1f", "\n", "\xff"))
	rapid.Check(t, func(t *rapid.T) {
		original := docs.Draw(t, "document")
		cut, patch := rapid.IntRange(0, 1).Draw(t, "cut"), noise.Draw(t, "patch")
		variants := []string{original}
		for i := range original {
			variants = append(variants, original[:i], original[:i]+patch+original[i+cut:])
		}
		byCallbacks := rapid.Bool().Draw(t, "by callbacks")
		for _, doc := range variants {
			err := validate(open(t, doc), byCallbacks)
			_, isSyntax := errors.AsType[*jsonstream.SyntaxError](err)
			if valid := json.Valid([]byte(doc)); valid != (err == nil) || valid == isSyntax {
				t.Fatalf("%q: error = %v, but json.Valid = %t", doc, err, valid)
			}
		}
	})
}

func TestUnescapesAsEncodingJSONDoes(t *testing.T) {
	texts := quoted()
	rapid.Check(t, func(t *rapid.T) {
		text := texts.Draw(t, "string")
		var want string
		if err := json.Unmarshal([]byte(text), &want); err != nil {
			t.Fatal(err)
		}
		r := open(t, "{"+text+":"+text+"}")
		err := r.Object(func(key string) error {
			if key != want {
				t.Errorf("key = %q, want %q", key, want)
			}
			return r.String(func(s io.Reader) error { return iotest.TestReader(s, []byte(want)) })
		})
		if err != nil {
			t.Fatal(err)
		}
	})
}

func TestRawIsExactUpToItsLimit(t *testing.T) {
	docs := document(3)
	rapid.Check(t, func(t *rapid.T) {
		doc := docs.Draw(t, "document")
		r := open(t, "[ "+doc+" , "+doc+"]")
		limit := len(doc) - 1
		err := r.Array(func() error {
			raw, err := r.Raw(limit)
			if limit < len(doc) && !errors.Is(err, jsonstream.ErrTooLarge) || limit == len(doc) && string(raw) != doc {
				t.Errorf("Raw(%d) = %q, %v", limit, raw, err)
			}
			limit++
			return nil
		})
		if err := errors.Join(err, r.End()); err != nil {
			t.Fatal(err)
		}
	})
}
