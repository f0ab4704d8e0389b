package tfconfig

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/provider"
)

type files map[string]string

func (f files) fs() fstest.MapFS {
	all := fstest.MapFS{}
	for name, content := range f {
		all[name] = &fstest.MapFile{Data: []byte(content)}
	}
	return all
}

func describe(n *Needs) string {
	parts := Texts(n.Engine)
	for _, source := range n.Sources() {
		parts = append(parts, strings.TrimSpace(strings.TrimPrefix(source.String(), "registry.opentofu.org/")+" "+strings.Join(Texts(n.Providers[source]), " & ")))
	}
	for _, call := range n.Calls {
		parts = append(parts, fmt.Sprintf("module %s@%s %t", call.Source, call.Version, call.Computed))
	}
	return strings.Join(parts, "; ")
}

func TestNeeds(t *testing.T) {
	const requires = "terraform {\n required_version = %q\n required_providers {\n %s\n }\n}\n"
	for name, c := range map[string]struct {
		files files
		want  string
	}{
		"implied": {files{"main.tf": `
resource "random_id" "a" {}
resource "terraform_data" "a" {}
ephemeral "tls_key" "a" {}
check "c" {
  data "http" "a" {}
}`}, "hashicorp/http; hashicorp/random; hashicorp/tls"},
		"named": {files{"main.tf": fmt.Sprintf(requires, ">= 1.5", `
cloud = { source = "Acme/Cloud", "version" = "~> 2.0", configuration_aliases = [cloud.west] }
old = "1.0.0"
far = { source = "example.com:443/a/far" }`) + `
provider "old" { version = "< 2" }
resource "aws_vpc" "a" { provider = cloud.west[each.key] }`}, ">= 1.5; example.com/a/far; acme/cloud ~> 2.0; hashicorp/old 1.0.0 & < 2"},
		"overridden": {files{
			"main.tf":       fmt.Sprintf(requires, "1.6.0", `a = { source = "one/a" }`) + "resource \"b_x\" \"x\" {}\nmodule \"m\" {\n source = \"x/y/z\"\n version = \"1\"\n}",
			"a_override.tf": fmt.Sprintf(requires, "1.7.0", `a = { source = "two/a" }`) + "resource \"b_x\" \"x\" { provider = a }\nmodule \"m\" { version = \"2\" }",
		}, "1.7.0; two/a; module x/y/z@2 false"},
		"nested": {files{
			"main.tf":   `module "a" { source = "./a" }` + "\n" + `module "v" { source = var.where }`,
			"a/main.tf": `module "b" { source = "..\\b" }`,
			"b/main.tf": fmt.Sprintf(requires, "< 2", `random = { version = "3.9.0" }`) + `module "a" { source = "../a" }`,
			"c/main.tf": `resource "unused_x" "x" {}`,
		}, "< 2; hashicorp/random 3.9.0; module @ true"},
		"json": {files{"main.tf.json": "\uFEFF" + `{"terraform": {"required_providers": {"a": {"source": "one/a", "version": "1.0"}}},
			"resource": {"b_x": {"x": {"provider": "a.west"}}, "c_x": {"x": {}}}, "module": {"m": {"source": "${var.x}"}}}`}, "hashicorp/c; one/a 1.0; module ${var.x}@ true"},
		"windows": {files{"main.tf": "\uFEFF\r\nresource \"a_x\" \"x\" {\r\n}\r\n"}, "hashicorp/a"},
		"own extension": {files{
			"main.tf": `resource "a_x" "x" {}`, "main.tofu": `resource "b_x" "x" {}`, ".hidden.tf": `resource "c_x" "x" {}`,
		}, "hashicorp/b"},
		"tests": {files{
			"main.tf":             `module "a" { source = "./a" }`,
			"tests/x.tftest.hcl":  "mock_provider \"mocked\" {}\nprovider \"real\" {}\nrun \"r\" {\n module { source = \"./tests/setup\" }\n}",
			"tests/setup/main.tf": `resource "setup_x" "x" {}`,
			"a/y.tftest.hcl":      `provider "ignored" {}`,
		}, "hashicorp/real; hashicorp/setup"},
		"generated": {files{"main.tf": strings.Repeat("resource \"a_x\" \"x\" { v = [[[[1]]]] } # one\n", 5000) +
			`resource "b_x" "x" { v = ` + strings.Repeat("[", 30_000) + strings.Repeat("]", 30_000) + "}\n" + `resource "c_x" "x" {}`}, "hashicorp/a; hashicorp/b; hashicorp/c"},
	} {
		needs, err := Read(c.files.fs(), ".", agentproto.OpenTofu)
		if got := describe(needs); err != nil || got != c.want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestALinkedModuleFindsItsNeighboursWhereItLies(t *testing.T) {
	all := files{
		"live/main.tf":        `module "app" { source = "./app" }`,
		"shared/app/main.tf":  `module "base" { source = "../base" }`,
		"shared/base/main.tf": `resource "right_x" "x" {}`,
		"live/base/main.tf":   `resource "wrong_x" "x" {}`,
	}.fs()
	all["live/app"] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte("../shared/app")}
	needs, err := Read(all, "live", agentproto.OpenTofu)
	if got := describe(needs); err != nil || got != "hashicorp/right" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestWhatCannotBeReadIsNamedAndTheRestIsFound(t *testing.T) {
	needs, err := Read(files{
		"main.tf":      "resource \"a_x\" \"x\" {}\nmodule \"out\" { source = \"../out\" }\nmodule \"gone\" { source = \"./gone\" }",
		"broken.tf":    "resource {",
		"main.tofu":    `resource "b_x" "x" {}`,
		"x.tf.json":    "{",
		"x.tftest.hcl": `provider "tested" {}`,
		"address.tf":   "terraform {\n required_providers {\n odd = { source = \"a/b/c/d\" }\n }\n}",
	}.fs(), ".", agentproto.Terraform)
	for _, named := range []string{"broken.tf:1", "x.tf.json is not valid", "outside the configuration", "gone", `address.tf: provider "odd"`} {
		if !strings.Contains(fmt.Sprint(err), named) {
			t.Errorf("the error does not say %q: %v", named, err)
		}
	}
	if got := describe(needs); got != "registry.terraform.io/hashicorp/a" {
		t.Errorf("got %q", got)
	}
}

func TestALockFileSurvivesRewriting(t *testing.T) {
	const text = "\uFEFF# A remark\r\nprovider \"registry.opentofu.org/a/b\" {\r\n version = \"1.0.0\"\r\n constraints = \"~> 1.0\"\r\n hashes = [\"h1:x\", \"zh:y\"]\r\n}\r\n"
	want := Lock{provider.Source{Host: "registry.opentofu.org", Namespace: "a", Type: "b"}: {"1.0.0", "~> 1.0", []string{"h1:x", "zh:y"}}}
	for _, content := range []string{text, string(want.Bytes())} {
		got, err := ReadLock(files{LockFile: content}.fs(), ".")
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Error(err, diff)
		}
	}
	for _, damaged := range []string{text[3:] + text[3:], strings.Replace(text, `"h1:x"`, "var.x", 1), strings.Replace(text, "1.0.0", "one", 1), text[:60]} {
		if _, err := ReadLock(files{LockFile: damaged}.fs(), "."); err == nil {
			t.Errorf("no error for %q", damaged)
		}
	}
}

func TestAModuleThatIsNoLongerCalledIsNotInstalled(t *testing.T) {
	var records []string
	for _, key := range []string{"", "kept.inner", "kept", "kept.former", "former", "former.inner", "test.tests.x.setup", "test.tests.x.setup.inner", "test.tests.x.former"} {
		records = append(records, fmt.Sprintf(`{"Key": %q, "Dir": ".terraform/modules/m"}`, key))
	}
	installed, err := ReadInstalled(files{
		"main.tf":                         `module "kept" { source = "a/b/c" }`,
		"tests/x.tftest.hcl":              "run \"setup\" {\n module { source = \"a/b/c\" }\n}",
		".terraform/modules/m/main.tf":    `module "inner" { source = "a/b/d" }`,
		".terraform/modules/modules.json": `{"Modules": [` + strings.Join(records, ",") + `]}`,
	}.fs(), ".", agentproto.OpenTofu)
	var keys []string
	for _, m := range installed {
		keys = append(keys, m.Key)
	}
	if diff := cmp.Diff([]string{"kept", "kept.inner", "test.tests.x.setup", "test.tests.x.setup.inner"}, keys); err != nil || diff != "" {
		t.Error(err, diff)
	}
}
