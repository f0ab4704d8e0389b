package workspace

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/events"
)

const (
	// cursorLife is how long a reader may stay away. Changes are kept twice as long.
	cursorLife = time.Hour
	// clockSkew is how far the servers' clocks may be apart.
	clockSkew = 10 * time.Minute
	// maxChanges is the most workspaces that one answer names.
	maxChanges = 5000
)

// Changed is a workspace in which something happened: to its runs, its state or its settings.
type Changed struct {
	ID        string `db:"workspace_id"`
	Name      string `db:"name"`
	ProjectID string `db:"project_id"`
	// Place is that of its last change in the feed.
	Place db.Time `db:"place"`
}

// Changes is one answer of the feed.
type Changes struct {
	Workspaces []Changed
	// Cursor asks for what comes next.
	Cursor string
	// Reset means that any workspace may have changed.
	Reset bool
}

func feedTopic(organizationID string) events.Topic { return events.Topic("feed/" + organizationID) }

// NoteChange tells the feed of the workspace. Transactions commit in any order, so
// the change gets its place later: taking one here would make them queue.
func (w *Workspace) NoteChange(ctx context.Context, tx *db.Tx) error {
	tx.Announce(feedTopic(w.OrganizationID))
	return tx.Exec(ctx, `INSERT INTO workspace_changes (organization_id, project_id, workspace_id, name, place, created_at)
		VALUES ($1, $2, $3, $4, 0, $5)`, w.OrganizationID, w.ProjectID, w.ID, w.Name, tx.Now)
}

// Changes waits a while for workspaces that the caller may see to change after a cursor.
// With no cursor, or one that is too old, it answers at once with a reset.
func (s *Service) Changes(ctx context.Context, caller *access.Caller, organization, cursor string) (changes Changes, _ error) {
	o, err := org.Authorize(ctx, s.db, caller, organization, access.BrowseOrganization)
	if err != nil {
		return changes, err
	}
	parsed, err := strconv.ParseUint(cursor, 36, 62)
	if err != nil && cursor != "" {
		return changes, errs.New(errs.Malformed, "after must be the cursor of an earlier answer, not %.40q", cursor)
	}
	after, now := db.Time(parsed), s.db.Now()
	if after < now.Add(-cursorLife) || after > now.Add(clockSkew) {
		changes.Reset = true
		after, err = s.lineUp(ctx, o.ID)
	} else {
		err = s.db.Events.Await(ctx, feedTopic(o.ID), events.Hold, func() (bool, error) {
			found, err := s.changedAfter(ctx, o.ID, after)
			if len(found) > 0 {
				after = found[0].Place
			}
			if changes.Reset = len(found) > maxChanges; !changes.Reset {
				changes.Workspaces = slices.DeleteFunc(found, func(c Changed) bool {
					return !caller.Can(access.SeeWorkspace, access.Scope{OrganizationID: o.ID, ProjectID: c.ProjectID, WorkspaceID: c.ID})
				})
			}
			return changes.Reset || len(changes.Workspaces) > 0, err
		})
	}
	// No later change can be placed that far back, so the cursor of a quiet organization need not grow old.
	changes.Cursor = strconv.FormatInt(int64(max(after, now.Add(-clockSkew))), 36)
	return changes, err
}

// changedAfter returns the latest first.
func (s *Service) changedAfter(ctx context.Context, organizationID string, after db.Time) ([]Changed, error) {
	unplaced, err := db.Get[bool](ctx, s.db, `SELECT EXISTS (SELECT 1 FROM workspace_changes WHERE organization_id = $1 AND place = 0)`, organizationID)
	if unplaced {
		_, err = s.lineUp(ctx, organizationID)
	}
	if err != nil {
		return nil, err
	}
	return db.Select[Changed](ctx, s.db, `SELECT workspace_id, name, project_id, max(place) AS place FROM workspace_changes
		WHERE organization_id = $1 AND place > $2 GROUP BY workspace_id, name, project_id ORDER BY 4 DESC LIMIT $3`, organizationID, after, maxChanges+1)
}

// lineUp gives the changes that have committed a place behind all others, and returns it.
func (s *Service) lineUp(ctx context.Context, organizationID string) (db.Time, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (db.Time, error) {
		if err := tx.Lock(ctx, "organizations", organizationID); err != nil {
			return 0, err
		}
		last, err := db.Get[db.Time](ctx, tx, `SELECT coalesce(max(place), 0) FROM workspace_changes WHERE organization_id = $1`, organizationID)
		if err != nil {
			return 0, err
		}
		place := max(last+1, tx.Now)
		placed, err := db.Select[db.Time](ctx, tx, `UPDATE workspace_changes SET place = $2 WHERE organization_id = $1 AND place = 0 RETURNING place`, organizationID, place)
		if len(placed) == 0 {
			return last, err
		}
		return place, err
	})
}

// ForgetChanges removes the changes that no cursor can ask for.
func (s *Service) ForgetChanges(ctx context.Context) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		return tx.Exec(ctx, `DELETE FROM workspace_changes WHERE created_at < $1`, tx.Now.Add(-2*cursorLife))
	})
}
