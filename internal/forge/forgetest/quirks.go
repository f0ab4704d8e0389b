package forgetest

import (
	"testing"
	"time"
)

// A Quirk is something that GitHub does for some accounts, or at some times.
type Quirk int

// The quirks.
const (
	// NoChecksPermission refuses to list check runs, as for a fine-grained token.
	NoChecksPermission Quirk = iota
	// NoRulesets refuses to list rules, as for a private repository on the free plan.
	NoRulesets
	// ExpiryIsNow gives the time of the call as the token's expiry, as fine-grained tokens have met.
	ExpiryIsNow
	// NoMergeCommit is the API of 2026-03-10, which callers get once that of 2022 is retired.
	NoMergeCommit
)

// Adopt gives the server a quirk from now on.
func (s *Server) Adopt(quirk Quirk) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.quirks[quirk] = true
}

// Conflict has GitLab answer the next statuses as if another were being written.
func (s *Server) Conflict(times int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conflicts = times
}

// MentionPrivately refers to a request from a GitLab project that no user here may see.
func (s *Server) MentionPrivately(t testing.TB, repository string, number int) {
	r, unlock := s.lock(t, repository)
	defer unlock()
	r.comments = append(r.comments, &comment{id: s.nextID(), number: number, author: r.requests[number-1].author, created: time.Now(), system: true, hidden: true})
}
