package cli_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestHeadlandRunPlansAsksAndApplies(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, org *lab.Org) {
		ws := org.NewWorkspace("app", nil)
		headland := org.Server.Headland(lab.Config(pair))
		workspace := "--workspace=" + ws.Slug()

		headland.Run("run", workspace, "--plan-only").Exits(2).Has("Plan: 2 to add").Lacks("Enter a value")
		lab.Equal(t, "state exists after --plan-only", ws.HasState(), false)

		headland.Start("run", workspace).Answer("yes").Wait().Exits(0).
			Has("terraform_data.a will be created", "Apply complete! Resources: 2 added", `greeting = "hello"`)
		manages(t, ws, "terraform_data.a", "terraform_data.b")

		headland.OK("run", workspace).Has("No changes.").Lacks("Enter a value")
		headland.Run("run", workspace, "--destroy", "--auto-approve").Exits(0).Has("2 destroyed").Lacks("Enter a value")
		manages(t, ws)
	})
}

func TestHeadlandRunAppliesNothingWithoutAYes(t *testing.T) {
	t.Parallel()
	lab.Cases(t, map[string]func(*lab.Process){
		"another answer": func(p *lab.Process) { p.Answer("y") },
		"no input":       func(*lab.Process) {},
	}, func(t *testing.T, respond func(*lab.Process)) {
		ws := newWorkspace(t, lab.Attrs{"auto-apply": true})
		run := ws.Org.Server.Headland(lab.Config(pair)).Start("run", "--workspace", ws.Slug())
		respond(run)
		run.Wait().Exits(1).Has("Plan: 2 to add", "discarded")

		ws.LastRun().Await(tfe.RunDiscarded)
		lab.Equal(t, "state exists", ws.HasState(), false)
	})
}

func TestHeadlandRunMakesCurrentOnlyWhatWasAccepted(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, nil)
	run := func(config string) *lab.Process { return headlandIn(ws, lab.Config(config)).Start("run") }
	current := func() string { return ws.Read().CurrentConfigurationVersion.ID }
	last := func() string {
		return got(ws.Org.API.Runs.Read(t.Context(), ws.LastRun().ID)).ConfigurationVersion.ID
	}

	run(pair).Answer("yes").Wait().Exits(0)
	confirmed := last()
	run(alwaysChanges).Answer("no").Wait().Exits(1)
	lab.Equal(t, "the version after a no", current(), confirmed)
	run(pair + "\n# reworded").Wait().Exits(0).Has("No changes.")
	lab.Equal(t, "the version after an empty plan", current(), last())
}

func TestHeadlandRunUploadsTheNamedDirectoryLessWhatIsIgnored(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, nil)
	headland := ws.Org.Server.Headland(lab.Files{
		"infra/main.tf":          `output "notes" { value = fileset(path.module, "**/*.txt") }`,
		"infra/.terraformignore": "private.txt\n",
		"infra/public.txt":       "",
		"infra/private.txt":      "",
		"infra/.git/notes.txt":   "",
	})
	headland.Run("run", "infra", "--workspace", ws.Slug(), "--auto-approve").Exits(0).Has("Apply complete!")
	outputs(t, ws, "notes", []any{"public.txt"})
}

func TestHeadlandRunStreamsAndCancelsOnCtrlC(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, nil)
	gate := ws.Org.Server.NewGate()
	headland := ws.Org.Server.Headland(provisioned("echo step $((1 + 1)); " + gate.Command()))

	run := headland.Start("run", "--workspace", ws.Slug(), "--auto-approve").Await("step 2")
	gate.AwaitArrival()
	run.Signal(os.Interrupt).Wait().Exits(1).Has("cancel")
	ws.LastRun().Await(tfe.RunCanceled)
}

func TestHeadlandRunFailsWithTheCause(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, nil)
	headland := ws.Org.Server.Headland(provisioned("exit 3"))

	headland.Fails("run", "--workspace", ws.Slug(), "--auto-approve").Has("local-exec provisioner error")
	headland.Fails("run", "--workspace", ws.Org.Name+"/absent").Has("absent")
	headland.Fails("run", "--workspace", "no-slash").Has("ORG/NAME")
	headland.Fails("run", "no-such-directory", "--workspace", ws.Slug()).Has("no-such-directory")

	headland.Write(lab.Config(`output "broken" { value = var.missing }`))
	headland.Fails("run", "--workspace", ws.Slug(), "--plan-only").Has("Reference to undeclared input variable")

	headland.Env = append(headland.Env, "HEADLAND_TOKEN=not-a-token-of-this-server")
	headland.Fails("run", "--workspace", ws.Slug()).Has("token")
}

func TestHeadlandRunPrintsOnlyJSONWhenAsked(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, nil)
	stdout := ws.Org.Server.Headland(lab.Config(pair)).Run("run", "--workspace", ws.Slug(), "--auto-approve", "--json").Exits(0).Stdout

	for decoder := json.NewDecoder(strings.NewReader(stdout)); decoder.More(); {
		if err := decoder.Decode(new(map[string]any)); err != nil {
			t.Fatalf("standard output is not JSON objects: %v\n%s", err, stdout)
		}
	}
	lab.NewText(t, "standard output", stdout).Has(`"`+ws.LastRun().ID+`"`, `"applied"`)
}

func TestHeadlandRunTakesTheTFEVariablesAndACAFile(t *testing.T) {
	t.Parallel()
	server := lab.StartServer(t, lab.ServerConfig{Scheme: "https"})
	ws := server.NewOrg().NewWorkspace("app", nil)
	dir := lab.TempDir(t)
	lab.Config(pair).Write(t, dir)
	command := lab.Command{
		Path: lab.Binary(),
		Args: []string{"run", dir, "--workspace", ws.Slug(), "--plan-only"},
		Env:  []string{"HOME=" + filepath.Join(dir, "none"), "TFE_ADDRESS=" + server.URL, "TFE_TOKEN=" + server.Token},
	}

	command.Run(t).Exits(1).Has("certificate", "--ca-file")
	command.Args = append(command.Args, "--ca-file", server.CAFile())
	command.Run(t).Exits(2).Has("Plan: 2 to add")
}

func TestHeadlandRunFindsTheRootAboveTheWorkingDirectory(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, lab.Attrs{"working-directory": "infra"})
	headland := ws.Org.Server.Headland(lab.Files{"infra/infra/main.tf": `output "up" { value = file("../link") }`, "infra/up.txt": "from above"})
	top := headland.Dir
	lab.Check(t, os.Symlink(filepath.Join(top, "infra", "up.txt"), filepath.Join(top, "infra", "link")))
	for _, dir := range []string{"infra", "infra/infra"} {
		headland.Dir = filepath.Join(top, dir)
		headland.Run("run", "--workspace", ws.Slug(), "--plan-only").Exits(2).Has("from above")
	}
}

func TestHeadlandRunRefusesWhatItShouldNotUpload(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, nil)
	run := func(headland *lab.CLI) lab.Result {
		return headland.Run("run", "--workspace", ws.Slug(), "--auto-approve").Exits(1)
	}

	endless := ws.Org.Server.Headland(lab.Config(pair))
	lab.Check(t, os.Symlink("..", filepath.Join(endless.Dir, "loop")))
	run(endless).Has("loop", "no end")
	run(ws.Org.Server.Headland(lab.Files{"main.tf": pair, "data/agent/server.lock": ""})).Has("server's data")
	run(ws.Org.Server.Headland(lab.Config(pair+ws.Org.Block(lab.Cloud, `name = "other"`)))).Has(`the workspace "other"`, "create everything again")
	lab.Equal(t, "the runs", len(ws.Runs()), 0)
}
