package forge

import (
	"context"
	"net/http"
	"path"
	"strconv"
	"time"
)

// gitHub is github.com or GitHub Enterprise.
type gitHub struct {
	common
	// installation is nil for a token.
	installation *installation
}

func newGitHub(a *api, app *App) (Forge, error) {
	g := &gitHub{common: common{a}}
	if app != nil {
		var err error
		if g.installation, err = newInstallation(*a, *app); err != nil {
			return nil, err
		}
		a.credentials = g.installation
	}
	return g, nil
}

func (g *gitHub) Account(ctx context.Context) (Account, error) {
	if g.installation != nil {
		return g.installation.account(ctx)
	}
	var user commonUser
	header, err := g.at("/user").call(ctx, http.MethodGet, nil, &user)
	return Account{Login: user.Login, ExpiresAt: tokenExpiry(header)}, err
}

// tokenExpiry ignores the time of the call itself, which GitHub has been known to give for fine-grained tokens.
func tokenExpiry(header http.Header) time.Time {
	for _, layout := range []string{"2006-01-02 15:04:05 -0700", "2006-01-02 15:04:05 MST"} {
		expiry, err := time.Parse(layout, header.Get("GitHub-Authentication-Token-Expiration"))
		if err == nil && expiry.Sub(answeredAt(header)) > time.Minute {
			return expiry.UTC()
		}
	}
	return time.Time{}
}

func (g *gitHub) GitCredentials(ctx context.Context) (username, password string, err error) {
	password, err = g.credentials.token(ctx)
	return "x-access-token", password, err
}

// Repositories filters the account's own list. GitHub's search covers everyone's, and lags.
func (g *gitHub) Repositories(ctx context.Context, search string, limit int) ([]Repository, error) {
	if g.installation == nil {
		return findRepositories(ctx, g.at("/user/repos").with("sort", "pushed"), g.repositories, search, limit)
	}
	type page struct {
		Repositories []commonRepository `json:"repositories"`
	}
	return findRepositories(ctx, g.at("/installation/repositories"), func(p page) []Repository { return g.repositories(p.Repositories) }, search, limit)
}

func (g *gitHub) EnsureHook(ctx context.Context, repository, url, secret string) error {
	return g.ensureHook(ctx, repository, url, http.MethodPatch, commonHook{
		Active: true, Config: commonHookConfig{url, "json", secret}, Events: []string{"push", "pull_request", "issue_comment"},
	})
}

func (g *gitHub) OpenRequests(ctx context.Context, repository string) ([]Request, error) {
	pulls, err := list[commonPull](ctx, g.in(repository).at("/pulls").with("state", "open").with("direction", "asc"))
	if err != nil || len(pulls) == 0 {
		return nil, err
	}
	newest, err := g.newestComments(ctx, repository)
	if err != nil {
		return nil, err
	}
	return byNumber(convert(pulls, func(p commonPull) Request { return p.request(newest[p.Number]) })), nil
}

func (g *gitHub) Request(ctx context.Context, repository string, number int) (Request, error) {
	var pull commonPull
	if err := g.in(repository).at("/pulls/%d", number).get(ctx, &pull); err != nil {
		return Request{}, err
	}
	newest, err := g.newestComments(ctx, repository)
	if err != nil {
		return Request{}, err
	}
	r := pull.request(newest[number])
	if r.State == Merged && r.MergeCommit == "" {
		// REST has it no longer from version 2026-03-10. No version is asked for,
		// since every call that names one fails once it is retired.
		var merged struct{ MergeCommit struct{ OID string } }
		err = g.queryPull(ctx, repository, number, "mergeCommit { oid }", &merged)
		r.MergeCommit = merged.MergeCommit.OID
	}
	return r, err
}

// newestComments maps requests to their last comments, as far as those are among
// the repository's latest. The list of requests does not count comments.
func (g *gitHub) newestComments(ctx context.Context, repository string) (map[int]int64, error) {
	var comments []struct {
		ID       int64  `json:"id"`
		IssueURL string `json:"issue_url"`
	}
	latest := g.in(repository).at("/issues/comments").with("sort", "created").with("direction", "desc").with("per_page", strconv.Itoa(pageSize))
	if err := latest.get(ctx, &comments); err != nil {
		return nil, err
	}
	newest := map[int]int64{}
	for _, c := range comments {
		if number, err := strconv.Atoi(path.Base(c.IssueURL)); err == nil {
			newest[number] = max(newest[number], c.ID)
		}
	}
	return newest, nil
}

func (g *gitHub) Comments(ctx context.Context, repository string, number int, after int64) ([]Comment, error) {
	comments, err := list[commonComment](ctx, g.thread(repository, number))
	if err != nil {
		return nil, err
	}
	return commentsAfter(convert(comments, commonComment.comment), after), nil
}

func (*gitHub) MaxComment() int { return 65536 }

func (g *gitHub) SetStatus(ctx context.Context, repository, commit string, status Status) error {
	return g.setStatus(ctx, repository, commit, status.fit(140))
}
