package cli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestRunsCommandsListShowAndDecide(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, nil)
	elsewhere := ws.Org.NewWorkspace("other", nil).StartPlan(lab.Config(pair)).Await(tfe.RunPlanned)
	run := ws.StartPlan(lab.Config(pair)).Await(tfe.RunPlanned)
	headland := headlandIn(ws, nil)

	headland.OK("runs", "list").Has(run.ID).Lacks(elsewhere.ID)
	headland.OK("runs", "list", ws.Org.Name, "--status=planned").Has(run.ID+" "+ws.Slug(), elsewhere.ID+" "+ws.Org.Name+"/other")
	headland.OK("runs", "list", ws.Org.Name, "-n1").Has(run.ID).Lacks(elsewhere.ID)
	headland.OK("runs", "show").Has("2 to add", "headland runs apply "+run.ID)

	headland.Fails("runs", "cancel", elsewhere.ID).Has("headland runs discard " + elsewhere.ID)
	headland.OK("runs", "discard", elsewhere.ID, "--comment", "not today").Has("discarded")
	headland.OK("runs", "show", elsewhere.ID).Has("not today")
	headland.Fails("runs", "apply", elsewhere.ID, "--yes").Has("no plan to confirm", "discarded")
	headland.Fails("runs", "watch", elsewhere.ID).Has("Plan: 2 to add", "discarded")

	watcher := headland.Start("runs", "watch").Await("The plan waits")
	headland.Fails("runs", "apply", run.ID).Has("Plan: 2 to add", "nothing was changed")
	headland.Start("runs", "apply", run.ID, "-m", "ship it").Answer("yes").Wait().Exits(0).Has("Apply complete!")
	watcher.Wait().Exits(0).Has("Plan: 2 to add", "Apply complete!")
	headland.OK("runs", "show").Has("ship it")
	lab.Equal(t, "the status", printed[object](t, headland, "runs", "watch", run.ID)["status"], "applied")
	headland.OK("runs", "list", ws.Org.Name, "--unfinished").Has("No runs")
}

func TestCtrlCLeavesAWatchedRunAloneAndCancelStopsIt(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, nil)
	gate, headland := ws.Org.Server.NewGate(), headlandIn(ws, nil)
	run := ws.StartApply(provisioned("echo step $((1 + 1)); " + gate.Command()))

	headland.Start("runs", "watch").Await("step 2").Signal(os.Interrupt).Wait().Exits(130).Has("The run goes on")
	lab.Equal(t, "the run can still be canceled", run.Read().Actions.IsCancelable, true)
	headland.Fails("runs", "cancel", run.ID, "--force").Has("nothing was changed")
	headland.OK("runs", "cancel", run.ID)
	headland.Fails("runs", "watch").Has("is canceled")

	waiting := ws.StartPlan(lab.Config(pair)).Await(tfe.RunPlanned)
	headland.OK("runs", "cancel", waiting.ID, "--force", "--yes").Has("is canceled")
}

func TestHeadlandRunTakesVariablesTargetsAndModes(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, nil)
	headland := headlandIn(ws, lab.Files{
		"main.tf":  pair + echo + "variable \"list\" { type = list(number) }\nvariable \"n\" {}\noutput \"rest\" { value = [var.list, var.n] }",
		"a.tfvars": "word = \"from the file\"\nlist = []\nn = 1\n",
	})
	run := func(args ...string) lab.Result {
		return headland.Run(append([]string{"run", "--var-file=a.tfvars", "--auto-approve"}, args...)...)
	}

	run("-target=terraform_data.a").Exits(0)
	manages(t, ws, "terraform_data.a")
	run("--refresh-only").Exits(0)
	manages(t, ws, "terraform_data.a")
	run("--var", `word=["a,b"] ${c}`, "-var", "list=[1,2]", "--replace=terraform_data.a").Exits(0).Has("2 added, 0 changed, 1 destroyed")
	outputs(t, ws, "word", `["a,b"] ${c}`)
	outputs(t, ws, "rest", []any{[]any{1.0, 2.0}, 1.0})

	run("--var=wrod=x").Exits(1).Has("wrod", "does not declare")
	run("--var=list=[1,").Exits(1).Has("list", "not valid HCL")
	run("--refresh-only", "--destroy").Exits(1).Has("together")
}

func TestStateCommandsPullCompareAndRollBack(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, nil)
	headland := headlandIn(ws, nil)
	headland.Fails("state", "pull").Has("no state yet")
	first := lab.NewState("one", 1, "first")
	ws.PushState(first)
	ws.PushState(lab.NewState("one", 2, "second"))

	headland.OK("state", "list").Matches(`2 sv-\w+ current .* admin 1 sv-\w+ - `)
	lab.Equal(t, "serial 1", headland.OK("state", "pull", "1").Stdout, string(first.Raw))
	headland.OK("state", "pull", "-o", "saved")
	headland.Fails("state", "pull", "1", "-o", "saved").Has("nothing was changed")
	lab.Equal(t, "the file", lab.ReadFile(t, headland.Dir, "saved"), string(ws.State().Raw))
	lab.Equal(t, "its mode", got(os.Stat(filepath.Join(headland.Dir, "saved"))).Mode(), 0o600)
	headland.OK("state", "diff").Has(`~ output.note = "first" -> "second"`, "From serial 1 to serial 2")
	headland.OK("state", "diff", "current", "1").Has(`"second" -> "first"`)

	headland.Fails("state", "rollback", "1").Has("nothing was changed")
	headland.Fails("state", "rollback", "7", "--yes").Has("headland state list")
	ws.Action("lock").OK()
	headland.Fails("state", "rollback", "1", "--yes").Has("is locked")
	ws.Action("unlock").OK()

	overtaken := headland.Start("state", "rollback", "1").Await("Enter a value")
	ws.PushState(lab.NewState("one", 3, "third"))
	overtaken.Answer("yes").Wait().Exits(1).Has("written meanwhile")
	lab.Equal(t, "locked after a refusal", ws.Read().Locked, false)

	firstID := printed[[]object](t, headland, "state", "list")[2]["id"].(string)
	headland.Fails("state", "pull", firstID, "-w", ws.Org.NewWorkspace("other", nil).Slug()).Has("no state version")
	headland.OK("state", "rollback", firstID, "--yes").Has("serial 4, a copy of serial 1")
	outputs(t, ws, "note", "first")
	lab.Equal(t, "locked afterwards", ws.Read().Locked, false)
}
