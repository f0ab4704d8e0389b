package vcs_test

import (
	"fmt"
	"testing"

	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/must"
)

func TestBadLinksAreRefusedByName(t *testing.T) {
	eachWorld(t, func(w *world) {
		type repository = workspace.RepositorySettings
		ws := w.follow("app")
		for want, settings := range map[string]workspace.Settings{
			`names "acme/none", which connection`:   {Repository: &repository{Identifier: new("acme/none")}},
			"needs an identifier such as":           {Repository: &repository{Identifier: new("acme/../infra")}},
			"the repository's path beneath":         {Repository: &repository{Identifier: new(w.receiver + "/acme/infra")}},
			"needs an oauth-token-id":               {Repository: &repository{TokenID: new("ot-none")}},
			"is not a valid name for a branch":      {Repository: &repository{Branch: new("--force")}},
			"tags-regex is not valid":               {Repository: &repository{TagPattern: new("(")}},
			"cannot be combined with a branch":      {Repository: &repository{TagPattern: new("v"), Branch: new("main")}},
			"cannot be combined with trigger-":      {Repository: &repository{TagPattern: new("v")}, TriggerPatterns: &[]string{"*"}},
			"apply-before-merge is about merge req": {Repository: &repository{}, ApplyBeforeMerge: new(true)},
			"cannot be combined with auto-apply":    {AutoApply: new(true), ApplyAsReviewed: new(true)},
			`execution-mode cannot be "local"`:      {Mode: new(workspace.Local)},
		} {
			w.refused(w.update(ws, settings), want)
		}
		_, err := w.Organizations.Update(w.ctx, w.admin, "org", org.Settings{Mode: new(org.Local)})
		w.refused(err, "workspace app follows a repository")

		must.Get(w.Organizations.Create(w.ctx, w.admin, org.Settings{Name: new("other")}))
		_, err = w.Workspaces.Create(w.ctx, w.admin, "other", workspace.Settings{Name: new("app"), Repository: w.repository()})
		w.refused(err, "of one of this organization's connections")
	})
}

func TestAWorkspaceForgetsWhatItSawWhenItTurnsToOtherFiles(t *testing.T) {
	eachWorld(t, func(w *world) {
		type repository = workspace.RepositorySettings
		ws := w.follow("app")
		second := must.Get(w.VCS.Create(w.ctx, w.admin, "org", w.settings()))
		for _, step := range []struct {
			settings   workspace.Settings
			seen, held bool
		}{
			{workspace.Settings{Description: new("new"), Repository: w.repository()}, true, true},
			{workspace.Settings{Repository: &repository{Identifier: new(w.host.URL + "/" + infra + ".git")}}, true, true},
			{workspace.Settings{WorkingDirectory: new("eu")}, false, true},
			{workspace.Settings{Repository: &repository{Branch: new("next")}}, false, true},
			{workspace.Settings{Repository: &repository{TagPattern: new("^v")}}, false, true},
			{workspace.Settings{Repository: &repository{Submodules: new(true)}}, false, true},
			{workspace.Settings{Repository: &repository{TokenID: &second.TokenID}}, false, false},
		} {
			w.settle()
			w.exec(`UPDATE workspaces SET seen_commit = 'abc', held_by_request = 'mr', held_by_name = '#1'`)
			after := must.Get(w.Workspaces.Update(w.ctx, w.admin, ws.ID, step.settings))
			w.equal("seen, held and woken", fmt.Sprint(after.Seen != "", after.HeldByRequest != "", w.count(`queued_jobs WHERE kind = 'repository-sync'`)),
				fmt.Sprint(step.seen, step.held, 1))
		}
		w.settle()
		w.equal("hooks", w.hooks(), 1)
	})
}
