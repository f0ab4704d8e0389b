package offline_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/e2e/lab/origin"
)

func TestARunNeedsNoMoreThanInitDoes(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Engines(), func(t *testing.T, engine lab.Engine) {
		server := lab.SharedServer(t)
		org := server.NewOrg()
		server.Headland(lab.Config(saying("hello"))).OK("module", "publish", org.Name+"/words/null", "1.0.0")
		planOnly(org.NewWorkspace("app", lab.Attrs{"engine": engine}), lab.Files{
			"main.tf":            calling("localterraform.com/"+org.Name+"/words/null", "1.0.0"),
			"tests/a.tftest.hcl": `mock_provider "mocked" {}`,
			// The CLIs upload this directory, and never take a module out of it.
			".terraform/modules/modules.json": `{"Modules": [{"Key": "former", "Source": "git::https://git.example.test/m", "Dir": ".terraform/modules/former"}]}`,
			".terraform/modules/former/m.tf":  `resource "former_thing" "it" {}`,
		}).Has("hello").Lacks("again")
	})
}

func TestAnApplyKeepsTheModulesOfAPlanThatUpgraded(t *testing.T) {
	t.Parallel()
	s := supplier(t, origin.Start(t), false, "--slots=0")
	pool := s.NewOrg().NewPool("pool")
	publish := func(version string) {
		s.Headland(lab.Files{"version.txt": "script of " + version, "main.tf": `resource "terraform_data" "it" {
  provisioner "local-exec" { command = "cat ${path.module}/version.txt" }
}`}).OK("module", "publish", pool.Org.Name+"/script/null", version)
	}
	publish("1.0.0")
	planner := pool.StartAgent(lab.AgentConfig{})
	var runs []*lab.Run
	for _, engine := range lab.Engines() {
		ws := pool.NewWorkspace(string(engine), lab.Attrs{"engine": engine})
		ws.AddVar(lab.Var{Key: "TF_CLI_ARGS_init", Value: "-upgrade", Env: true})
		runs = append(runs, ws.StartPlan(lab.Config(fmt.Sprintf(`module "it" { source = "localterraform.com/%s/script/null" }`, pool.Org.Name))).Await(tfe.RunPlanned))
	}
	planner.Signal(os.Interrupt).Wait()
	publish("2.0.0")
	pool.StartAgent(lab.AgentConfig{})
	for _, run := range runs {
		run.Action("apply").OK()
		run.Await(tfe.RunApplied).Apply.Log().Has("Initializing", "script of 1.0.0")
	}
}
