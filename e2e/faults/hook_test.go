//go:build linux

package faults_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

// hooked returns a workspace whose agent has the hooks and variables.
func hooked(t *testing.T, hooks map[string]string, env ...string) *lab.Workspace {
	t.Helper()
	pool := newPool(t)
	pool.StartAgent(lab.AgentConfig{Hooks: hooks, Env: env})
	return pool.NewWorkspace("app", nil)
}

func TestHooksRunAroundEachPhaseInTheWorkingDirectory(t *testing.T) {
	t.Parallel()
	ws := hooked(t, map[string]string{
		"pre-plan":   `echo "before the plan of $TFC_RUN_ID:" $(ls -A | grep -E '^(main.tf|.terraform)$')`,
		"post-plan":  `echo after the plan >&2`,
		"pre-apply":  `echo before the apply`,
		"post-apply": `echo after the apply`,
	})
	ws.Patch(lab.Attrs{"working-directory": "live"}).OK()
	run := ws.Apply(lab.Files{"live/main.tf": trivial()["main.tf"]})
	run.Plan.Log().Matches("before the plan of " + run.ID + ": main.tf initializing .* 1 to add.* after the plan").Lacks("the apply")
	run.Apply.Log().Matches("before the apply .* creation complete .* after the apply").Lacks("the plan")
}

func TestHookPassesVariablesOnForOnePhase(t *testing.T) {
	t.Parallel()
	run := hooked(t, map[string]string{
		"pre-plan":  `echo TF_VAR_word=from-the-hook >>"$TFC_AGENT_ENV"; echo OF_PLAN=yes >>"$TFC_AGENT_ENV"`,
		"post-plan": `echo "post-plan sees [$OF_PLAN]"`,
		"pre-apply": `echo OF_APPLY=a=b >>"$TFC_AGENT_ENV"; echo VAULT_TOKEN=marker-of-the-hook >>"$TFC_AGENT_ENV"`,
	}).Apply(lab.Config(`
variable "word" {}
resource "terraform_data" "a" {
  input = var.word
  provisioner "local-exec" { command = "echo sees [$OF_PLAN] [$OF_APPLY] [$VAULT_TOKEN]" }
}`))
	run.Plan.Log().Has(`"from-the-hook"`, "post-plan sees [yes]")
	run.Apply.Log().Has("sees [] [a=b] [***]")
}

func TestFailingHookFailsTheRunAndKeepsWhatWasMade(t *testing.T) {
	t.Parallel()
	lab.Each(t, []string{"pre-plan", "post-plan", "pre-apply", "post-apply"}, func(t *testing.T, hook string) {
		s := newScene(t, lab.SharedServer(t)).startAgentWith(lab.AgentConfig{Hooks: map[string]string{hook: "exit 7"}})
		s.start(holds{}).Await(tfe.RunErrored).Reason().Has(hook+" hook failed", "7")
		lab.Equal(t, "resources were made", len(s.made()) > 0, hook == "post-apply")
		lab.Check(t, os.RemoveAll(filepath.Join(s.agent.DataDir, "hooks")))
		s.checkAccounts()
		s.ws.StartApply(trivial()).Await(tfe.RunApplied)
	})
}

func TestPostHookRunsAfterAFailure(t *testing.T) {
	t.Parallel()
	ws := hooked(t, map[string]string{"post-plan": "echo tidied after the plan", "post-apply": "echo tidied after the apply"})
	ws.StartApply(lab.Config("not a configuration")).Await(tfe.RunErrored).Plan.Log().Has("Error:", "tidied after the plan")
	run := ws.StartApply(scripted("exit 1")).Await(tfe.RunErrored)
	run.Apply.Log().Matches("provisioner error.* tidied after the apply")
	run.Reason().Has("provisioner error")
}

func TestHookThatOverrunsIsEnded(t *testing.T) {
	t.Parallel()
	lab.Cases(t, map[string][]string{
		"for all hooks": {"TFC_AGENT_HOOK_TIMEOUT=1"},
		"for this hook": {"TFC_AGENT_HOOK_TIMEOUT=600", "TFC_AGENT_HOOK_PRE_PLAN_TIMEOUT=1"},
	}, func(t *testing.T, env []string) {
		gate := lab.SharedServer(t).NewGate()
		run := hooked(t, map[string]string{"pre-plan": "trap '' INT TERM; " + gate.Command()}, env...).StartApply(trivial())
		run.Await(tfe.RunErrored).Reason().Has("pre-plan hook timed out after 1s")
		gate.AwaitDeparture()
	})
}

func TestHookRunsInsideTheSandbox(t *testing.T) {
	t.Parallel()
	outside := lab.TempDir(t)
	lab.Files{"private": "not for hooks"}.Write(t, outside)
	script := probes + fmt.Sprintf("reads outside %s/private\nwrites itself \"$0\"\nreads configuration main.tf", outside)
	hooked(t, map[string]string{"pre-plan": script}).Apply(trivial()).Plan.Log().Has("outside: denied", "itself: denied", "configuration: allowed")
}
