// Package forge is what Headland asks of GitHub, GitLab and Gitea, in one set of
// words. Commits and files come from Git itself, never from here.
package forge

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Forge is one account at one forge. A repository is named by its path, such as
// "acme/infra" or "acme/platform/infra".
//
// An error holds no credential. It is ErrNotFound, ErrDenied or a *Throttled if
// the forge said so; any other may pass by itself.
type Forge interface {
	// Account proves that the credentials work.
	Account(ctx context.Context) (Account, error)
	// GitCredentials are good for cloning over HTTP for at least some minutes.
	GitCredentials(ctx context.Context) (username, password string, err error)

	// Repositories lists up to limit of those whose names contain search.
	Repositories(ctx context.Context, search string, limit int) ([]Repository, error)
	Repository(ctx context.Context, repository string) (Repository, error)

	// EnsureHook leaves the repository with exactly one active hook to url, with
	// this secret, for pushes, tags, requests and comments.
	EnsureHook(ctx context.Context, repository, url, secret string) error
	// RemoveHook removes the hooks to url, if there are any.
	RemoveHook(ctx context.Context, repository, url string) error

	// OpenRequests lists them by number. One that is missing need not be closed,
	// as the list can change between its pages: ask Request.
	OpenRequests(ctx context.Context, repository string) ([]Request, error)
	// Request returns one, open or not.
	Request(ctx context.Context, repository string, number int) (Request, error)
	// Readiness says whether a request could be merged at this head, leaving aside
	// the checks whose names start with "headland". It may wait a few seconds.
	Readiness(ctx context.Context, repository string, number int, head string) (Readiness, error)
	// CanWrite reports whether a user may push to the repository.
	CanWrite(ctx context.Context, repository string, user User) (bool, error)

	// Comments lists, oldest first, what people wrote on a request with identifiers above after.
	Comments(ctx context.Context, repository string, number int, after int64) ([]Comment, error)
	// PutComment edits a comment, or makes one if commentID is zero or is gone.
	// It returns the comment's identifier.
	PutComment(ctx context.Context, repository string, number int, commentID int64, body string) (int64, error)
	// MaxComment is the most bytes that a comment is sure to be allowed.
	MaxComment() int

	// SetStatus may be repeated. It shortens what the forge would refuse.
	SetStatus(ctx context.Context, repository, commit string, status Status) error
}

// Account is whom the credentials stand for.
type Account struct {
	// Login is the author of the comments that Headland writes.
	Login string
	// ExpiresAt is zero if the credentials do not expire, or the forge does not say.
	ExpiresAt time.Time
}

// Repository is a repository, under the name that its forge spells.
type Repository struct {
	Name, DefaultBranch string
	CloneURL, WebURL    string
}

// User is someone at a forge.
type User struct {
	ID    int64
	Login string
}

// State is where a request stands.
type State string

// The states of a request.
const (
	Open   State = "open"
	Merged State = "merged"
	Closed State = "closed"
)

// Request is a merge request, or pull request.
type Request struct {
	// Number is the one that people see.
	Number     int
	Title, URL string
	Author     User
	State      State
	// HeadRef is where the base repository has Head, such as refs/pull/7/head.
	Head, HeadRef          string
	HeadBranch, BaseBranch string
	// Fork means that the head comes from another repository, or one that is gone.
	Fork bool
	// MergeCommit is what the base branch got, if the request is Merged and the forge says.
	MergeCommit string
	// Activity changes whenever a comment is added, as far as the forge lets that be seen.
	Activity string
}

// Readiness is the forge's judgement of a request.
type Readiness struct {
	// Approved means that someone other than the author, who may write to the
	// repository, approves, and that no such person asks for changes. An approval
	// of an older commit counts for as long as the forge counts it.
	Approved  bool
	Mergeable bool
	// Why says in a few words what is lacking.
	Why string
}

// Comment is a person's comment.
type Comment struct {
	ID        int64
	Author    User
	Body      string
	CreatedAt time.Time
}

// Outcome is the state of a commit's status.
type Outcome string

// The outcomes.
const (
	Pending Outcome = "pending"
	Success Outcome = "success"
	Failure Outcome = "failure"
)

// Status is one check on a commit.
type Status struct {
	// Context names the check, and Branch is the commit's, if it has one there.
	Context, Branch  string
	Outcome          Outcome
	Description, URL string
}

// The refusals of a forge.
var (
	ErrNotFound = errors.New("it was not found, or the connection's account may not see it")
	ErrDenied   = errors.New("the connection's credentials have expired, were revoked, or do not allow it")
)

// Throttled is a forge's demand to wait.
type Throttled struct {
	Wait time.Duration
}

func (t *Throttled) Error() string {
	return fmt.Sprintf("the forge's rate limit is reached, for another %s", t.Wait.Round(time.Second))
}

// RetryAfter tells a queue how long to leave the forge alone.
func (t *Throttled) RetryAfter() time.Duration { return t.Wait }
