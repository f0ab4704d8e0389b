//go:build linux

package guardrails_test

import (
	"net/http"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

const noLargeServers = `package servers

deny[message] {
	change := input.plan.resource_changes[_]
	change.change.after.input.size == "large"
	message := sprintf("%s in %s is large, and has the key %s", [change.address, input.run.workspace.name, change.change.after.input.key])
}`

func server(size string) lab.Files {
	return lab.Config(`
		variable "key" { default = "none" }
		resource "terraform_data" "server" { input = { size = "` + size + `", key = var.key } }`)
}

// enforce makes a set of one policy, whose query is data.servers.deny, for the whole organization.
func enforce(t *testing.T, org *lab.Org, level tfe.EnforcementLevel, overridable bool, rego string) {
	t.Helper()
	api, name := org.Server.TFE(), string(level)
	policy, err := api.Policies.Create(t.Context(), org.Name, tfe.PolicyCreateOptions{Name: &name, Kind: tfe.OPA, Query: new("data.servers.deny"), EnforcementLevel: &level})
	lab.Check(t, err)
	lab.Check(t, api.Policies.Upload(t.Context(), policy.ID, []byte(rego)))
	_, err = api.PolicySets.Create(t.Context(), org.Name, tfe.PolicySetCreateOptions{
		Name: new("sizes-" + name), Kind: tfe.OPA, Global: new(true), Overridable: &overridable, Policies: []*tfe.Policy{policy},
	})
	lab.Check(t, err)
}

func TestAMandatoryPolicyStopsAnApplyUntilItIsOverridden(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Engines(), func(t *testing.T, engine lab.Engine) {
		org := lab.SharedServer(t).NewOrg()
		enforce(t, org, tfe.EnforcementMandatory, true, noLargeServers)
		cli, ws := org.Init(lab.Client{Engine: engine, Backend: lab.Cloud}, "app", server("large"))
		ws.AddVar(lab.Var{Key: "key", Value: "hunter2-hunter2", Sensitive: true})

		apply := cli.Start("apply", "-auto-approve").Await("Do you want to override the failed polic")
		apply.Output().Has("Overall Result: FAILED", "Policy name: mandatory", "terraform_data.server in app is large").Lacks("hunter2")
		run := ws.LastRun().Await(tfe.RunPostPlanAwaitingDecision)
		run.Action("apply").Refused(http.StatusConflict).Has("stopped by a mandatory policy")
		apply.Answer("override").Wait().Exits(1).Has("to say why the policy is overridden", "headland runs override "+run.ID)
		lab.Equal(t, "the states before the override", len(ws.StateHistory()), 0)

		org.Server.Headland(nil).OK("runs", "override", run.ID, "--reason", "Agreed for the sale")
		run.Await(tfe.RunApplied)
		org.Server.Request(http.MethodGet, org.Path("audit-events"), nil).OK().Text().Has("run.override", "Agreed for the sale")
		stages, err := org.Server.TFE().TaskStages.List(t.Context(), run.ID, nil)
		lab.Check(t, err)
		evaluations, err := org.Server.TFE().PolicyEvaluations.List(t.Context(), stages.Items[0].ID, nil)
		lab.Check(t, err)
		lab.Equal(t, "the evaluation", evaluations.Items[0].Status, tfe.PolicyEvaluationOverridden)
		lab.Equal(t, "its count", *evaluations.Items[0].ResultCount, tfe.PolicyResultCount{MandatoryFailed: 1})
	})
}

func TestTheRemoteBackendFailsOnAPlanThatAwaitsAnOverride(t *testing.T) {
	t.Parallel()
	org := lab.SharedServer(t).NewOrg()
	enforce(t, org, tfe.EnforcementMandatory, true, noLargeServers)
	cli, ws := org.Init(lab.Client{Engine: lab.Tofu, Backend: lab.Remote}, "app", server("large"))
	cli.Fails("apply", "-auto-approve").Has("is large", "headland runs override")
	ws.LastRun().Await(tfe.RunPostPlanAwaitingDecision)
}

func TestEveryClientIsToldWhatPoliciesSay(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Clients(), func(t *testing.T, client lab.Client) {
		org := lab.SharedServer(t).NewOrg()
		enforce(t, org, tfe.EnforcementMandatory, false, noLargeServers)
		enforce(t, org, tfe.EnforcementAdvisory, false, "package servers\n\ndeny contains \"Think twice\" if true")
		cli, ws := org.Init(client, "app", server("small"))
		cli.OK("apply", "-auto-approve").Has("sizes-mandatory/mandatory (mandatory): passed", "(advisory): failed", "Think twice", "Apply complete!")

		cli.Write(server("large"))
		cli.Fails("apply", "-auto-approve").Has("is large", "cannot be overridden")
		ws.LastRun().Await(tfe.RunErrored).Action("override").Refused(http.StatusConflict)
		cli.Fails("plan").Has("is large")
		lab.Equal(t, "the states", len(ws.StateHistory()), 1)
	})
}

func TestAPolicyThatCannotBeEvaluatedBlocks(t *testing.T) {
	t.Parallel()
	org := lab.SharedServer(t).NewOrg()
	enforce(t, org, tfe.EnforcementAdvisory, true, "package servers\n\ndeny = [] { input.run.refresh }\ndeny = [1] { input.run.refresh }")
	ws := org.NewWorkspace("app", nil)
	cli := org.Server.Headland(server("small"))
	cli.Fails("run", "--auto-approve", "--workspace", ws.Slug()).Has("(advisory): errored", "Next: `headland runs override", " --reason TEXT` or ")
	run := ws.LastRun().Await(tfe.RunPostPlanAwaitingDecision)
	org.Server.Request(http.MethodGet, "runs/"+run.ID+"/policy-input", nil).OK().Text().Has(`"name":"app"`, `"speculative":false`, `"resource_changes"`)
	run.Action("discard").OK()
	ws.StartPlan(lab.Config("# nothing")).Await(tfe.RunPlannedAndFinished).Plan.Log().Lacks("Policies:")
}
