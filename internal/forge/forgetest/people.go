package forgetest

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/must"
)

// AddUser returns the new user's token.
func (s *Server) AddUser(_ testing.TB, login string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.users[login] = &user{s.nextID(), login}
	return s.issue(s.users[login], time.Time{})
}

// ExpireTokens sets when all of a user's present tokens stop working.
func (s *Server) ExpireTokens(login string, at time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for secret, t := range s.tokens {
		if t.user.login == login {
			s.tokens[secret] = token{t.user, at}
		}
	}
}

// AddRepository makes an empty one, whose default branch is main.
func (s *Server) AddRepository(t testing.TB, name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.addRepository(t, name)
}

func (s *Server) addRepository(t testing.TB, name string) *repository {
	r := &repository{id: s.nextID(), name: name, access: map[string]Access{appLogin: Admin}}
	r.dir = filepath.Join(s.dir, strconv.FormatInt(r.id, 10))
	_, err := r.git("init", "--bare", "--template=", "--initial-branch=main")
	must.Succeed(t, err)
	s.repositories[name] = r
	return r
}

// lock finds a repository, and holds the server until unlock is called.
func (s *Server) lock(t testing.TB, name string) (r *repository, unlock func()) {
	t.Helper()
	s.mu.Lock()
	if r = s.repositories[name]; r == nil {
		s.mu.Unlock()
		t.Fatalf("there is no repository %s", name)
	}
	return r, s.mu.Unlock
}

// Grant sets a user's access.
func (s *Server) Grant(t testing.TB, repository, login string, access Access) {
	r, unlock := s.lock(t, repository)
	defer unlock()
	r.access[login] = access
}

// Fork copies a repository for a user, and returns the copy's name.
func (s *Server) Fork(t testing.TB, repository, login string) string {
	r, unlock := s.lock(t, repository)
	defer unlock()
	fork := s.addRepository(t, login+"/"+filepath.Base(repository))
	fork.access[login] = Admin
	_, err := fork.git("fetch", r.dir, "refs/heads/*:refs/heads/*")
	must.Succeed(t, err)
	return fork.name
}

// RequireChecks forbids merging into main until they have passed.
func (s *Server) RequireChecks(t testing.TB, repository string, checks ...string) {
	r, unlock := s.lock(t, repository)
	defer unlock()
	r.required = checks
}

// A Proposal describes a new request. A title that starts with "WIP:" makes a draft.
type Proposal struct {
	Author, Title string
	// Source is the repository that has Branch.
	Source, Branch, Base string
}

// Open returns the new request's number.
func (s *Server) Open(t testing.TB, repository string, p Proposal) int {
	r, unlock := s.lock(t, repository)
	defer unlock()
	q := &request{
		number: len(r.requests) + 1, title: p.Title, author: s.users[p.Author], state: forge.Open,
		source: s.repositories[p.Source], branch: p.Branch, base: p.Base,
	}
	r.requests = append(r.requests, q)
	must.Succeed(t, s.follow(r, q))
	return q.number
}

// Close closes a request without merging it.
func (s *Server) Close(t testing.TB, repository string, number int) {
	r, unlock := s.lock(t, repository)
	defer unlock()
	q := r.requests[number-1]
	q.state = forge.Closed
	s.changed(r, q, "closed")
}

// Retarget aims a request at another branch.
func (s *Server) Retarget(t testing.TB, repository string, number int, base string) {
	r, unlock := s.lock(t, repository)
	defer unlock()
	q := r.requests[number-1]
	q.base = base
	s.changed(r, q, "changed target branch")
}

// Review approves a request, or asks for changes.
func (s *Server) Review(t testing.TB, repository string, number int, login string, approves bool) {
	r, unlock := s.lock(t, repository)
	defer unlock()
	q := r.requests[number-1]
	q.reviews = append(q.reviews, review{s.users[login], approves})
}

// Merge merges a request, and returns the commit that its base gets.
func (s *Server) Merge(t testing.TB, repository string, number int, squash bool) string {
	t.Helper()
	r, unlock := s.lock(t, repository)
	defer unlock()
	q := r.requests[number-1]
	if q.state != forge.Open || q.draft() || r.blocked(q) {
		t.Fatalf("request %d is not open, is a draft, or lacks a required check", number)
	}
	tree, err := r.mergedTree(q)
	must.Succeed(t, err)
	args := []string{"commit-tree", tree, "-m", "Merge " + q.title, "-p", "refs/heads/" + q.base}
	if !squash {
		args = append(args, "-p", q.head)
	}
	q.mergeCommit, err = r.git(args...)
	must.Succeed(t, err)
	_, err = r.git("update-ref", "refs/heads/"+q.base, q.mergeCommit)
	must.Succeed(t, err)
	q.state = forge.Merged
	s.deliver(r, pushEvent)
	s.changed(r, q, "merged")
	return q.mergeCommit
}

// Comment returns the new comment's identifier.
func (s *Server) Comment(t testing.TB, repository string, number int, login, body string) int64 {
	r, unlock := s.lock(t, repository)
	defer unlock()
	return s.addComment(r, r.requests[number-1], s.users[login], body).id
}

func (s *Server) addComment(r *repository, q *request, author *user, body string) *comment {
	c := &comment{id: s.nextID(), number: q.number, author: author, body: body, created: time.Now()}
	r.comments = append(r.comments, c)
	if s.kind == forge.GitHub || time.Since(q.updated) > time.Minute {
		q.updated = c.created
	}
	s.deliver(r, commentEvent)
	return c
}

// DeleteComment removes a comment.
func (s *Server) DeleteComment(t testing.TB, repository string, id int64) {
	r, unlock := s.lock(t, repository)
	defer unlock()
	r.comments = slices.DeleteFunc(r.comments, func(c *comment) bool { return c.id == id })
}

// Comments returns what accounts have written on a request, oldest first.
func (s *Server) Comments(t testing.TB, repository string, number int) (all []forge.Comment) {
	r, unlock := s.lock(t, repository)
	defer unlock()
	for _, c := range r.comments {
		if c.number == number && !c.system {
			all = append(all, forge.Comment{ID: c.id, Author: forge.User{ID: c.author.id, Login: c.author.login}, Body: c.body, CreatedAt: c.created})
		}
	}
	return all
}

// Statuses returns a commit's statuses, by context.
func (s *Server) Statuses(t testing.TB, repository, commit string) map[string]forge.Status {
	r, unlock := s.lock(t, repository)
	defer unlock()
	return r.latest(commit)
}

// Hooks returns the URLs of a repository's hooks.
func (s *Server) Hooks(t testing.TB, repository string) (urls []string) {
	r, unlock := s.lock(t, repository)
	defer unlock()
	for _, h := range r.hooks {
		urls = append(urls, h.url)
	}
	return urls
}

func (s *Server) visibleTo(u *user) []*repository {
	all := slices.SortedFunc(maps.Values(s.repositories), func(a, b *repository) int { return cmp.Compare(a.id, b.id) })
	return slices.DeleteFunc(all, func(r *repository) bool { return r.access[u.login] < Read })
}
