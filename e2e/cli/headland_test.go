package cli_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

// headlandIn returns the client commands, with HEADLAND_WORKSPACE set.
func headlandIn(ws *lab.Workspace, files lab.Files) *lab.CLI {
	headland := ws.Org.Server.Headland(files)
	headland.Env = append(headland.Env, "HEADLAND_WORKSPACE="+ws.Slug())
	return headland
}

// inBash returns a script as a command, in which `headland` is the built binary.
func inBash(headland *lab.CLI, script string) lab.Command {
	script = fmt.Sprintf("PATH=%q:$PATH\n%s", filepath.Dir(lab.Binary()), script)
	return lab.Command{Path: "/bin/bash", Args: []string{"-c", script}, Dir: headland.Dir, Env: headland.Env}
}

// printed runs a command with --json, and decodes all that it prints.
func printed[T any](t *testing.T, headland *lab.CLI, args ...string) (result T) {
	t.Helper()
	lab.Check(t, json.Unmarshal([]byte(headland.OK(append(args, "--json")...).Stdout), &result))
	return result
}

type object = map[string]any

func TestWorkspaceCommandsTakeOneFromCreationToDeletion(t *testing.T) {
	t.Parallel()
	org := newOrg(t)
	headland, slug := org.Server.Headland(nil), org.Name+"/app"
	got(org.API.Projects.Create(t.Context(), org.Name, tfe.ProjectCreateOptions{Name: "shop"}))
	org.NewWorkspace("other", nil)
	org.NewPool("rack")

	headland.Fails("workspace", "show", slug).Has("headland workspace create " + slug)
	headland.OK("workspace", "create", slug, "--project=shop", "--tag=web,tier=gold", "--auto-apply", "--pool=rack", "--plan-timeout=90m").
		Has("Project: shop", "tier=gold", "Mode: agent", "Pool: rack", "automatically", "1h30m")
	for _, filter := range []string{"--project=shop", "--tag=tier=gold", "--tag=web", "--search=pp", "--search=a*"} {
		headland.OK("workspace", "list", org.Name, filter).Has(slug).Lacks("other")
	}
	headland.OK("workspace", "list", org.Name, "--status=planned").Has("No workspaces")

	headland.Fails("workspace", "update", slug).Has("no setting")
	headland.OK("workspace", "update", slug, "--mode=remote", "--remove-tag=tier").Has("Tags: web", "automatically").Lacks("gold", "rack")
	lab.Equal(t, "auto-apply", printed[object](t, headland, "workspace", "update", slug, "--no-auto-apply")["auto-apply"], false)

	ws := org.Workspace("app")
	ws.Apply(lab.Config(pair))
	headland.Fails("workspace", "update", slug, "--engine=terraform").Has("--confirm-engine-change")
	headland.Fails("workspace", "delete", slug, "--yes").Has("manages 2 resources", "--force")
	headland.Fails("workspace", "delete", slug, "--force").Has("2 resources", "nothing was changed", "--yes")
	headland.Start("workspace", "delete", slug, "--force").Answer("yes").Wait().Exits(0)
	org.Server.Request(http.MethodGet, "workspaces/"+ws.ID, nil).Refused(http.StatusNotFound)
}

func TestWorkspaceCommandsLockAndUnlock(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, nil)
	headland := headlandIn(ws, nil)

	headland.OK("workspace", "lock", "--reason", "moving house")
	headland.OK("workspace", "show").Has("Locked by: admin: moving house")
	headland.OK("workspace", "list", "--locked").Has(ws.Slug())
	headland.OK("workspace", "unlock")
	headland.OK("workspace", "list", "--locked").Lacks(ws.Slug())

	run := ws.StartPlan(lab.Config(pair)).Await(tfe.RunPlanned)
	headland.Fails("workspace", "unlock").Has("headland runs show " + run.ID)
	headland.Fails("workspace", "unlock", "--force").Has(run.ID, "--yes")
	headland.OK("workspace", "unlock", "--force", "--yes")
	lab.Equal(t, "locked", ws.Read().Locked, false)
}

func TestVariablesMeantForOneCommandChangeNoOther(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, nil)
	ws.Apply(lab.Config(pair))
	headland := headlandIn(ws, nil)
	headland.Env = append(headland.Env, "HEADLAND_FORCE=1", "HEADLAND_YES=1", "HEADLAND_AUTO_APPROVE=1", "HEADLAND_NAME=agent-1", "HEADLAND_ENV=production")

	headland.Fails("workspace", "delete", "--yes", "--force").Has("org/name")
	headland.Fails("workspace", "delete", ws.Slug()).Has("nothing was changed")
	headland.Fails("workspace", "delete", ws.Slug(), "--yes").Has("manages 2 resources")
	headland.OK("workspace", "update", "--description=kept")
	lab.Equal(t, "the name", ws.Read().Name, "app")

	headland.Env = append(headland.Env, "HEADLAND_WORKSPACE_DELETE_FORCE=1", "HEADLAND_WORKSPACE_DELETE_YES=1")
	headland.OK("workspace", "delete", ws.Slug())
}

func TestListsHaveEveryPageAndWaitOutTheRateLimit(t *testing.T) {
	t.Parallel()
	org := newOrg(t)
	for i := range 205 {
		org.NewWorkspace(fmt.Sprintf("app-%03d", i), nil)
	}
	listed := printed[[]object](t, org.Server.Headland(nil), "workspace", "list", org.Name)
	lab.Equal(t, "workspaces", len(listed), 205)
	lab.Equal(t, "the last", listed[204]["name"], "app-204")

	// The only organization needs no naming.
	ws := limited(t, "--rate-limit", "10")
	var file strings.Builder
	for i := range 30 {
		fmt.Fprintf(&file, "V%d=%[1]d\n", i)
	}
	headland := ws.Org.Server.Headland(lab.Files{".env": file.String()})
	headland.OK("var", "import", ".env", "-w", ws.Slug()).Has("30 created")
	headland.OK("workspace", "list").Has(ws.Slug())
}

func TestOtherPeoplesTextCannotActOnTheTerminal(t *testing.T) {
	t.Parallel()
	const hostile = "before\x1b]0;title\a\x1b[2J\u009b\rafter"
	ws := newWorkspace(t, nil)
	ws.AddVar(lab.Var{Key: "NOTE", Value: hostile, Env: true})
	ws.Apply(provisioned(`echo "$NOTE"`))
	headland := headlandIn(ws, nil)
	for _, args := range [][]string{{"var", "list"}, {"runs", "watch"}} {
		if shown := headland.OK(args...).Has("before", "after").String(); strings.ContainsAny(shown, "\x1b\a\r\u009b") {
			t.Errorf("%s printed %q", args, shown)
		}
	}
}

func TestPoolCommandsPrintACommandThatStartsAnAgent(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, nil)
	headland, pool := headlandIn(ws, nil), ws.Org.Name+"/rack"

	headland.Fails("pool", "token", pool).Has("no pool", "headland pool list")
	headland.OK("pool", "create", pool)
	headland.OK("pool", "agents", pool).Has("no agents")
	headland.OK("workspace", "update", "--pool", "rack")
	agent := inBash(headland, "exec env "+strings.TrimSpace(headland.OK("pool", "token", pool).Stdout)+" --name=first --single").Start(t)
	ws.StartPlan(lab.Config(pair)).Await(tfe.RunPlanned).Action("discard").OK()
	agent.Wait().Exits(0)
	headland.OK("pool", "agents", pool).Has("first", "tofu 1.")
	headland.OK("pool", "list").Has(pool)

	headland.Fails("pool", "delete", pool, "--yes").Has("still used", ws.ID)
	headland.OK("workspace", "update", "--mode=remote")
	headland.Fails("pool", "delete", pool).Has("nothing was changed")
	headland.OK("pool", "delete", pool, "--yes")
	lab.Equal(t, "pools", headland.OK("pool", "list", "--json").Stdout, "[]\n")
}

func TestBashCompletesCommandsFlagsValuesAndNames(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, nil)
	ws.Org.NewWorkspace("base", nil)
	org, headland := ws.Org.Name, ws.Org.Server.Headland(nil)
	for line, want := range map[string]string{
		"ru":                             "run runs",
		"state ":                         "list pull diff rollback",
		"workspace update --no-s":        "--no-submodules",
		"workspace create a/b --engine ": "tofu terraform",
		"runs list --json --status=appl": "apply_queued applying applied",
		"completion z":                   "zsh",
		"var list -w " + org:             org + "/app " + org + "/base",
		"workspace lock --reason x " + org + "/b": org + "/base",
		"var import ": "",
	} {
		script := `source <(headland completion bash)
COMP_LINE="headland ` + line + `" && COMP_POINT=${#COMP_LINE} && COMP_LINE+=" after the cursor"
[[ $(complete -p headland) =~ -F\ ([^ ]+) ]] && "${BASH_REMATCH[1]}" headland; echo -n "${COMPREPLY[@]}"`
		lab.Equal(t, line, inBash(headland, script).Run(t).Exits(0).String(), want)
	}
}
