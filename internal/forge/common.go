package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"
)

// common is the part of GitHub's API that Gitea has taken over.
type common struct{ *api }

type commonUser struct {
	ID    int64  `json:"id"`
	Login string `json:"login"`
}

type commonRepository struct {
	ID            int64  `json:"id"`
	FullName      string `json:"full_name"`
	DefaultBranch string `json:"default_branch"`
	HTMLURL       string `json:"html_url"`
}

func (c common) repositories(page []commonRepository) []Repository {
	return convert(page, func(r commonRepository) Repository { return c.repository(r.FullName, r.DefaultBranch, r.HTMLURL) })
}

func (c common) Repository(ctx context.Context, repository string) (Repository, error) {
	var r commonRepository
	if err := c.in(repository).get(ctx, &r); err != nil {
		return Repository{}, err
	}
	return c.repository(r.FullName, r.DefaultBranch, r.HTMLURL), nil
}

type commonHook struct {
	// Type is Gitea's alone.
	Type   string           `json:"type,omitempty"`
	Active bool             `json:"active"`
	Events []string         `json:"events"`
	Config commonHookConfig `json:"config"`
}

type commonHookConfig struct {
	URL         string `json:"url"`
	ContentType string `json:"content_type"`
	Secret      string `json:"secret"`
}

type commonPull struct {
	Number         int        `json:"number"`
	Title          string     `json:"title"`
	HTMLURL        string     `json:"html_url"`
	User           commonUser `json:"user"`
	State          string     `json:"state"`
	Draft          bool       `json:"draft"`
	Head           commonEnd  `json:"head"`
	Base           commonEnd  `json:"base"`
	UpdatedAt      string     `json:"updated_at"`
	MergedAt       string     `json:"merged_at"`
	MergeCommitSHA string     `json:"merge_commit_sha"`
}

type commonEnd struct {
	Label string `json:"label"`
	Ref   string `json:"ref"`
	SHA   string `json:"sha"`
	// Repo is zero if the repository is gone.
	Repo commonRepository `json:"repo"`
}

// request takes a number that changes with each comment, since UpdatedAt is in whole seconds.
func (p commonPull) request(commentMark int64) Request {
	r := Request{
		Number: p.Number, Title: p.Title, URL: link(p.HTMLURL), Author: User(p.User), State: Closed,
		Head: p.Head.SHA, HeadRef: fmt.Sprintf("refs/pull/%d/head", p.Number), HeadBranch: p.Head.Ref, BaseBranch: p.Base.Ref,
		Fork:     p.Head.Repo.ID == 0 || p.Head.Repo.ID != p.Base.Repo.ID,
		Activity: fmt.Sprintf("%s/%d", p.UpdatedAt, commentMark),
	}
	switch {
	case p.State == "open":
		r.State = Open
	case p.MergedAt != "":
		// Before the merge, GitHub has a trial one in this field.
		r.State, r.MergeCommit = Merged, p.MergeCommitSHA
	}
	return r
}

func (c common) CanWrite(ctx context.Context, repository string, user User) (bool, error) {
	var access struct {
		Permission string     `json:"permission"`
		User       commonUser `json:"user"`
	}
	err := c.in(repository).at("/collaborators/%s/permission", user.Login).get(ctx, &access)
	if errors.Is(err, ErrNotFound) {
		// It is a plain no if the user is what is missing.
		return false, c.in(repository).get(ctx, nil)
	}
	// A login that was given up may be someone else's by now.
	same := user.ID == 0 || user.ID == access.User.ID
	return same && slices.Contains([]string{"write", "admin", "owner"}, access.Permission), err
}

type commonComment struct {
	ID        int64      `json:"id"`
	User      commonUser `json:"user"`
	Body      string     `json:"body"`
	CreatedAt time.Time  `json:"created_at"`
}

func (c commonComment) comment() Comment {
	return Comment{ID: c.ID, Author: User(c.User), Body: c.Body, CreatedAt: c.CreatedAt}
}

func (c common) thread(repository string, number int) endpoint {
	return c.in(repository).at("/issues/%d/comments", number)
}

func (c common) PutComment(ctx context.Context, repository string, number int, commentID int64, body string) (int64, error) {
	return putComment(ctx, c.thread(repository, number), c.in(repository).at("/issues/comments/%d", commentID), http.MethodPatch, commentID, body)
}

func (c common) setStatus(ctx context.Context, repository, commit string, status Status) error {
	return c.in(repository).at("/statuses/%s", commit).send(ctx, http.MethodPost, struct {
		State       Outcome `json:"state"`
		Context     string  `json:"context"`
		Description string  `json:"description"`
		TargetURL   string  `json:"target_url,omitempty"`
	}{status.Outcome, status.Context, status.Description, status.URL}, nil)
}
