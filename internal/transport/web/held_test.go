package web

import (
	"strings"
	"testing"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
)

func TestAWorkspaceSaysWhichRequestHoldsIt(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		s, ctx := newSite(t, database), t.Context()
		admin := s.signIn("root", true)
		admin.do("/organizations", "name=acme")
		admin.do("/app/acme/new-workspace", "name=app")
		workspaceID := s.newest("workspaces")
		s.check(database.Write(ctx, func(tx *db.Tx) error {
			w, err := workspace.Acquire(ctx, tx, workspaceID)
			if err != nil {
				return err
			}
			return s.Runs.Hold(ctx, tx, access.System(), w, "mr-1", "merge request 27")
		}))
		for path, want := range map[string]string{"/app/acme/workspaces/app": "by merge request 27", "/app/acme/workspaces": "Held by a request"} {
			if !strings.Contains(admin.send("GET "+path, "").Body.String(), want) {
				t.Errorf("%s does not say %q", path, want)
			}
		}
	})
}
