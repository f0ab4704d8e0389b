package offline_test

import (
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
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
