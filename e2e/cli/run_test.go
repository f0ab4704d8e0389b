package cli_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestRunsOfAWorkspaceTakeTurns(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, org *lab.Org) {
		ws := org.NewWorkspace("app", nil)
		first := ws.StartPlan(lab.Config(pair)).Await(tfe.RunPlanned)
		second := ws.StartApply(lab.Config(pair + `resource "terraform_data" "c" {}`))

		// A speculative plan overtakes both, and by then the second would have started.
		speculative := ws.CreateRun(tfe.RunCreateOptions{PlanOnly: new(true)}).Await(tfe.RunPlannedAndFinished)
		speculative.Plan.Log().Has("Plan: 3 to add")
		speculative.Action("apply").Refused(http.StatusConflict)
		lab.Equal(t, "status of the second run", second.Read().Status, tfe.RunPending)
		second.Reason().Has(first.ID)
		lab.Equal(t, "current run", ws.Read().CurrentRun.ID, first.ID)

		first.Action("apply").OK()
		second.Await(tfe.RunApplied).Plan.Log().Has("Plan: 1 to add")
		manages(t, ws, "terraform_data.a", "terraform_data.b", "terraform_data.c")
	})
}

func TestRunWaitsForAUsersLock(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, nil)
	ws.Action("lock").OK()
	run := ws.StartApply(lab.Config(pair))
	ws.CreateRun(tfe.RunCreateOptions{PlanOnly: new(true)}).Await(tfe.RunPlannedAndFinished)
	lab.Equal(t, "status", run.Read().Status, tfe.RunPending)
	run.Reason().Has("lock")

	ws.Action("unlock").OK()
	run.Await(tfe.RunApplied).Apply.Log().Has("Resources: 2 added")
}

func TestPlanIsDiscardedWhenItsStateMovesOn(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, org *lab.Org) {
		ws := org.NewWorkspace("app", nil)
		run := ws.StartPlan(lab.Config(pair)).Await(tfe.RunPlanned)
		ws.Action("force-unlock").OK()
		// Serial 0, because "no state" must not be taken for it.
		ws.PushState(lab.NewState("ours", 0, "pushed meanwhile"))

		run.Await(tfe.RunDiscarded).Reason().Has("state")
		run.Action("apply").Refused(http.StatusConflict).Has("discarded")
		outputs(t, ws, "note", "pushed meanwhile")
	})
}

func TestGoTFEFollowsARunFromUploadToOutputs(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, org *lab.Org) {
		ctx, api := t.Context(), org.API
		ws := org.NewWorkspace("app", nil)
		dir := lab.TempDir(t)
		lab.Config(pair).Write(t, dir)

		// Unless told otherwise, an upload queues a run.
		version, err := api.ConfigurationVersions.Create(ctx, ws.ID, tfe.ConfigurationVersionCreateOptions{})
		lab.Check(t, err)
		lab.Check(t, api.ConfigurationVersions.Upload(ctx, version.UploadURL, dir))
		run := ws.LastRun().Await(tfe.RunPlanned)

		planned := run.Read()
		lab.Equal(t, "has changes", planned.HasChanges, true)
		lab.Equal(t, "actions", *planned.Actions, tfe.RunActions{IsConfirmable: true, IsDiscardable: true})
		plan, err := api.Plans.Read(ctx, planned.Plan.ID)
		lab.Check(t, err)
		lab.Equal(t, "planned additions", plan.ResourceAdditions, 2)
		run.Plan.Get("json-output").Text().Has(`"format_version"`, `"terraform_data.a"`)

		lab.Check(t, api.Runs.Apply(ctx, run.ID, tfe.RunApplyOptions{Comment: new("looks right")}))
		run.Await(tfe.RunApplied)
		lab.Equal(t, "actions", *run.Read().Actions, tfe.RunActions{})
		apply, err := api.Applies.Read(ctx, planned.Apply.ID)
		lab.Check(t, err)
		lab.Equal(t, "applied additions", apply.ResourceAdditions, 2)

		state, err := api.StateVersions.ReadCurrentWithOptions(ctx, ws.ID, &tfe.StateVersionCurrentOptions{
			Include: []tfe.StateVersionIncludeOpt{tfe.SVoutputs},
		})
		lab.Check(t, err)
		if state.Run == nil || len(state.Outputs) != 1 {
			t.Fatalf("the state version has run %v and outputs %v, want one of each", state.Run, state.Outputs)
		}
		lab.Equal(t, "run of the state version", state.Run.ID, run.ID)
		lab.Equal(t, "output", state.Outputs[0].Value, "hello")
	})
}

func TestWorkspaceAutoApplyNeedsNoConfirmation(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, lab.Attrs{"auto-apply": true})
	ws.Upload(lab.Config(pair))
	ws.CreateRun(tfe.RunCreateOptions{}).Await(tfe.RunApplied).Apply.Log().Has("Resources: 2 added")
}

func TestLogIsReadWhileItIsWrittenAndNeverChanges(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, org *lab.Org) {
		gate := org.Server.NewGate()
		run := org.NewWorkspace("app", nil).StartApply(provisioned("echo step $((1 + 1)); " + gate.Command()))
		gate.AwaitArrival()
		early := run.Apply.AwaitLog("step 2").Lacks("Apply complete!")

		gate.Open()
		whole := run.Apply.Log().Has("Apply complete!")
		// The CLIs read the run as soon as the log ends, and do not wait.
		lab.Equal(t, "status when the log ends", run.Read().Status, tfe.RunApplied)
		if !strings.HasPrefix(whole.String(), early.String()) {
			t.Errorf("the log began as:\n%s\nand ended as:\n%s", early, whole)
		}
	})
}

func TestRunEnvironmentIsBuiltFromNothing(t *testing.T) {
	t.Parallel()
	const secret = "marker-in-the-servers-environment"
	server := lab.StartServer(t, lab.ServerConfig{Env: []string{"CLOUD_SECRET=" + secret}})
	ws := server.NewOrg().NewWorkspace("app", nil)
	dir := server.ExchangeDir()
	files := provisioned("env > '" + dir + "/env'")
	files["run.tf"] = "variable \"TFC_RUN_ID\" {}\noutput \"run\" { value = var.TFC_RUN_ID }\n"
	run := ws.Apply(files)

	lab.NewText(t, "the run's environment", lab.ReadFile(t, dir, "env")).
		Has("TFC_RUN_ID="+run.ID, "TFC_WORKSPACE_NAME=app", "TFC_WORKSPACE_SLUG="+ws.Slug(), "TF_IN_AUTOMATION=").
		Lacks(secret, server.Token, "HEADLAND_ADMIN_TOKEN")
	outputs(t, ws, "run", run.ID)
}

func TestTFLogAddsToTheLogAndLeavesResultsIntact(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Engines(), func(t *testing.T, engine lab.Engine) {
		ws := newWorkspace(t, lab.Attrs{"engine": engine})
		ws.AddVar(lab.Var{Key: "TF_LOG", Value: "debug", Env: true})
		run := ws.Apply(lab.Config(pair))

		run.Plan.Log().Has("[DEBUG]", "Plan: 2 to add")
		run.Apply.Log().Has("[DEBUG]", "Apply complete! Resources: 2 added")
		var plan struct {
			Changes []any `json:"resource_changes"`
		}
		run.Plan.Get("json-output").Decode(&plan)
		lab.Equal(t, "changes in the plan's JSON", len(plan.Changes), 2)
		outputs(t, ws, "greeting", "hello")
	})
}

func TestProvidersComeFromTheAgentsProviderInstallation(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Engines(), func(t *testing.T, engine lab.Engine) {
		ws := newWorkspace(t, lab.Attrs{"engine": engine})
		ws.Apply(lab.Config(`resource "random_pet" "name" {}`)).Apply.Log().Has("random_pet.name: Creation complete")

		// The lab's configuration names mirrors and no registry, and its server is offline.
		ws.StartApply(lab.Config(`resource "unmirrored_thing" "x" {}`)).Await(tfe.RunErrored).Plan.Log().
			Has("hashicorp/unmirrored", "headland mirror bundle")
	})
}

func TestMissingEngineErrorsTheRunAndSaysHowToBringItIn(t *testing.T) {
	t.Parallel()
	onlyTofu := "PATH=" + strings.TrimSuffix(lab.Tofu.Path(t), "/tofu")
	org := lab.StartServer(t, lab.ServerConfig{Env: []string{onlyTofu}}).NewOrg()

	for name, c := range map[string]struct {
		attrs lab.Attrs
		says  string
	}{
		"engine":  {lab.Attrs{"engine": lab.Terraform}, "terraform"},
		"version": {lab.Attrs{"engine": lab.Tofu, "terraform-version": "1.99.3"}, "1.99.3"},
	} {
		ws := org.NewWorkspace(name, c.attrs)
		run := ws.StartApply(lab.Config(pair)).Await(tfe.RunErrored)
		run.Reason().Has(c.says, "headland mirror import")
		run.Plan.Log().Has(c.says, "headland mirror import")
		lab.Equal(t, "locked", ws.Read().Locked, false)
	}
}

func TestRunUsesTheWorkspacesEngine(t *testing.T) {
	t.Parallel()
	says := map[lab.Engine]string{lab.Tofu: "OpenTofu will perform", lab.Terraform: "Terraform will perform"}
	lab.Each(t, lab.Engines(), func(t *testing.T, engine lab.Engine) {
		ws := newWorkspace(t, lab.Attrs{"engine": engine, "terraform-version": "~> 1.6"})
		ws.StartPlan(lab.Config(pair)).Await(tfe.RunPlanned).Plan.Log().Has(says[engine])
	})
}
