// Package lazyre compiles a regular expression when it is first used.
//
// Every job starts the binary anew, and pays for what any package compiles at its
// top level. Counts such as {1,64} and classes such as \pL cost most.
package lazyre

import (
	"regexp"
	"sync"
)

// A Regexp has those methods of [regexp.Regexp] that are in use.
type Regexp struct{ compiled func() *regexp.Regexp }

// New is [regexp.MustCompile], but it is the first use that panics.
func New(expression string) Regexp {
	return Regexp{sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })}
}

// MatchString is [regexp.Regexp.MatchString].
func (r Regexp) MatchString(s string) bool { return r.compiled().MatchString(s) }

// FindString is [regexp.Regexp.FindString].
func (r Regexp) FindString(s string) string { return r.compiled().FindString(s) }

// FindStringSubmatch is [regexp.Regexp.FindStringSubmatch].
func (r Regexp) FindStringSubmatch(s string) []string { return r.compiled().FindStringSubmatch(s) }
