package workspace

import (
	"context"
	"regexp"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

const maxTags = 100

// Tag labels a workspace. HCP Terraform's plain tags are those with no value,
// and its tag bindings are all of them.
type Tag struct {
	// ID is the same for a key throughout an organization. In a request it can
	// stand for the key.
	ID    string `db:"id"`
	Key   string `db:"key"`
	Value string `db:"value"`
}

// SetChange is how a request changes a set.
type SetChange string

// The changes to a set.
const (
	Add     SetChange = "add"
	Remove  SetChange = "remove"
	Replace SetChange = "replace"
)

// ChangeTags changes a workspace's tags and returns them all.
func (s *Service) ChangeTags(ctx context.Context, caller *access.Caller, workspaceID string, change SetChange, tags []Tag) ([]Tag, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) ([]Tag, error) {
		w, err := Edit(ctx, tx, caller, workspaceID, access.ManageWorkspace)
		if err != nil {
			return nil, err
		}
		if err := w.editTags(ctx, tx, change, tags); err != nil {
			return nil, err
		}
		return w.Tags, w.Record(ctx, tx, caller, "workspace.tags."+string(change), w.ID, "")
	})
}

var tagKeyPattern = regexp.MustCompile(`^[\pL\pN][\pL\pN .=+@:_/-]*$`)

func (w *Workspace) editTags(ctx context.Context, tx *db.Tx, change SetChange, tags []Tag) error {
	tooMany := errs.Field("tags", "are limited to %d on one workspace", maxTags)
	if len(tags) > maxTags {
		return tooMany
	}
	if change == Replace {
		if err := tx.Exec(ctx, `DELETE FROM workspace_tags WHERE workspace_id = $1`, w.ID); err != nil {
			return err
		}
	}
	for _, tag := range tags {
		var err error
		if change == Remove {
			err = tx.Exec(ctx, `DELETE FROM workspace_tags WHERE workspace_id = $1 AND (id = $2 OR key = $3)`, w.ID, tag.ID, tag.Key)
		} else {
			err = w.addTag(ctx, tx, tag)
		}
		if err != nil {
			return err
		}
	}
	if err := loadTags(ctx, tx, w); err != nil {
		return err
	}
	if len(w.Tags) > maxTags {
		return tooMany
	}
	return nil
}

func (w *Workspace) addTag(ctx context.Context, tx *db.Tx, tag Tag) error {
	if tag.Key == "" && tag.ID != "" {
		key, err := db.Find[string](ctx, tx, `SELECT key FROM workspace_tags WHERE id = $1 LIMIT 1`, tag.ID)
		if err != nil {
			return err
		}
		if key == nil || id.Derive("tag", w.OrganizationID, *key) != tag.ID {
			return errs.Field("tags", "name %.60q, which is no tag of this organization", tag.ID)
		}
		tag.Key = *key
	}
	if len(tag.Key) > 255 || !tagKeyPattern.MatchString(tag.Key) {
		return errs.Field("tags", "must start with a letter or digit and hold up to 255 of them, spaces and .=+@:_/-, unlike %.60q", tag.Key)
	}
	if err := errs.CheckText("tags", tag.Value, 256); err != nil {
		return err
	}
	return tx.Exec(ctx, `INSERT INTO workspace_tags (workspace_id, id, key, value) VALUES ($1, $2, $3, $4)
		ON CONFLICT (workspace_id, key) DO UPDATE SET value = $4`, w.ID, id.Derive("tag", w.OrganizationID, tag.Key), tag.Key, tag.Value)
}

func loadTags(ctx context.Context, r db.Reader, workspaces ...*Workspace) error {
	type row struct {
		Tag
		WorkspaceID string `db:"workspace_id"`
	}
	byID, ids := db.Index(workspaces, func(w *Workspace) string { return w.ID })
	rows, err := db.All[row](ctx, r, `SELECT * FROM workspace_tags`, db.In(new(db.Filter), "workspace_id", ids), "key")
	for _, row := range rows {
		byID[row.WorkspaceID].Tags = append(byID[row.WorkspaceID].Tags, row.Tag)
	}
	return err
}
