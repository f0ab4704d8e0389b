// Package mask replaces secrets in a stream of log output.
//
// Engines and shells reshape what they print: they indent, wrap, colour, quote
// and encode it. So each secret is expanded into the forms that it is likely to
// take, and both the forms and the log are compared by their significant bytes
// alone, which excludes white space, ANSI escapes and the bar before
// diagnostics.
//
// This guards against accidents. Code that has a secret can always print it in
// a form that is not recognised.
package mask

import (
	"io"
	"strings"
	"sync"
)

// replacement stands for each run of masked bytes.
const replacement = "***"

// A Masker holds a set of secrets. It is safe for concurrent use.
type Masker struct {
	mu       sync.Mutex
	patterns []string
	compiled *automaton // nil until needed
}

// New returns a Masker of secrets. One with fewer than four significant bytes
// is not masked, since it would match all over an ordinary log.
func New(secrets ...string) *Masker {
	m := &Masker{}
	m.Add(secrets...)
	return m
}

// Add adds secrets. Writers that already exist do not learn of them.
func (m *Masker) Add(secrets ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, secret := range secrets {
		m.patterns = append(m.patterns, patterns(secret)...)
		m.compiled = nil
	}
}

// String returns s with its secrets masked.
func (m *Masker) String(s string) string {
	var out strings.Builder
	w := &writer{automaton: m.automaton(), dest: &out}
	w.held.WriteString(s)
	_ = w.Close() // a Builder cannot fail
	return out.String()
}

// Writer returns a writer that passes masked output to w, holding back only
// what may be the start of a secret. Close flushes that, and does not close w.
// Each writer is for one goroutine at a time.
func (m *Masker) Writer(w io.Writer) io.WriteCloser {
	return &writer{automaton: m.automaton(), dest: w}
}

func (m *Masker) automaton() *automaton {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.compiled == nil {
		m.compiled = compile(m.patterns)
	}
	return m.compiled
}
