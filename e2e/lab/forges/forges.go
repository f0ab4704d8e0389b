// Package forges does what people do at a forge, in the same words for a real
// Gitea and for the fakes of GitHub and GitLab.
//
//	forges.Each(t, func(t *testing.T, f *forges.Forge) {
//		repo := f.NewRepository(t, "infra", lab.Config("..."))
//		repo.Commit("change", lab.Config("..."))
//		request := repo.Open("change", "Grow the queue")
//		request.Approve(forges.Reviewer)
//		request.Merge()
//	})
package forges

import (
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/forge/forgetest"
)

// The users of every forge, and their access to every new repository.
const (
	Bot      = "robot" // administers; Headland's connection is this account
	Author   = "alice" // writes, and makes the commits and requests
	Reviewer = "bob"   // writes
	Reader   = "rita"  // reads
)

// site is what differs between forges. [forgetest.Server] explains each method.
type site interface {
	AddUser(t testing.TB, login string) (token string)
	AddRepository(t testing.TB, name string)
	Grant(t testing.TB, repository, login string, access forgetest.Access)
	Fork(t testing.TB, repository, login string) string
	RequireChecks(t testing.TB, repository string, checks ...string)
	Open(t testing.TB, repository string, p forgetest.Proposal) int
	Close(t testing.TB, repository string, number int)
	Review(t testing.TB, repository string, number int, login string, approves bool)
	Merge(t testing.TB, repository string, number int, squash bool) string
	Comment(t testing.TB, repository string, number int, login, body string) int64
	DeleteComment(t testing.TB, repository string, id int64)
	Comments(t testing.TB, repository string, number int) []forge.Comment
	Statuses(t testing.TB, repository, commit string) map[string]forge.Status
	Hooks(t testing.TB, repository string) []string
}

// A Forge is one test's own.
type Forge struct {
	// Front is Headland's way in. People go around it, so they are not counted and meet no outage.
	*forgetest.Front
	Kind forge.Kind
	// Token is Bot's.
	APIURL, Token string
	// Fake is nil for Gitea.
	Fake *forgetest.Server

	site            site
	direct          *url.URL
	provider, owner string
	tokens          map[string]string
}

// Each runs a test on the three forges in parallel.
func Each(t *testing.T, test func(*testing.T, *Forge)) {
	t.Helper()
	for _, kind := range []forge.Kind{forge.Gitea, forge.GitHub, forge.GitLab} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, Start(t, kind))
		})
	}
}

// Start starts a forge. A fake is ready at once; Gitea takes some seconds.
func Start(t testing.TB, kind forge.Kind) *Forge {
	t.Helper()
	f := &Forge{Kind: kind, owner: "acme", tokens: map[string]string{}}
	var address, api string
	switch kind {
	case forge.Gitea:
		g := startGitea(t, f.owner)
		f.site, address, f.provider, api = g, g.URL, "gitea", "/api/v1"
	case forge.GitHub:
		f.Fake = forgetest.Start(t, kind)
		f.site, address, f.provider, api = f.Fake, f.Fake.URL, "github_enterprise", "/api/v3"
	case forge.GitLab:
		f.Fake, f.owner = forgetest.Start(t, kind), "acme/platform"
		f.site, address, f.provider, api = f.Fake, f.Fake.URL, "gitlab_community_edition", "/api/v4"
	}
	var err error
	f.direct, err = url.Parse(address)
	lab.Check(t, err)
	f.Front = forgetest.NewFront(t, httputil.NewSingleHostReverseProxy(f.direct))
	for _, login := range []string{Bot, Author, Reviewer, Reader} {
		f.tokens[login] = f.site.AddUser(t, login)
	}
	f.APIURL, f.Token = f.URL+api, f.tokens[Bot]
	return f
}

// Connection returns the attributes of an oauth-client for Bot.
func (f *Forge) Connection() lab.Attrs {
	return lab.Attrs{"service-provider": f.provider, "http-url": f.URL, "api-url": f.APIURL, "oauth-token-string": f.Token}
}

// Client returns Headland's own client, as Bot. A test can post another system's checks with it.
func (f *Forge) Client(t testing.TB) forge.Forge {
	t.Helper()
	client, err := forge.New(forge.Config{Kind: f.Kind, WebURL: f.URL, Token: f.Token})
	lab.Check(t, err)
	return client
}
