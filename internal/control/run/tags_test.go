package run_test

import (
	"slices"
	"testing"

	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/testpg"
)

// An update compares the tags as an edit reads them with those of the whole workspace.
func TestTagsHaveOneOrderWhateverTheCollation(t *testing.T) {
	t.Parallel()
	database := must.Get(db.OpenPostgres(t.Context(), testpg.URL(t)))
	defer database.Close()
	w := newWorld(t, database)
	must.Do(w.db.Write(w.ctx, func(tx *db.Tx) error {
		return tx.Exec(w.ctx, `ALTER TABLE workspace_tags ALTER COLUMN key TYPE text COLLATE "en-x-icu"`)
	}))
	edited := must.Get(w.Workspaces.ChangeTags(w.ctx, w.admin, w.ws, workspace.Replace, []workspace.Tag{{Key: "app"}, {Key: "Team"}}))
	if whole := must.Get(workspace.LoadWhole(w.ctx, w.db, w.ws)).Tags; !slices.Equal(edited, whole) {
		t.Errorf("an edit reads the tags as %v, and the workspace has %v", edited, whole)
	}
}
