package forge

import (
	"context"
	"net/http"
	"strings"
)

// gitea is Gitea or Forgejo. Its account must administer a repository, to manage
// hooks and to ask what others may do there.
type gitea struct{ common }

func (g *gitea) Account(ctx context.Context) (Account, error) {
	var user commonUser
	err := g.at("/user").get(ctx, &user)
	return Account{Login: user.Login}, err
}

func (g *gitea) GitCredentials(ctx context.Context) (username, password string, err error) {
	password, err = g.credentials.token(ctx)
	return "oauth2", password, err
}

func (g *gitea) Repositories(ctx context.Context, search string, limit int) ([]Repository, error) {
	return findRepositories(ctx, g.at("/user/repos"), g.repositories, search, limit)
}

// EnsureHook replaces the hook, because an edit leaves its secret as it was.
func (g *gitea) EnsureHook(ctx context.Context, repository, url, secret string) error {
	old, err := g.hooksTo(ctx, repository, url)
	if err != nil {
		return err
	}
	if err := g.in(repository).at("/hooks").send(ctx, http.MethodPost, commonHook{
		Type: "gitea", Active: true, Config: commonHookConfig{url, "json", secret},
		// pull_request takes in their comments, reviews and new commits.
		Events: []string{"push", "delete", "pull_request"},
	}, nil); err != nil {
		return err
	}
	return remove(ctx, old)
}

type giteaPull struct {
	commonPull
	Comments  int64  `json:"comments"`
	Mergeable bool   `json:"mergeable"`
	MergeBase string `json:"merge_base"`
}

func (p giteaPull) request() Request {
	r := p.commonPull.request(p.Comments)
	if strings.HasPrefix(p.Head.Ref, "refs/pull/") {
		// There is no branch. Either it was deleted, or the request was pushed to
		// refs/for/, which any reader may do, and deserves no more trust than a fork.
		r.HeadBranch = p.Head.Label
		r.Fork = r.Fork || r.State == Open || p.Head.Label == ""
	}
	return r
}

func (g *gitea) OpenRequests(ctx context.Context, repository string) ([]Request, error) {
	pulls, err := list[giteaPull](ctx, g.in(repository).at("/pulls").with("state", "open").with("sort", "oldest"))
	if err != nil {
		return nil, err
	}
	return byNumber(convert(pulls, giteaPull.request)), nil
}

func (g *gitea) Request(ctx context.Context, repository string, number int) (Request, error) {
	var pull giteaPull
	if err := g.in(repository).at("/pulls/%d", number).get(ctx, &pull); err != nil {
		return Request{}, err
	}
	return pull.request(), nil
}

func (g *gitea) Comments(ctx context.Context, repository string, number int, after int64) ([]Comment, error) {
	// This list alone has no pages.
	var comments []commonComment
	if err := g.thread(repository, number).get(ctx, &comments); err != nil {
		return nil, err
	}
	return commentsAfter(convert(comments, commonComment.comment), after), nil
}

// MaxComment is a matter of taste, since Gitea has no limit.
func (*gitea) MaxComment() int { return 256 << 10 }

func (g *gitea) SetStatus(ctx context.Context, repository, commit string, status Status) error {
	return g.setStatus(ctx, repository, commit, status.fit(maxField))
}
