package workspace

import (
	"context"
	"slices"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/platform/db"
)

// Workspaces are tagged as projects are.
type (
	// Tag labels a workspace.
	Tag = org.Tag
	// SetChange is how a request changes a set.
	SetChange = org.SetChange
)

// The changes to a set.
const (
	Add     = org.Add
	Remove  = org.Remove
	Replace = org.Replace
)

// ChangeTags changes a workspace's own tags and returns them all.
func (s *Service) ChangeTags(ctx context.Context, caller *access.Caller, workspaceID string, change SetChange, tags []Tag) ([]Tag, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) ([]Tag, error) {
		w, err := Edit(ctx, tx, caller, workspaceID, access.ManageWorkspace)
		if err != nil {
			return nil, err
		}
		if err := loadTags(ctx, tx, w); err != nil {
			return nil, err
		}
		before := *w
		if w.Tags, err = org.WorkspaceTags.Edit(ctx, tx, w.OrganizationID, w.ID, change, tags); err != nil {
			return nil, err
		}
		return w.Tags, w.Record(ctx, tx, caller, "workspace.tags."+string(change), w.ID, audit.Changes(&before, w))
	})
}

// effectiveValue is the value that workspace w has for the key ?, given twice:
// its own, else its project's, else NULL.
const effectiveValue = `coalesce((SELECT value FROM workspace_tags WHERE workspace_id = w.id AND key = ?),
	(SELECT value FROM project_tags WHERE project_id = w.project_id AND key = ?))`

func loadTags(ctx context.Context, r db.Reader, workspaces ...*Workspace) error {
	_, ids := db.Index(workspaces, func(w *Workspace) string { return w.ID })
	own, err := org.WorkspaceTags.Load(ctx, r, ids...)
	if err != nil {
		return err
	}
	_, projectIDs := db.Index(workspaces, func(w *Workspace) string { return w.ProjectID })
	above, err := org.ProjectTags.Load(ctx, r, projectIDs...)
	for _, w := range workspaces {
		w.setTags(own[w.ID], above[w.ProjectID])
	}
	return err
}

func (w *Workspace) setTags(own, ofProject []Tag) {
	w.Tags, w.InheritedTags = own, slices.DeleteFunc(slices.Clone(ofProject), func(tag Tag) bool {
		return slices.ContainsFunc(own, func(mine Tag) bool { return mine.Key == tag.Key })
	})
}
