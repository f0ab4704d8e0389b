package vcs_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/e2e/lab/forges"
	"github.com/headland-iac/headland/internal/forge"
)

// A contract is a client, and a new repository with the branch "change" at head.
type contract struct {
	forge.Forge
	site *forges.Forge
	repo *forges.Repository
	head string
}

func newContract(t *testing.T, f *forges.Forge, name string) contract {
	repo := f.NewRepository(t, name, lab.Files{"a": "1"})
	return contract{f.Client(t), f, repo, repo.Commit("change", lab.Files{"a": "2"})}
}

func TestForgeContract(t *testing.T) {
	t.Parallel()
	forges.Each(t, func(t *testing.T, f *forges.Forge) {
		// They take turns, since some count the forge's traffic or stop it.
		for name, test := range map[string]func(contract, *testing.T){
			"account": contract.account, "refusals": contract.refusals, "hooks": contract.hooks, "requests": contract.requests,
			"comments": contract.comments, "statuses": contract.statuses, "approval": contract.approval, "obstacles": contract.obstacles,
			"request-pages": contract.requestPages, "comment-pages": contract.commentPages,
		} {
			t.Run(name, func(t *testing.T) { test(newContract(t, f, name), t) })
		}
	})
}

// A result holds a call's answer until there is a test to fail.
type result[T any] struct {
	value T
	err   error
}

func of[T any](value T, err error) result[T] { return result[T]{value, err} }

func (r result[T]) must(t *testing.T) T {
	t.Helper()
	lab.Check(t, r.err)
	return r.value
}

func (c contract) account(t *testing.T) {
	ctx := t.Context()
	lab.Equal(t, "account", of(c.Account(ctx)).must(t), forge.Account{Login: forges.Bot})
	repository := of(c.Repository(ctx, c.repo.Name)).must(t)
	lab.Equal(t, "name and branch", repository.Name+" "+repository.DefaultBranch, c.repo.Name+" main")
	lab.Equal(t, "found", of(c.Repositories(ctx, "CCOUN", 5)).must(t), []forge.Repository{repository})
	lab.Equal(t, "number listed", len(of(c.Repositories(ctx, "", 1)).must(t)), 1)

	username, password, err := c.GitCredentials(ctx)
	lab.Check(t, err)
	remote := of(url.Parse(repository.CloneURL)).must(t)
	remote.User = url.UserPassword(username, password)
	c.repo.Git("ls-remote", remote.String())
	c.repo.Git("clone", "--bare", remote.String(), t.TempDir())
	lab.Equal(t, "fetches", c.repo.Fetches(), 1)
}

func (c contract) refusals(t *testing.T) {
	ctx := t.Context()
	for _, name := range []string{"acme/absent", c.repo.Name + "?x=1", c.repo.Name + "/hooks", "acme/../user", ""} {
		lab.Equal(t, name+" is not found", errors.Is(of(c.Repository(ctx, name)).err, forge.ErrNotFound), true)
	}
	lab.Equal(t, "request is not found", errors.Is(of(c.Request(ctx, c.repo.Name, 99)).err, forge.ErrNotFound), true)
	stranger := of(forge.New(forge.Config{Kind: c.site.Kind, WebURL: c.site.URL, Token: "mistyped"})).must(t)
	lab.Equal(t, "a bad token is denied", errors.Is(of(stranger.Account(ctx)).err, forge.ErrDenied), true)

	defer c.site.Recover()
	c.site.RateLimit()
	throttled, _ := errors.AsType[*forge.Throttled](of(c.Account(ctx)).err)
	lab.Equal(t, "rate limit", throttled, &forge.Throttled{Wait: time.Second})
	c.site.Outage()
	lab.Equal(t, "outage", fmt.Sprint(of(c.Account(ctx)).err), "the forge answered 502: Bad Gateway")
}

func (c contract) hooks(t *testing.T) {
	var verified atomic.Int32
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil && forge.Verify(c.site.Kind, r.Header, body, "new") && !forge.Verify(c.site.Kind, r.Header, body, "old") {
			verified.Add(1)
		}
	}))
	defer receiver.Close()
	ctx, ours, theirs := t.Context(), receiver.URL+"/ours", receiver.URL+"/theirs"
	lab.Check(t, c.EnsureHook(ctx, c.repo.Name, theirs, "theirs"))
	lab.Check(t, c.EnsureHook(ctx, c.repo.Name, ours, "old"))
	lab.Check(t, c.EnsureHook(ctx, c.repo.Name, ours, "new"))
	lab.Equal(t, "number of hooks", len(c.repo.Hooks()), 2)

	delivers := func(what string, act func()) {
		before := verified.Load()
		act()
		lab.Eventually(t, "the delivery of "+what, func() bool { return verified.Load() > before })
	}
	var request *forges.Request
	delivers("a request", func() { request = c.repo.Open("change", "Change") })
	delivers("a comment", func() { request.Comment(forges.Reader, "Hello") })
	delivers("a tag", func() { c.repo.Tag("v1", c.head) })
	delivers("a push", func() { c.repo.Commit("main", lab.Files{"b": "1"}) })

	for range 2 {
		lab.Check(t, c.RemoveHook(ctx, c.repo.Name, ours))
	}
	lab.Equal(t, "hooks", c.repo.Hooks(), []string{theirs})
}

func (c contract) requests(t *testing.T) {
	ctx := t.Context()
	own := c.repo.Open("change", "Change")
	fork := c.repo.Fork(forges.Reader)
	forkHead := fork.Commit("idea", lab.Files{"b": "1"})
	foreign := fork.Open("idea", "Idea")
	c.repo.Commit("small", lab.Files{"c": "1"}, "a")
	dropped := c.repo.Open("small", "Small")
	dropped.Close()

	open := of(c.OpenRequests(ctx, c.repo.Name)).must(t)
	var got []string
	for _, r := range open {
		fetched, _, _ := strings.Cut(c.repo.Git("ls-remote", "origin", r.HeadRef), "\t")
		lab.Equal(t, r.HeadRef, fetched, r.Head)
		writes := of(c.CanWrite(ctx, c.repo.Name, r.Author)).must(t)
		got = append(got, fmt.Sprintf("%d %s %s %s>%s %s by %s fork=%t writes=%t%s", r.Number, r.Title, r.State, r.HeadBranch, r.BaseBranch, r.Head, r.Author.Login, r.Fork, writes, r.MergeCommit))
	}
	lab.Equal(t, "open requests", got, []string{
		"1 Change open change>main " + c.head + " by alice fork=false writes=true",
		"2 Idea open idea>main " + forkHead + " by rita fork=true writes=false",
	})
	lab.Equal(t, "a stranger writes", of(c.CanWrite(ctx, c.repo.Name, forge.User{ID: 9999, Login: "nobody"})).must(t), false)
	lab.Equal(t, "a namesake writes", of(c.CanWrite(ctx, c.repo.Name, forge.User{ID: 9999, Login: forges.Author})).must(t), false)
	lab.Check(t, c.SetStatus(ctx, c.repo.Name, forkHead, forge.Status{Context: "headland", Outcome: forge.Pending}))

	for request, commit := range map[*forges.Request]string{own: own.Merge(), foreign: foreign.Squash()} {
		r := of(c.Request(ctx, c.repo.Name, request.Number)).must(t)
		lab.Equal(t, "state and commit", string(r.State)+" "+r.MergeCommit, "merged "+commit)
	}
	lab.Equal(t, "state", of(c.Request(ctx, c.repo.Name, dropped.Number)).must(t).State, forge.Closed)

	if c.site.Kind == forge.Gitea {
		c.repo.Commit("agit", lab.Files{"d": "1"})
		c.repo.Git("push", "origin", "HEAD:refs/for/main/topic")
		lab.Equal(t, "a request with no branch is a fork's", of(c.OpenRequests(ctx, c.repo.Name)).must(t)[0].Fork, true)
	}
}

func (c contract) comments(t *testing.T) {
	ctx, request := t.Context(), c.repo.Open("change", "Change")
	activity := func() string { return of(c.OpenRequests(ctx, c.repo.Name)).must(t)[0].Activity }
	var ids []int64
	for i := range 3 {
		before := activity()
		ids = append(ids, request.Comment(forges.Reviewer, fmt.Sprint(i)))
		lab.Equal(t, "a comment is activity", activity() != before, true)
	}
	lab.Equal(t, "activity", of(c.Request(ctx, c.repo.Name, 1)).must(t).Activity, activity())
	lab.Equal(t, "number of comments", len(of(c.Comments(ctx, c.repo.Name, 1, 0)).must(t)), 3)
	later := of(c.Comments(ctx, c.repo.Name, 1, ids[1])).must(t)
	lab.Equal(t, "the last", fmt.Sprintf("%d %s %s %t", len(later), later[0].Author.Login, later[0].Body, later[0].CreatedAt.IsZero()), "1 bob 2 false")

	id := of(c.PutComment(ctx, c.repo.Name, 1, 0, "text\n/close\n")).must(t)
	lab.Equal(t, "state", of(c.Request(ctx, c.repo.Name, 1)).must(t).State, forge.Open)
	lab.Equal(t, "edited", of(c.PutComment(ctx, c.repo.Name, 1, id, strings.Repeat("x", c.MaxComment()))).must(t), id)
	lab.Equal(t, "size", len(request.Comments(forges.Bot)[0].Body), c.MaxComment())
	request.DeleteComment(id)
	id = of(c.PutComment(ctx, c.repo.Name, 1, id, "again")).must(t)
	request.AwaitComment("again")
	lab.Equal(t, "made anew", request.Comments(forges.Bot)[0].ID, id)
}

func (c contract) requestPages(t *testing.T) {
	defer c.site.Recover()
	c.site.LimitPages(2)
	var want []int
	// Each list is read with the pages of the one before remembered.
	for i := range 5 {
		branch := fmt.Sprint("change-", i)
		c.repo.Git("push", "origin", c.head+":refs/heads/"+branch)
		want = append(want, c.repo.Open(branch, branch).Number)
		var got []int
		for _, r := range of(c.OpenRequests(t.Context(), c.repo.Name)).must(t) {
			got = append(got, r.Number)
		}
		lab.Equal(t, "open requests", got, want)
	}
}

func (c contract) commentPages(t *testing.T) {
	request := c.repo.Open("change", "Change")
	largestPage := map[forge.Kind]int{forge.Gitea: 50, forge.GitHub: 100, forge.GitLab: 100}[c.site.Kind]
	if c.site.Kind == forge.GitLab {
		c.site.Fake.MentionPrivately(t, c.repo.Name, request.Number)
	}
	var want []int64
	for len(want) <= largestPage {
		if want = append(want, request.Comment(forges.Reviewer, fmt.Sprint(len(want)))); len(want) < largestPage-3 {
			continue
		}
		var got []int64
		for _, comment := range of(c.Comments(t.Context(), c.repo.Name, request.Number, 0)).must(t) {
			got = append(got, comment.ID)
		}
		lab.Equal(t, "comments", got, want)
	}
}

func TestGitLabStatusOutlastsAConflict(t *testing.T) {
	t.Parallel()
	f := forges.Start(t, forge.GitLab)
	repo := f.NewRepository(t, "infra", lab.Files{"a": "1"})
	client, head := f.Client(t), repo.Head("main")
	set := func(outcome forge.Outcome) error {
		return client.SetStatus(t.Context(), repo.Name, head, forge.Status{Context: "headland", Branch: "main", Outcome: outcome})
	}
	f.Fake.Conflict(2)
	lab.Check(t, set(forge.Success))
	lab.Equal(t, "status", repo.Statuses(head)["headland"].Outcome, forge.Success)

	// One that lasts must not pass for done, or the status would never be sent again.
	f.Fake.Conflict(100)
	lab.Equal(t, "a lasting conflict", fmt.Sprint(set(forge.Pending)), "the forge answered 409: Another update to this commit status is in progress")
}

func (c contract) statuses(t *testing.T) {
	for _, outcome := range []forge.Outcome{forge.Pending, forge.Pending, forge.Failure, forge.Pending, forge.Success, forge.Success} {
		status := forge.Status{Context: "headland/app", Branch: "change", Outcome: outcome, Description: strings.Repeat("é🚀", 300), URL: "https://headland.example/run"}
		lab.Check(t, c.SetStatus(t.Context(), c.repo.Name, c.head, status))
		got := c.repo.Statuses(c.head)[status.Context]
		lab.Equal(t, "status", string(got.Outcome)+" "+got.URL, string(outcome)+" "+status.URL)
		lab.Equal(t, "shortened", strings.HasSuffix(got.Description, "…"), true)
	}
}

// ready waits, because a busy Gitea can take longer over a request than Readiness allows it.
func (c contract) ready(t *testing.T, number int, head string, approved, mergeable bool, why string) {
	t.Helper()
	var got forge.Readiness
	lab.Eventually(t, "the forge's judgement", func() bool {
		got = of(c.Readiness(t.Context(), c.repo.Name, number, head)).must(t)
		return !strings.Contains(got.Why, "still being checked") || why == "conflicts"
	})
	if got.Approved != approved || got.Mergeable != mergeable || !strings.Contains(got.Why, why) || why == "" && got.Why != "" {
		t.Fatalf("readiness is %+v, want approved=%t mergeable=%t %q", got, approved, mergeable, why)
	}
}

func (c contract) approval(t *testing.T) {
	request := c.repo.Open("change", "Change")
	request.Approve(forges.Reader)
	c.ready(t, 1, c.head, false, true, "nobody else")
	request.AskForChanges(forges.Reviewer)
	c.ready(t, 1, c.head, false, true, "bob asks for changes")
	request.Approve(forges.Reviewer)
	request.AskForChanges(forges.Reader)
	c.ready(t, 1, c.head, true, true, "")

	newer := c.repo.ForcePush("change", lab.Files{"a": "3"})
	lab.Eventually(t, "the new head", func() bool { return of(c.Request(t.Context(), c.repo.Name, 1)).must(t).Head == newer })
	c.ready(t, 1, c.head, false, false, "its head is now "+newer[:8])
	c.ready(t, 1, newer, true, true, "")
	request.Close()
	c.ready(t, 1, newer, false, false, "closed")
}

func (c contract) obstacles(t *testing.T) {
	set := func(check string, outcome forge.Outcome) {
		lab.Check(t, c.SetStatus(t.Context(), c.repo.Name, c.head, forge.Status{Context: check, Branch: "change", Outcome: outcome}))
	}
	c.repo.RequireChecks("ci", "headland/apply")
	c.repo.Open("change", "Change").Approve(forges.Reviewer)
	set("headland/apply", forge.Pending)
	set("ci", forge.Failure)
	c.ready(t, 1, c.head, true, false, `"ci" has not passed`)
	set("ci", forge.Success)
	c.ready(t, 1, c.head, true, true, "")

	draft, clash := c.repo.Commit("draft", lab.Files{"b": "1"}), c.repo.Commit("clash", lab.Files{"a": "3"})
	c.repo.Commit("main", lab.Files{"a": "4"})
	c.ready(t, c.repo.Open("draft", "WIP: Draft").Number, draft, false, false, "draft")
	c.ready(t, c.repo.Open("clash", "Clash").Number, clash, false, false, "conflicts")
}
