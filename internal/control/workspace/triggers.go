package workspace

import (
	"context"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

const maxSources = 20

// Trigger starts a run in a workspace after each apply in its source.
type Trigger struct {
	ID          string  `db:"id"`
	WorkspaceID string  `db:"workspace_id"`
	SourceID    string  `db:"source_id"`
	CreatedAt   db.Time `db:"created_at"`

	Workspace string `db:"workspace"`
	Source    string `db:"source"`
}

var triggers = db.NewTable[Trigger]("run_triggers", `id workspace_id source_id created_at`)

const selectTriggers = `SELECT t.*, w.name AS workspace, s.name AS source FROM run_triggers t
	JOIN workspaces w ON w.id = t.workspace_id JOIN workspaces s ON s.id = t.source_id`

// AddTrigger has applies in a source start runs in a workspace.
func (s *Service) AddTrigger(ctx context.Context, caller *access.Caller, workspaceID, sourceID string) (*Trigger, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Trigger, error) {
		w, err := Authorize(ctx, tx, caller, workspaceID, access.ManageWorkspace)
		if err != nil {
			return nil, err
		}
		source, err := Authorize(ctx, tx, caller, sourceID, access.ReadRuns)
		if errs.Is(err, errs.NotFound) || err == nil && source.OrganizationID != w.OrganizationID {
			return nil, errs.Field("sourceable", "names %.60q, which is no workspace of this organization that you can see", sourceID)
		} else if err != nil {
			return nil, err
		}
		t := &Trigger{ID: id.New("rt"), WorkspaceID: w.ID, SourceID: source.ID, CreatedAt: tx.Now, Workspace: w.Name, Source: source.Name}
		if err := t.check(ctx, tx, caller, w.OrganizationID); err != nil {
			return nil, err
		}
		if err := triggers.Insert(ctx, tx, t); err != nil {
			return nil, db.Taken(err, "sourceable", source.Name)
		}
		return t, w.Record(ctx, tx, caller, "run-trigger.create", t.ID, "from "+source.Name)
	})
}

func (t *Trigger) check(ctx context.Context, tx *db.Tx, caller *access.Caller, organizationID string) error {
	// Two triggers that are added at once could make a cycle between them.
	if err := tx.Lock(ctx, "organizations", organizationID); err != nil {
		return err
	}
	all, err := db.Select[Trigger](ctx, tx, selectTriggers+` WHERE w.organization_id = $1 ORDER BY w.name`, organizationID)
	if err != nil {
		return err
	}
	next, sources := map[string][]string{}, 0
	for _, other := range all {
		if next[other.Source] = append(next[other.Source], other.Workspace); other.WorkspaceID == t.WorkspaceID {
			sources++
		}
	}
	if sources >= maxSources {
		return errs.Field("sourceable", "is past the limit of %d sources for one workspace", maxSources)
	}
	back := route(next, t.Workspace, t.Source)
	if back == nil {
		return nil
	}
	seen, err := db.All[string](ctx, tx, `SELECT w.name FROM workspaces w`, db.In(Visible(caller, organizationID), "w.name", back), "w.name")
	for i, name := range back {
		if !slices.Contains(seen, name) {
			back[i] = "(hidden)"
		}
	}
	return errs.First(err, errs.Field("sourceable", "would make a cycle: %s -> %s", t.Source, strings.Join(back, " -> ")))
}

// route returns a way between two workspaces, ends included, or nil. It uses up next.
func route(next map[string][]string, from, to string) []string {
	if from == to {
		return []string{to}
	}
	onward := next[from]
	delete(next, from)
	for _, step := range onward {
		if rest := route(next, step, to); rest != nil {
			return append([]string{from}, rest...)
		}
	}
	return nil
}

// Triggers lists those that start a workspace's runs or, if outbound, that its applies fire.
func (s *Service) Triggers(ctx context.Context, caller *access.Caller, workspaceID string, outbound bool, page db.Page) (db.List[Trigger], error) {
	w, err := Authorize(ctx, s.db, caller, workspaceID, access.ReadRuns)
	if err != nil {
		return db.List[Trigger]{}, err
	}
	filter := new(db.Filter).Where("t.workspace_id = ?", w.ID)
	if outbound {
		filter = Visible(caller, w.OrganizationID).Where("t.source_id = ?", w.ID)
	}
	return db.Paged[Trigger](ctx, s.db, selectTriggers, filter, "t.created_at", page)
}

// Trigger returns a trigger.
func (s *Service) Trigger(ctx context.Context, caller *access.Caller, triggerID string) (*Trigger, error) {
	t, _, err := authorizeTrigger(ctx, s.db, caller, triggerID, access.ReadRuns)
	return t, err
}

// RemoveTrigger deletes a trigger.
func (s *Service) RemoveTrigger(ctx context.Context, caller *access.Caller, triggerID string) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		t, w, err := authorizeTrigger(ctx, tx, caller, triggerID, access.ManageWorkspace)
		if err != nil {
			return err
		}
		return errs.First(tx.Exec(ctx, `DELETE FROM run_triggers WHERE id = $1`, t.ID), w.Record(ctx, tx, caller, "run-trigger.delete", t.ID, "from "+t.Source))
	})
}

func authorizeTrigger(ctx context.Context, r db.Reader, caller *access.Caller, triggerID string, p access.Permission) (*Trigger, *Workspace, error) {
	t, err := db.Need[Trigger](ctx, r, "run trigger", selectTriggers+` WHERE t.id = $1`, triggerID)
	if err != nil {
		return nil, nil, err
	}
	w, err := AuthorizeFor(ctx, r, caller, t.WorkspaceID, p, "run trigger", triggerID)
	return t, w, err
}

// Dependents lists the workspaces in which an apply of this one starts a run.
func (w *Workspace) Dependents(ctx context.Context, r db.Reader) ([]string, error) {
	return db.Select[string](ctx, r, `SELECT workspace_id FROM run_triggers WHERE source_id = $1 ORDER BY workspace_id`, w.ID)
}
