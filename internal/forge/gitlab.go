package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

// gitLab is gitlab.com or one's own, from version 15.6.
type gitLab struct{ *api }

type gitLabUser struct {
	ID    int64  `json:"id"`
	Login string `json:"username"`
}

func (g *gitLab) Account(ctx context.Context) (Account, error) {
	var user gitLabUser
	if err := g.at("/user").get(ctx, &user); err != nil {
		return Account{}, err
	}
	var token struct {
		ExpiresAt string `json:"expires_at"`
	}
	// Personal, group and project tokens are known here. One from OAuth is refused.
	err := g.at("/personal_access_tokens/self").get(ctx, &token)
	if r, ok := errors.AsType[*refusal](err); err != nil && (!ok || r.status >= http.StatusInternalServerError) {
		return Account{}, err
	}
	expiry, _ := time.Parse(time.DateOnly, token.ExpiresAt) // zero if there is none
	return Account{Login: user.Login, ExpiresAt: expiry}, nil
}

func (g *gitLab) GitCredentials(ctx context.Context) (username, password string, err error) {
	password, err = g.credentials.token(ctx)
	return "oauth2", password, err
}

type gitLabProject struct {
	Path          string `json:"path_with_namespace"`
	DefaultBranch string `json:"default_branch"`
	WebURL        string `json:"web_url"`
}

func (g *gitLab) project(p gitLabProject) Repository {
	return g.repository(p.Path, p.DefaultBranch, p.WebURL)
}

func (g *gitLab) Repositories(ctx context.Context, search string, limit int) ([]Repository, error) {
	projects := g.at("/projects").with("membership", "true").with("simple", "true").with("order_by", "last_activity_at")
	// GitLab takes anything shorter for a whole name.
	if len(search) >= 3 {
		projects = projects.with("search", search).with("search_namespaces", "true")
	}
	return findRepositories(ctx, projects, func(page []gitLabProject) []Repository { return convert(page, g.project) }, search, limit)
}

func (g *gitLab) Repository(ctx context.Context, repository string) (Repository, error) {
	var p gitLabProject
	if err := g.in(repository).get(ctx, &p); err != nil {
		return Repository{}, err
	}
	return g.project(p), nil
}

func (g *gitLab) EnsureHook(ctx context.Context, repository, url, secret string) error {
	return g.ensureHook(ctx, repository, url, http.MethodPut, struct {
		URL          string `json:"url"`
		Token        string `json:"token"`
		BranchFilter string `json:"push_events_branch_filter"`
		Pushes       bool   `json:"push_events"`
		Tags         bool   `json:"tag_push_events"`
		Requests     bool   `json:"merge_requests_events"`
		Notes        bool   `json:"note_events"`
	}{URL: url, Token: secret, Pushes: true, Tags: true, Requests: true, Notes: true})
}

type gitLabRequest struct {
	IID             int        `json:"iid"`
	Title           string     `json:"title"`
	WebURL          string     `json:"web_url"`
	Author          gitLabUser `json:"author"`
	State           string     `json:"state"`
	Draft           bool       `json:"draft"`
	SHA             string     `json:"sha"`
	SourceBranch    string     `json:"source_branch"`
	TargetBranch    string     `json:"target_branch"`
	SourceProjectID int64      `json:"source_project_id"`
	TargetProjectID int64      `json:"target_project_id"`
	MergeCommitSHA  string     `json:"merge_commit_sha"`
	SquashCommitSHA string     `json:"squash_commit_sha"`
	UpdatedAt       string     `json:"updated_at"`
	Notes           int        `json:"user_notes_count"`

	MergeStatus  string         `json:"detailed_merge_status"`
	HasConflicts bool           `json:"has_conflicts"`
	HeadPipeline gitLabPipeline `json:"head_pipeline"`
}

type gitLabPipeline struct {
	ID        int64  `json:"id"`
	ProjectID int64  `json:"project_id"`
	Ref       string `json:"ref"`
	SHA       string `json:"sha"`
}

func (m gitLabRequest) request() Request {
	r := Request{
		Number: m.IID, Title: m.Title, URL: link(m.WebURL), Author: User(m.Author), State: Closed,
		Head: m.SHA, HeadRef: fmt.Sprintf("refs/merge-requests/%d/head", m.IID), HeadBranch: m.SourceBranch, BaseBranch: m.TargetBranch,
		Fork: m.SourceProjectID != m.TargetProjectID,
		// Notes move the time at most once a minute.
		Activity: fmt.Sprintf("%s/%d", m.UpdatedAt, m.Notes),
	}
	switch m.State {
	case "opened", "locked": // it is locked during an attempt to merge it
		r.State = Open
	case "merged":
		// A fast-forward makes no commit of its own.
		r.State, r.MergeCommit = Merged, cmp.Or(m.MergeCommitSHA, m.SquashCommitSHA, m.SHA)
	}
	return r
}

func (g *gitLab) mergeRequest(repository string, number int) endpoint {
	return g.in(repository).at("/merge_requests/%d", number)
}

func (g *gitLab) OpenRequests(ctx context.Context, repository string) ([]Request, error) {
	open := g.in(repository).at("/merge_requests").with("state", "opened").with("sort", "asc")
	// GitLab caches an entry for hours unless its time moves, which would hide a
	// second note within a minute. Asking for the details of labels avoids that cache.
	all, err := list[gitLabRequest](ctx, open.with("with_labels_details", "true"))
	if err != nil {
		return nil, err
	}
	// A request has no head until GitLab has prepared it, or if its branch does not exist.
	all = slices.DeleteFunc(all, func(m gitLabRequest) bool { return m.SHA == "" })
	return byNumber(convert(all, gitLabRequest.request)), nil
}

func (g *gitLab) Request(ctx context.Context, repository string, number int) (Request, error) {
	var m gitLabRequest
	if err := g.mergeRequest(repository, number).get(ctx, &m); err != nil {
		return Request{}, err
	}
	return m.request(), nil
}

func (g *gitLab) CanWrite(ctx context.Context, repository string, user User) (bool, error) {
	const developer = 30
	var member struct {
		AccessLevel int    `json:"access_level"`
		State       string `json:"state"`
	}
	// "all" takes in those who are members through a group.
	err := g.in(repository).at("/members/all/%d", user.ID).get(ctx, &member)
	if errors.Is(err, ErrNotFound) {
		return false, g.in(repository).get(ctx, nil)
	}
	return member.AccessLevel >= developer && member.State == "active", err
}

func (g *gitLab) Comments(ctx context.Context, repository string, number int, after int64) ([]Comment, error) {
	type note struct {
		ID        int64      `json:"id"`
		Author    gitLabUser `json:"author"`
		Body      string     `json:"body"`
		CreatedAt time.Time  `json:"created_at"`
		System    bool       `json:"system"`
	}
	notes, err := list[note](ctx, g.mergeRequest(repository, number).at("/notes").with("sort", "asc"))
	if err != nil {
		return nil, err
	}
	notes = slices.DeleteFunc(notes, func(n note) bool { return n.System })
	return commentsAfter(convert(notes, func(n note) Comment {
		return Comment{ID: n.ID, Author: User(n.Author), Body: n.Body, CreatedAt: n.CreatedAt}
	}), after), nil
}

// quickAction matches a line, such as /merge, that GitLab would carry out in the writer's name.
var quickAction = regexp.MustCompile(`(?m)^/\w+(\s|$)`)

func (g *gitLab) PutComment(ctx context.Context, repository string, number int, commentID int64, body string) (int64, error) {
	// GitLab drops carriage returns before it looks for them.
	body = quickAction.ReplaceAllString(strings.ReplaceAll(body, "\r", ""), " $0")
	notes := g.mergeRequest(repository, number).at("/notes")
	return putComment(ctx, notes, notes.at("/%d", commentID), http.MethodPut, commentID, body)
}

// MaxComment leaves room, within GitLab's million, for disarming quick actions.
func (*gitLab) MaxComment() int { return 512 << 10 }
