// Package forgetest has fakes of GitHub and GitLab, on loopback. They serve real
// Git repositories, deliver webhooks, and keep to the documented limits.
//
// Their HTTP APIs have only what Headland calls. What people do is done through
// Git and the methods of [Server].
package forgetest

import (
	"crypto/rand"
	"crypto/rsa"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/forge"
)

// Access is what a user may do in a repository. All repositories are private.
type Access int

// The levels of access.
const (
	Read Access = iota + 1
	Write
	Admin
)

// A Server is a fake GitHub Enterprise or GitLab.
type Server struct {
	URL  string
	kind forge.Kind
	dir  string
	// deliveries are the webhooks under way.
	deliveries sync.WaitGroup

	mu           sync.Mutex
	lastID       int64
	users        map[string]*user
	tokens       map[string]token
	repositories map[string]*repository
	appKey       *rsa.PublicKey
	quirks       map[Quirk]bool
	// conflicts is how many of the next statuses GitLab refuses.
	conflicts int
}

type user struct {
	id    int64
	login string
}

type token struct {
	user    *user
	expires time.Time
}

type repository struct {
	id        int64
	name, dir string
	access    map[string]Access
	hooks     []*hook
	requests  []*request
	comments  []*comment
	statuses  []status
	// required are the checks that a merge into main needs.
	required []string
}

type hook struct {
	id          int64
	url, secret string
	events      []string
}

type request struct {
	number            int
	title             string
	author            *user
	state             forge.State
	source            *repository
	branch, base      string
	head, mergeCommit string
	updated           time.Time
	reviews           []review
	// judged is the head that a client has asked about. Mergeability is unknown until then.
	judged string
	// listed is what GitLab has cached for its list of requests.
	listed object
}

type review struct {
	by       *user
	approves bool
}

type comment struct {
	id      int64
	number  int
	author  *user
	body    string
	created time.Time
	system  bool
	// hidden is for a system note that names something the reader may not see.
	hidden bool
}

type status struct {
	commit string
	forge.Status
}

// Start serves a forge until the test ends.
func Start(t testing.TB, kind forge.Kind) *Server {
	s := &Server{kind: kind, dir: t.TempDir(), users: map[string]*user{}, tokens: map[string]token{}, repositories: map[string]*repository{}, quirks: map[Quirk]bool{}}
	mux := http.NewServeMux()
	mux.HandleFunc("/", s.serveGit)
	routes := s.gitHubRoutes()
	if kind == forge.GitLab {
		routes = s.gitLabRoutes()
	}
	for _, r := range routes {
		mux.Handle(r.pattern, s.serveAPI(r))
	}
	server := httptest.NewServer(mux)
	t.Cleanup(func() {
		server.Close()
		s.deliveries.Wait()
	})
	s.URL = server.URL
	return s
}

func (s *Server) nextID() int64 {
	s.lastID++
	return s.lastID
}

func (s *Server) issue(to *user, expires time.Time) string {
	secret := "fake-" + rand.Text()
	s.tokens[secret] = token{to, expires}
	return secret
}

func (s *Server) authenticate(secret string) (token, bool) {
	t, ok := s.tokens[secret]
	return t, ok && (t.expires.IsZero() || time.Now().Before(t.expires))
}

// latest returns the last status of each context on a commit.
func (r *repository) latest(commit string) map[string]forge.Status {
	latest := map[string]forge.Status{}
	for _, s := range r.statuses {
		if s.commit == commit {
			latest[s.Context] = s.Status
		}
	}
	return latest
}

func (r *repository) blocked(q *request) bool {
	for _, check := range r.required {
		if q.base == "main" && r.latest(q.head)[check].Outcome != forge.Success {
			return true
		}
	}
	return false
}
