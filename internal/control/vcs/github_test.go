package vcs_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/transport/edge"
)

// gitHub is as much of GitHub as a connection needs.
type gitHub = *standIn

type standIn struct {
	host *httptest.Server

	mu      sync.Mutex
	tokens  map[string]time.Time
	held    map[string]map[string]any
	made    int
	noHooks bool
}

func newGitHub(t *testing.T) gitHub {
	g, root, mux := &standIn{tokens: map[string]time.Time{}, held: map[string]map[string]any{}}, t.TempDir(), http.NewServeMux()
	dir := filepath.Join(root, infra+".git")
	check(exec.Command("git", "init", "-b", "main", dir).Run())
	check(exec.Command("git", "-C", dir, "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "--allow-empty", "-m", "First").Run())
	mux.Handle("/acme/", &cgi.Handler{Path: must(exec.LookPath("git")), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}})
	const repo = "/api/v3/repos/" + infra
	found := `{"full_name": "acme/infra", "default_branch": "main"}`
	for route, body := range map[string]string{"/api/v3/user": `{"login": "bot"}`, repo: found, "/api/v3/user/repos": "[" + found + "]"} {
		mux.HandleFunc("GET "+route, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
	}
	mux.HandleFunc("GET "+repo+"/hooks", func(w http.ResponseWriter, _ *http.Request) {
		check(json.NewEncoder(w).Encode(slices.AppendSeq([]map[string]any{}, maps.Values(g.held))))
	})
	mux.HandleFunc("POST "+repo+"/hooks", func(_ http.ResponseWriter, r *http.Request) {
		var hook map[string]any
		check(json.NewDecoder(r.Body).Decode(&hook))
		g.made++
		hook["id"], g.held[fmt.Sprint(g.made)] = g.made, hook
	})
	mux.HandleFunc("PATCH "+repo+"/hooks/{id}", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("DELETE "+repo+"/hooks/{id}", func(_ http.ResponseWriter, r *http.Request) { delete(g.held, r.PathValue("id")) })
	g.host = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		g.mu.Lock()
		defer g.mu.Unlock()
		_, password, _ := r.BasicAuth()
		expiry, known := g.tokens[cmp.Or(password, edge.Bearer(r))]
		if !expiry.IsZero() {
			w.Header().Set("GitHub-Authentication-Token-Expiration", expiry.UTC().Format("2006-01-02 15:04:05 MST"))
		}
		if !known || g.noHooks && strings.Contains(r.URL.Path, "/hooks") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(g.host.Close)
	return g
}

func (g *standIn) newToken(expiry time.Time) string {
	g.mu.Lock()
	defer g.mu.Unlock()
	token := id.NewSecret("ghp_")
	g.tokens[token] = expiry
	return token
}

func (g *standIn) revoke(token string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.tokens, token)
}

func (g *standIn) allowHooks(allowed bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.noHooks = !allowed
}

func (g *standIn) hooks() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.held)
}
