package forge_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/forge/forgetest"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// What the forges have in common is tested in the suite vcs, beside a real Gitea.

func connect(t *testing.T, config forge.Config) forge.Forge {
	t.Helper()
	client, err := forge.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// answering returns a client of a forge that is no more than one handler.
func answering(t *testing.T, kind forge.Kind, handler http.HandlerFunc) forge.Forge {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return connect(t, forge.Config{Kind: kind, WebURL: server.URL, Token: "\ufeffs3cret\r\n"})
}

func TestNewRefuses(t *testing.T) {
	const web = "https://git.example.com"
	for want, config := range map[string]forge.Config{
		"no kind":      {Kind: "svn", WebURL: web, Token: "t"},
		"must be like": {Kind: forge.Gitea, WebURL: "https://me:s3cret@git.example.com", Token: "t"},
		"API address":  {Kind: forge.Gitea, WebURL: web, APIURL: web + "?", Token: "t"},
		"one word":     {Kind: forge.GitLab, WebURL: web, Token: "s3cret\nmore"},
		"only GitHub":  {Kind: forge.GitLab, WebURL: web, App: &forge.App{}},
		"private key":  {Kind: forge.GitHub, WebURL: web, App: &forge.App{ID: 1, InstallationID: 2, PrivateKey: "s3cret"}},
	} {
		if _, err := forge.New(config); !errs.Is(err, errs.Invalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("got %v, want a refusal with %q", err, want)
		}
	}
}

func TestVerify(t *testing.T) {
	// This is the example in GitHub's documentation.
	const secret, body, mac = "It's a Secret to Everybody", "Hello, World!", "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
	for kind, header := range map[forge.Kind]http.Header{
		forge.GitHub: {"X-Hub-Signature-256": {"sha256=" + mac}},
		forge.Gitea:  {"X-Forgejo-Signature": {mac}},
		forge.GitLab: {"X-Gitlab-Token": {secret}},
	} {
		if !forge.Verify(kind, header, []byte(body), secret) {
			t.Errorf("%s: a good delivery is refused", kind)
		}
		if forge.Verify(kind, header, []byte(body), "other") || forge.Verify(kind, nil, []byte(body), secret) || forge.Verify(kind, nil, nil, "") {
			t.Errorf("%s: a bad delivery is accepted", kind)
		}
	}
}

func TestRefusals(t *testing.T) {
	const date = "Thu, 01 Jan 1970 00:00:10 GMT"
	for want, answer := range map[string]struct {
		status int
		header http.Header
		body   string
	}{
		"another 1m30s":       {403, http.Header{"Date": {date}, "X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {"100"}}, ""},
		"another 20s":         {429, http.Header{"Date": {date}, "Ratelimit-Remaining": {"0"}, "Ratelimit-Reset": {"30"}}, ""},
		"another 1m0s":        {403, nil, `{"message":"You have exceeded a secondary rate limit"}`},
		"another 1h0m0s":      {429, http.Header{"Retry-After": {"999999"}}, ""},
		"allow it (bad ***)":  {403, nil, `{"message":"bad\u001b\ns3cret"}`},
		"not that of a forge": {200, nil, "<html>"},
	} {
		_, err := answering(t, forge.GitHub, func(w http.ResponseWriter, _ *http.Request) {
			for name, values := range answer.header {
				w.Header()[name] = values
			}
			w.WriteHeader(answer.status)
			fmt.Fprint(w, answer.body)
		}).Account(t.Context())
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRedirectsStayOnTheHost(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another host was called") }))
	defer elsewhere.Close()
	client := answering(t, forge.GitHub, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.Contains(r.URL.Path, "/away"):
			http.Redirect(w, r, elsewhere.URL, http.StatusFound)
		case strings.Contains(r.URL.Path, "/old"):
			http.Redirect(w, r, "/new", http.StatusMovedPermanently)
		default:
			fmt.Fprint(w, `{"full_name":"acme/new"}`)
		}
	})
	if r, err := client.Repository(t.Context(), "acme/old"); err != nil || r.Name != "acme/new" {
		t.Errorf("a renamed repository gave %v, %v", r, err)
	}
	if _, err := client.Repository(t.Context(), "acme/away"); !strings.Contains(fmt.Sprint(err), "redirects") {
		t.Errorf("another host gave %v", err)
	}
	if client.SetStatus(t.Context(), "acme/old", "abc", forge.Status{}) == nil {
		t.Error("a write that became a read passed for done")
	}
}

func TestPagesAreRememberedAndNoneIsMissed(t *testing.T) {
	var comments, sent atomic.Int32
	client := answering(t, forge.GitHub, func(w http.ResponseWriter, r *http.Request) {
		var page []string
		for id := range int(comments.Load()) {
			if fmt.Sprint(id/100+1) == r.FormValue("page") {
				page = append(page, fmt.Sprintf(`{"id":%d}`, id+1))
			}
		}
		if w.Header().Set("ETag", fmt.Sprint(len(page))); r.Header.Get("If-None-Match") == fmt.Sprint(len(page)) {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		sent.Add(1)
		fmt.Fprintf(w, "[%s]", strings.Join(page, ","))
	})
	for _, step := range []struct{ comments, sent int32 }{{100, 2}, {100, 0}, {101, 1}} {
		comments.Store(step.comments)
		got, err := client.Comments(t.Context(), "acme/infra", 1, 0)
		if pages := sent.Swap(0); err != nil || len(got) != int(step.comments) || pages != step.sent {
			t.Errorf("got %d comments in %d pages and %v, want %+v", len(got), pages, err, step)
		}
	}
	comments.Store(10_001)
	if _, err := client.Comments(t.Context(), "acme/infra", 1, 0); !strings.Contains(fmt.Sprint(err), "more than 100 pages") {
		t.Errorf("an overlong list gave %v", err)
	}
}

func TestGitLabRetriesAConflictInTheRequestsPipeline(t *testing.T) {
	var posts atomic.Int32
	client := answering(t, forge.GitLab, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			fmt.Fprint(w, `{"last_pipeline":{"id":7,"ref":"refs/merge-requests/1/head"}}`)
			return
		}
		if body, _ := io.ReadAll(r.Body); !strings.Contains(string(body), `"pipeline_id":7`) {
			t.Errorf("the status is %s", body)
		}
		if posts.Add(1) == 1 {
			w.WriteHeader(http.StatusConflict)
		}
	})
	if err := client.SetStatus(t.Context(), "a/b/c", "abc", forge.Status{Branch: "change", Outcome: forge.Success}); err != nil || posts.Load() != 2 {
		t.Errorf("got %v after %d attempts", err, posts.Load())
	}
}

func TestExpiry(t *testing.T) {
	expiry := time.Date(2099, 1, 2, 0, 0, 0, 0, time.UTC)
	for _, kind := range []forge.Kind{forge.GitHub, forge.GitLab} {
		fake := forgetest.Start(t, kind)
		client := connect(t, forge.Config{Kind: kind, WebURL: fake.URL, Token: fake.AddUser(t, "robot")})
		fake.ExpireTokens("robot", expiry)
		if account, err := client.Account(t.Context()); err != nil || !account.ExpiresAt.Equal(expiry) {
			t.Errorf("%s: got %v, %v", kind, account, err)
		}
		fake.ExpireTokens("robot", time.Now())
		if _, err := client.Account(t.Context()); !errors.Is(err, forge.ErrDenied) {
			t.Errorf("%s: an expired token gave %v", kind, err)
		}
	}
}

func TestGitHubApp(t *testing.T) {
	ctx, fake := t.Context(), forgetest.Start(t, forge.GitHub)
	fake.AddRepository(t, "acme/infra")
	app := fake.InstallApp(t)
	app.PrivateKey = "\ufeff" + strings.ReplaceAll(app.PrivateKey, "\n", "\r\n")
	client := connect(t, forge.Config{Kind: forge.GitHub, WebURL: fake.URL, App: app})
	account, err := client.Account(ctx)
	if err != nil || account != (forge.Account{Login: "headland-app[bot]"}) {
		t.Fatalf("got %v, %v", account, err)
	}
	_, first, _ := client.GitCredentials(ctx)
	if _, second, err := client.GitCredentials(ctx); err != nil || first != second {
		t.Errorf("the token was not kept: %v", err)
	}
	fake.ExpireTokens(account.Login, time.Now())
	if found, err := client.Repositories(ctx, "", 5); err != nil || len(found) != 1 {
		t.Errorf("with its token revoked, got %v, %v", found, err)
	}

	for i := range 21 {
		err := client.EnsureHook(ctx, "acme/infra", fmt.Sprintf("%s/hooks/%d", fake.URL, i), "secret")
		if strings.Contains(fmt.Sprint(err), "more than 20 hooks") != (i == 20) {
			t.Errorf("hook %d gave %v", i+1, err)
		}
	}

	app.InstallationID++
	if _, err := connect(t, forge.Config{Kind: forge.GitHub, WebURL: fake.URL, App: app}).Repository(ctx, "acme/infra"); !errors.Is(err, forge.ErrDenied) {
		t.Errorf("a missing installation gave %v", err)
	}
}
