package cli_test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

// impatientOrg is for cancelling a plan at a gate, which only the kill can end.
func impatientOrg(t *testing.T) *lab.Org {
	t.Helper()
	return lab.StartServer(t, lab.ServerConfig{Args: []string{"--cancel-grace", "500ms"}}).NewOrg()
}

func TestCtrlCCancelsAnApplyAndKeepsWhatItMade(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Clients(), func(t *testing.T, client lab.Client) {
		org := newOrg(t)
		gate := org.Server.NewGate()
		cli, ws := org.Init(client, "app", provisioned(gate.Command()))

		apply := cli.Start("apply").Answer("yes").Await("terraform_data.first: Creation complete")
		gate.AwaitArrival()
		apply.Signal(os.Interrupt).Answer("yes").Wait().
			Has("Do you want to cancel the remote operation?", "The remote operation was successfully cancelled.")

		ws.LastRun().Await(tfe.RunCanceled)
		gate.AwaitDeparture()
		if got := ws.State().Addresses(); !slices.Contains(got, "terraform_data.first") {
			t.Errorf("the state holds %q, without the resource made before the cancel", got)
		}
		lab.Equal(t, "locked", ws.Read().Locked, false)
	})
}

func TestCtrlCLeavesACloudPlanRunning(t *testing.T) {
	t.Parallel()
	lab.Each(t, cloudClients, func(t *testing.T, client lab.Client) {
		org := newOrg(t)
		gate := org.Server.NewGate()
		cli, ws := org.Init(client, "app", heldAt(gate))

		plan := cli.Start("plan").Await("/runs/run-")
		gate.AwaitArrival()
		plan.Signal(os.Interrupt).Wait().Has("Interrupt received").Lacks("Plan: 1 to add")

		gate.Open()
		ws.LastRun().Await(tfe.RunPlannedAndFinished).Plan.Log().Has("Plan: 1 to add")
	})
}

func TestCtrlCOffersToCancelARemoteBackendPlan(t *testing.T) {
	t.Parallel()
	lab.Each(t, remoteClients, func(t *testing.T, client lab.Client) {
		org := impatientOrg(t)
		gate := org.Server.NewGate()
		cli, ws := org.Init(client, "app", heldAt(gate))

		plan := cli.Start("plan").Await("/runs/run-")
		gate.AwaitArrival()
		plan.Signal(os.Interrupt).Answer("yes").Wait().Has("The remote operation was successfully cancelled.")
		ws.LastRun().Await(tfe.RunCanceled)
	})
}

func TestCancelKillsAnEngineThatIgnoresTheInterrupt(t *testing.T) {
	t.Parallel()
	org := impatientOrg(t)
	gate := org.Server.NewGate()
	ws := org.NewWorkspace("app", nil)
	run := ws.StartApply(heldAt(gate))
	gate.AwaitArrival()

	run.Action("cancel").OK()
	run.Await(tfe.RunCanceled)
	gate.AwaitDeparture()
	lab.Equal(t, "status of the plan", run.Plan.Read().Attr("status"), "canceled")
	run.Plan.Log().Matches("interrupt|cancel")
	ws.Apply(lab.Config(pair))
}

func TestCancelEndsChildrenThatIgnoreSignals(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, org *lab.Org) {
		gate := org.Server.NewGate()
		ws := org.NewWorkspace("app", nil)
		run := ws.StartApply(provisioned("trap '' INT TERM HUP; " + gate.Command() + " & wait"))
		gate.AwaitArrival()

		run.Action("cancel").OK()
		run.Await(tfe.RunCanceled).Apply.Log().Has("terraform_data.first: Creation complete")
		gate.AwaitDeparture()
		run.Action("cancel").Refused(http.StatusConflict).Matches("cancell?ed")
	})
}

func TestLockTimeoutCancelsARunThatCannotStart(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Clients(), func(t *testing.T, client lab.Client) {
		cli, ws := newOrg(t).Init(client, "app", lab.Config(pair))
		ws.Action("lock").OK()

		// Long enough for the CLI to see the run pending and ask about the queue.
		cli.Run("apply", "-auto-approve", "-lock-timeout=3s").
			Has("Lock timeout exceeded", "The remote operation was successfully cancelled.")
		ws.LastRun().Await(tfe.RunCanceled)
		lab.Equal(t, "the user's lock is kept", ws.Read().Locked, true)
	})
}

func TestCancelingAFirstApplyKeepsAResourceThatWasStillProvisioning(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Engines(), func(t *testing.T, engine lab.Engine) {
		ws := newWorkspace(t, lab.Attrs{"engine": engine})
		gate := ws.Org.Server.NewGate()
		run := ws.StartApply(lab.Config(fmt.Sprintf(`
resource "terraform_data" "only" {
  provisioner "local-exec" { command = %q }
}`, gate.Command())))
		gate.AwaitArrival()
		run.Action("cancel").OK()
		run.Await(tfe.RunCanceled)
		manages(t, ws, "terraform_data.only")
	})
}
