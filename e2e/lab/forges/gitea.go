package forges

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"testing"
	"time"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/forge/forgetest"
)

// gitea acts for people through the administrator's right to be anyone.
type gitea struct {
	*lab.Gitea
	token string
}

const administrator = ""

func startGitea(t testing.TB, organization string) *gitea {
	t.Helper()
	g := &gitea{Gitea: lab.StartGitea(t)}
	g.token = g.AdminToken()
	g.Call(http.MethodPost, "orgs", lab.Attrs{"username": organization})
	return g
}

// as makes a call, and repeats it while Gitea answers with the status busy.
func (g *gitea) as(t testing.TB, login, method, path string, body lab.Attrs, answer any, busy int) {
	t.Helper()
	payload, err := json.Marshal(body)
	lab.Check(t, err)
	lab.Eventually(t, "Gitea to allow "+method+" "+path, func() bool {
		request, err := http.NewRequestWithContext(t.Context(), method, g.URL+"/api/v1/"+path, bytes.NewReader(payload))
		lab.Check(t, err)
		request.Header = http.Header{"Authorization": {"token " + g.token}, "Content-Type": {"application/json"}, "Sudo": {login}}
		response, err := http.DefaultClient.Do(request)
		lab.Check(t, err)
		defer response.Body.Close()
		content, err := io.ReadAll(response.Body)
		lab.Check(t, err)
		switch {
		case response.StatusCode == busy:
			return false
		case response.StatusCode >= http.StatusMultipleChoices:
			t.Fatalf("Gitea answered %s %s with %d: %.500s", method, path, response.StatusCode, content)
		case answer != nil:
			lab.Check(t, json.Unmarshal(content, answer))
		}
		return true
	})
}

func (g *gitea) get(t testing.TB, answer any, format string, args ...any) {
	t.Helper()
	g.as(t, administrator, http.MethodGet, fmt.Sprintf(format, args...), nil, answer, 0)
}

func (g *gitea) AddUser(_ testing.TB, login string) string {
	g.NewUser(login)
	return g.NewToken(login)
}

func (g *gitea) AddRepository(t testing.TB, name string) {
	g.as(t, administrator, http.MethodPost, "orgs/"+path.Dir(name)+"/repos", lab.Attrs{"name": path.Base(name), "private": true, "default_branch": "main"}, nil, 0)
}

func (g *gitea) Grant(t testing.TB, repository, login string, access forgetest.Access) {
	permission := map[forgetest.Access]string{forgetest.Read: "read", forgetest.Write: "write", forgetest.Admin: "admin"}[access]
	g.as(t, administrator, http.MethodPut, "repos/"+repository+"/collaborators/"+login, lab.Attrs{"permission": permission}, nil, 0)
}

// awaitBranch waits for Gitea to take note of a push, which it does afterwards.
func (g *gitea) awaitBranch(t testing.TB, repository, branch string) {
	// While it takes the repository for empty, asking for a branch is an internal error.
	lab.Eventually(t, "Gitea to notice the first push", func() bool {
		var found struct{ Empty bool }
		g.get(t, &found, "repos/%s", repository)
		return !found.Empty
	})
	g.as(t, administrator, http.MethodGet, "repos/"+repository+"/branches/"+branch, nil, nil, http.StatusNotFound)
}

func (g *gitea) Fork(t testing.TB, repository, login string) string {
	g.awaitBranch(t, repository, "main")
	g.as(t, login, http.MethodPost, "repos/"+repository+"/forks", lab.Attrs{}, nil, 0)
	return login + "/" + path.Base(repository)
}

func (g *gitea) RequireChecks(t testing.TB, repository string, checks ...string) {
	g.as(t, administrator, http.MethodPost, "repos/"+repository+"/branch_protections", lab.Attrs{
		"rule_name": "main", "enable_push": true, "enable_status_check": true, "status_check_contexts": checks,
	}, nil, 0)
}

func (g *gitea) Open(t testing.TB, repository string, p forgetest.Proposal) int {
	g.awaitBranch(t, p.Source, p.Branch)
	if p.Source != repository {
		p.Branch = path.Dir(p.Source) + ":" + p.Branch
	}
	var pull struct{ Number int }
	g.as(t, p.Author, http.MethodPost, "repos/"+repository+"/pulls", lab.Attrs{"title": p.Title, "head": p.Branch, "base": p.Base}, &pull, http.StatusNotFound)
	return pull.Number
}

func pull(repository string, number int) string {
	return fmt.Sprintf("repos/%s/pulls/%d", repository, number)
}

func (g *gitea) Close(t testing.TB, repository string, number int) {
	g.as(t, Reviewer, http.MethodPatch, pull(repository, number), lab.Attrs{"state": "closed"}, nil, 0)
}

func (g *gitea) Review(t testing.TB, repository string, number int, login string, approves bool) {
	event := "REQUEST_CHANGES"
	if approves {
		event = "APPROVED"
	}
	g.as(t, login, http.MethodPost, pull(repository, number)+"/reviews", lab.Attrs{"event": event, "body": "Reviewed."}, nil, 0)
}

func (g *gitea) Merge(t testing.TB, repository string, number int, squash bool) string {
	style := "merge"
	if squash {
		style = "squash"
	}
	// Gitea refuses while it checks the request for conflicts.
	g.as(t, Reviewer, http.MethodPost, pull(repository, number)+"/merge", lab.Attrs{"Do": style}, nil, http.StatusMethodNotAllowed)
	var merged struct {
		Commit string `json:"merge_commit_sha"`
	}
	g.get(t, &merged, "%s", pull(repository, number))
	return merged.Commit
}

func (g *gitea) Comment(t testing.TB, repository string, number int, login, body string) int64 {
	var comment struct{ ID int64 }
	g.as(t, login, http.MethodPost, fmt.Sprintf("repos/%s/issues/%d/comments", repository, number), lab.Attrs{"body": body}, &comment, 0)
	return comment.ID
}

func (g *gitea) DeleteComment(t testing.TB, repository string, id int64) {
	g.as(t, administrator, http.MethodDelete, fmt.Sprintf("repos/%s/issues/comments/%d", repository, id), nil, nil, 0)
}

func (g *gitea) Comments(t testing.TB, repository string, number int) (all []forge.Comment) {
	var comments []struct {
		ID        int64
		User      forge.User
		Body      string
		CreatedAt time.Time `json:"created_at"`
	}
	g.get(t, &comments, "repos/%s/issues/%d/comments", repository, number)
	for _, c := range comments {
		all = append(all, forge.Comment{ID: c.ID, Author: c.User, Body: c.Body, CreatedAt: c.CreatedAt})
	}
	return all
}

func (g *gitea) Statuses(t testing.TB, repository, commit string) map[string]forge.Status {
	latest, ids := map[string]forge.Status{}, map[string]int64{}
	for page := 1; ; page++ {
		var statuses []struct {
			ID                   int64
			Context, Description string
			Status               forge.Outcome
			URL                  string `json:"target_url"`
		}
		if g.get(t, &statuses, "repos/%s/statuses/%s?limit=50&sort=highestindex&page=%d", repository, commit, page); len(statuses) == 0 {
			return latest
		}
		for _, s := range statuses {
			if s.ID > ids[s.Context] {
				ids[s.Context], latest[s.Context] = s.ID, forge.Status{Context: s.Context, Outcome: s.Status, Description: s.Description, URL: s.URL}
			}
		}
	}
}

func (g *gitea) Hooks(t testing.TB, repository string) (urls []string) {
	var hooks []struct{ Config struct{ URL string } }
	g.get(t, &hooks, "repos/%s/hooks?limit=50", repository)
	for _, h := range hooks {
		urls = append(urls, h.Config.URL)
	}
	return urls
}
