package tracker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/vcs"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

// request is a merge request as it was last dealt with.
type request struct {
	ID           string      `db:"id"`
	RepositoryID string      `db:"repository_id"`
	Number       int         `db:"number"`
	Title        string      `db:"title"`
	URL          string      `db:"url"`
	State        forge.State `db:"state"`
	// Head and Base are the commits that were last planned, and MergedTree the files of their merge.
	Head       string `db:"head_commit"`
	HeadBranch string `db:"head_branch"`
	Base       string `db:"base_commit"`
	BaseBranch string `db:"base_branch"`
	MergedTree string `db:"merged_tree"`
	Fork       bool   `db:"fork"`
	// AllowedCommit is the one head of a fork that may run.
	AllowedCommit string `db:"allowed_commit"`
	// LandedIn is the rollout of the commit that merged the request.
	LandedIn string `db:"landed_in"`
	// These three are Markdown. Obstacle is why no merge was tried, Trouble why
	// the merge failed, and Notice the latest answer or news.
	Obstacle string `db:"obstacle"`
	Trouble  string `db:"trouble"`
	Notice   string `db:"notice"`

	Activity      string `db:"activity"`
	LastCommentID int64  `db:"last_comment_id"`
	// PlannedAfter is the newest comment that was there when the plans began, and so cannot have meant them.
	PlannedAfter int64 `db:"planned_after"`
	// Reports alone write these two.
	CommentID     int64  `db:"comment_id"`
	CommentDigest string `db:"comment_digest"`

	// live is what the forge says now, if it answered.
	live   *forge.Request
	stored bool
	// unread are the comments after LastCommentID, as far as this pass has read them.
	unread []forge.Comment
}

var requests = db.NewTable[request]("merge_requests", `id repository_id number title url state head_commit head_branch base_commit base_branch
	merged_tree fork allowed_commit landed_in obstacle trouble notice activity last_comment_id planned_after`)

// findRequest returns a request's row, or one that is yet to be saved.
func findRequest(ctx context.Context, r db.Reader, repositoryID string, number int) (*request, error) {
	requestID := id.Derive("mr", repositoryID, strconv.Itoa(number))
	found, err := db.Find[request](ctx, r, `SELECT * FROM merge_requests WHERE id = $1`, requestID)
	if found == nil {
		return &request{ID: requestID, RepositoryID: repositoryID, Number: number}, err
	}
	found.stored = true
	return found, nil
}

// readRequests returns the requests that are open, or were at the last sync.
// With an error, they are the latter, and not all are live.
func (s *Service) readRequests(ctx context.Context, link *vcs.Link) ([]*request, error) {
	if link.Forge == nil {
		return nil, nil
	}
	known, err := db.Select[*request](ctx, s.DB, `SELECT * FROM merge_requests WHERE repository_id = $1 AND state = $2 ORDER BY number`, link.ID, forge.Open)
	if err != nil {
		return nil, err
	}
	byNumber := make(map[int]*request, len(known))
	for _, r := range known {
		r.stored, byNumber[r.Number] = true, r
	}
	open, err := link.Forge.OpenRequests(ctx, link.Identifier)
	if err != nil {
		return known, fmt.Errorf("listing the open requests: %w", err)
	}
	for _, live := range open {
		r := byNumber[live.Number]
		if r == nil {
			if r, err = findRequest(ctx, s.DB, link.ID, live.Number); err != nil {
				return known, err
			}
			known, byNumber[live.Number] = append(known, r), r
		}
		r.live = &live
	}
	for _, r := range known {
		if r.live != nil {
			continue
		}
		live, err := link.Forge.Request(ctx, link.Identifier, r.Number)
		if errors.Is(err, forge.ErrNotFound) {
			live = forge.Request{Number: r.Number, State: forge.Closed}
		} else if err != nil {
			return known, fmt.Errorf("reading request %d: %w", r.Number, err)
		}
		r.live = &live
	}
	return known, nil
}

// save writes a request, and has its forge told.
func (s *Service) save(ctx context.Context, tx *db.Tx, r *request) error {
	write := requests.Update
	if !r.stored {
		write, r.stored = requests.Insert, true
	}
	return errs.First(write(ctx, tx, r), s.owe(ctx, tx, r.RepositoryID, r.ID))
}

// baseOf is a rollout's Base. It has the branch, whose rules a request's approval depends on.
func baseOf(branch, commit string) string { return branch + " " + commit }

func (r *request) holds(w *workspace.Workspace) bool { return string(w.HeldByRequest) == r.ID }

func (r *request) awaitsPermission() bool { return r.Fork && r.AllowedCommit != r.Head }

// name is how a workspace refers to the request that holds it.
func (r *request) name() string { return fmt.Sprintf("merge request %d (%s)", r.Number, r.URL) }

func (r *request) credit(ingress *configuration.Ingress) {
	ingress.RequestNumber, ingress.RequestURL, ingress.RequestTitle = r.Number, r.URL, r.Title
}

// concerns reports whether a request is any of Headland's business.
func (p *pass) concerns(r *request) bool { return r.stored || len(p.planners(r.live.BaseBranch)) > 0 }

// planners returns the workspaces that plan the requests to a branch.
func (p *pass) planners(branch string) []*workspace.Workspace {
	return slices.DeleteFunc(slices.Clone(p.followers), func(w *workspace.Workspace) bool {
		return p.branchOf(w) != branch || !w.SpeculativeEnabled || w.Mode == workspace.Local
	})
}
