package run_test

import (
	"strings"
	"testing"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
	"github.com/headland-iac/headland/internal/platform/errs"
)

func TestNoWayToAnApplyGetsPastItsApprovals(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		must.Get(w.Workspaces.Update(w.ctx, w.admin, w.ws, workspace.Settings{RequiredApprovals: new(2)}))
		caller := func(callerID string, level access.Level) *access.Caller {
			return &access.Caller{ID: callerID, Name: callerID, Grants: access.Grants{w.ws: access.WorkspaceLevel(level).Permissions()}}
		}
		ann, bob, team := caller("user-ann", access.Write), caller("user-bob", access.Write), caller("team-ops", access.Write)
		for name, ask := range map[string]func(runID string) error{
			"auto-apply": nil,
			"its author": func(runID string) error { return w.Runs.Confirm(w.ctx, w.admin, runID, "") },
			"a team":     func(runID string) error { return w.Runs.Confirm(w.ctx, team, runID, "") },
			"a comment": func(runID string) error {
				return w.db.Write(w.ctx, func(tx *db.Tx) error { return w.Runs.ConfirmFor(w.ctx, tx, access.System(), w.ws, runID, "") })
			},
		} {
			runID := must.Get(w.Runs.Create(w.ctx, w.admin, w.ws, run.Request{AutoApply: new(ask == nil)})).ID
			if w.succeed(w.start()); ask != nil {
				must.Do(ask(runID))
			}
			for _, unfit := range []*access.Caller{w.admin, team, caller("user-cy", access.Plan)} {
				if err := w.Runs.Approve(w.ctx, unfit, runID, ""); !errs.Is(err, errs.Forbidden) {
					t.Errorf("the approval of %s gave %v", unfit.Name, err)
				}
			}
			must.Do(w.Runs.Approve(w.ctx, ann, runID, ""))
			must.Do(w.Runs.Confirm(w.ctx, ann, runID, ""))
			if r := w.run(runID); r.Status != run.Planned || !strings.Contains(r.Reason, "1 of 2") {
				t.Fatalf("asked for by %s, with one approval, the run is %s: %s", name, r.Status, r.Reason)
			}
			must.Do(w.Runs.Approve(w.ctx, bob, runID, ""))
			w.expectStatus(t, run.ApplyQueued)
			w.succeed(w.start())
		}

		// Approvals alone apply nothing, and a confirmation counts as one.
		runID := w.planned()
		must.Do(w.Runs.Approve(w.ctx, ann, runID, ""))
		must.Do(w.Runs.Approve(w.ctx, bob, runID, ""))
		w.expectStatus(t, run.Planned)
		must.Do(w.Runs.Discard(w.ctx, w.admin, runID, ""))
		runID = w.planned()
		must.Do(w.Runs.Approve(w.ctx, ann, runID, ""))
		must.Do(w.Runs.Confirm(w.ctx, bob, runID, ""))
		w.expectStatus(t, run.ApplyQueued)
	})
}

func TestAPlanSaysWhatItWaitsForOnceFewerApprovalsAreRequired(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		must.Get(w.Workspaces.Update(w.ctx, w.admin, w.ws, workspace.Settings{RequiredApprovals: new(1)}))
		runID := w.planned()
		must.Do(w.Runs.Confirm(w.ctx, w.admin, runID, ""))
		must.Get(w.Workspaces.Update(w.ctx, w.admin, w.ws, workspace.Settings{RequiredApprovals: new(0)}))
		if r := w.run(runID); !r.Confirmable() || !strings.Contains(r.Reason, "Confirm it again") {
			t.Fatalf("the run is %s: %q", r.Status, r.Reason)
		}
		must.Do(w.Runs.Confirm(w.ctx, w.admin, runID, ""))
		w.expectStatus(t, run.ApplyQueued)
	})
}

func TestAWorkspacesRightToOverrideCountsOnlyForADelegate(t *testing.T) {
	r := &run.Run{WorkspaceID: "ws", OrganizationID: "org"}
	here := access.WorkspaceLevel(access.Custom)
	here.Workspace.PolicyOverrides = true
	for name, c := range map[string]struct {
		organization access.OrganizationRights
		workspace    access.Rights
		want         bool
	}{
		"the organization's right": {access.OrganizationRights{ManagePolicyOverrides: true}, access.Rights{}, true},
		"a delegate":               {access.OrganizationRights{DelegatePolicyOverrides: true}, here, true},
		"a delegate elsewhere":     {access.OrganizationRights{DelegatePolicyOverrides: true}, access.WorkspaceLevel(access.Admin), false},
		"the workspace's alone":    {access.OrganizationRights{ManageWorkspaces: true, ManagePolicies: true}, here, false},
	} {
		caller := &access.Caller{Grants: access.Grants{"org": c.organization.Permissions(), "ws": c.workspace.Permissions()}}
		if got := caller.Can(r.ToOverride(caller), r.Scope()); got != c.want {
			t.Errorf("with %s, overriding is allowed: %v", name, got)
		}
	}
}
