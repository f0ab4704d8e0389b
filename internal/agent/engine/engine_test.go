package engine

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/hcl/v2"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"
	"pgregory.net/rapid"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/mask"
	"github.com/headland-iac/headland/internal/provider"
)

// TestMain fixes the seed of the property test; -rapid.seed overrides it.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func TestNewestFittingEngineIsChosen(t *testing.T) {
	var binaries []Binary
	for _, version := range []string{"0.15.5", "1.0.11", "1.10.0", "1.9.1", "1.11.0-rc1"} {
		binaries = append(binaries, Binary{Build: agentproto.Build{Engine: agentproto.Terraform, Version: version}})
	}
	for wanted, want := range map[[2]string]string{
		{"latest", ">= 0"}: "1.10.0", {"latest", "< 1.10"}: "1.9.1", {"~> 1.9.0", ">= 1"}: "1.9.1", {"1.0.11", ">= 1"}: "1.0.11",
		{"1.5.7", ">= 1"}: "", {"1.9.1", ">= 1.10"}: "", {"latest", "< 1"}: "",
	} {
		got, found := Choose(binaries, agentproto.Need{
			Wanted: agentproto.Build{Engine: agentproto.Terraform, Version: wanted[0]}, Required: []agentproto.Requirement{{Constraint: wanted[1]}},
		})
		if got.Version != want || found != (want != "") {
			t.Errorf("for %q got %s, want %q", wanted, got, want)
		}
	}
}

func TestAProgramThatIsReplacedIsExaminedAgain(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	var finder Finder
	for _, build := range []string{"one", "two"} {
		script, next := `#!/bin/sh`+"\n"+`echo '{"terraform_version": "1.9.1"}' # `+build, filepath.Join(dir, "next")
		// Both have the same size and time.
		err := errors.Join(os.WriteFile(next, []byte(script), 0o700), os.Chtimes(next, time.Time{}, time.Unix(1, 0)), os.Rename(next, filepath.Join(dir, "tofu")))
		found := finder.Find(t.Context())
		if err != nil || len(found) != 1 || found[0].Version != "1.9.1" || found[0].SHA256 != fmt.Sprintf("%x", sha256.Sum256([]byte(script))) {
			t.Errorf("build %s: found %+v (%v)", build, found, err)
		}
	}
}

func TestStateElsewhereIsNoticed(t *testing.T) {
	const s3, cloud = "terraform {\n  backend \"s3\" {}\n}\n", "terraform {\n  cloud {}\n}\n"
	for name, test := range map[string]struct {
		files map[string]string
		want  string
	}{
		"no backend":          {map[string]string{"main.tf": `# backend "s3" {}`}, ""},
		"s3":                  {map[string]string{"main.tf": s3}, `main.tf names the backend "s3"`},
		"BOM and CRLF":        {map[string]string{"main.tf": "\uFEFF" + strings.ReplaceAll(s3, "\n", "\r\n")}, `"s3"`},
		"JSON":                {map[string]string{"a.tf.json": `{"terraform": [{"backend": {"gcs": {}}}]}`}, `"gcs"`},
		"overridden":          {map[string]string{"z.tf": s3, "a_override.tf": cloud}, ""},
		"shadowed by .tofu":   {map[string]string{"main.tf": s3, "main.tofu": ""}, ""},
		"this workspace":      {map[string]string{"main.tf": "terraform {\n cloud {\n hostname = \"here\"\n workspaces { name = \"W\" }\n }\n}"}, ""},
		"another workspace":   {map[string]string{"main.tf": "terraform {\n cloud {\n workspaces { name = \"x\" }\n }\n}"}, `the workspace "x"`},
		"another server":      {map[string]string{"main.tf": "terraform {\n backend \"remote\" { hostname = \"there\" }\n}"}, `the host "there"`},
		"in a module":         {map[string]string{"module/main.tf": s3}, ""},
		"unreadable":          {map[string]string{"main.tf": "backend {{{", "b.tf.json": "backend"}, ""},
		"state file":          {map[string]string{"terraform.tfstate": `{"resources": [{}]}`}, "carries the state file terraform.tfstate"},
		"encrypted state":     {map[string]string{"terraform.tfstate.d/prod/terraform.tfstate": `{"encrypted_data": "x"}`}, "prod/terraform.tfstate"},
		"left by a migration": {map[string]string{"terraform.tfstate": "", "terraform.tfstate.backup": `{"resources": [{}]}`}, ""},
	} {
		files := fstest.MapFS{}
		for name, content := range test.files {
			files[name] = &fstest.MapFile{Data: []byte(content)}
		}
		if err := CheckNoStateElsewhere(files, ".", Target{agentproto.OpenTofu, "o", "w", "here"}); (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
	}
}

func TestAnyTextSurvivesTheVariablesFile(t *testing.T) {
	root, err := os.OpenRoot(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	awkward := rapid.SampledFrom([]string{"${", "$${", "%{", `"`, `\`, "\r\n", "\x00", "EOT", "\u0600", "😀", "\u2028"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.OneOf(awkward, rapid.String())).Draw(t, "pieces"), "")
		encoded, _ := json.Marshal(text)
		name, err := Workdir{Root: root, Dir: "."}.WriteVariables([]agentproto.Variable{{Key: "v", Value: string(encoded)}})
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = root.Remove(name) }()
		// This is how the engines read it.
		file, diagnostics := hcljson.ParseFile(filepath.Join(root.Name(), name))
		if diagnostics.HasErrors() {
			t.Fatal(diagnostics)
		}
		attributes, _ := file.Body.JustAttributes()
		if got, _ := attributes["v"].Expr.Value((*hcl.EvalContext)(nil)); !got.RawEquals(cty.StringVal(text)) {
			t.Fatalf("got %#v, want %q", got, text)
		}
	})
}

func TestRunsShareOnlyTheInstallationOfTheCLIConfiguration(t *testing.T) {
	t.Chdir(t.TempDir())
	here, _ := os.Getwd()
	for form, config := range map[string]string{
		"HCL": "\uFEFF" + strings.ReplaceAll(`plugin_cache_dir = "/cache"
credentials "app.terraform.io" { token = "private" }
credentials "mirror.example.com" { token = "for-the-mirror" }
provider_installation {
  dev_overrides { "acme/tool" = "/dev-build" }
  filesystem_mirror { path = "providers" }
  network_mirror { url = "https://mirror.example.com/" }
  direct { exclude = ["*/*"] }
}
`, "\n", "\r\n"),
		"JSON": `{"credentials": {"app.terraform.io": {"token": "private"}, "mirror.example.com": {"token": "for-the-mirror"}},
			"provider_installation": [{"dev_overrides": {"acme/tool": "/dev-build"}, "filesystem_mirror": {"path": "providers"},
			"network_mirror": {"url": "https://mirror.example.com/"}, "direct": {"exclude": ["*/*"]}}]}`,
	} {
		if err := os.WriteFile("rc", []byte(config), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := ReadInstallation("rc")
		if diff := cmp.Diff([]string{"/dev-build", filepath.Join(here, "providers")}, got.Paths()); diff != "" || err != nil {
			t.Error(form, err, diff)
		}
		for text, want := range map[string]bool{"private": false, "/cache": false, "for-the-mirror": true, here: true, "*/*": true} {
			if strings.Contains(got.String(), text) != want {
				t.Errorf("%s: has %q is not %v:\n%s", form, text, want, got.String())
			}
		}
		if n := strings.Count(got.String(), "provider_installation"); n != 1 {
			t.Errorf("%s: the engines allow one provider_installation block, not %d:\n%s", form, n, got.String())
		}
	}
}

func TestAMethodCoversWhatTheEnginesWouldAskItFor(t *testing.T) {
	source := provider.Source{Host: "registry.opentofu.org", Namespace: "acme", Type: "dns"}
	for _, c := range []struct {
		method     Method
		tofu, rest bool
	}{
		{Method{}, true, true},
		{Method{Include: []string{"Acme/*"}}, true, false},
		{Method{Include: []string{"*/*/*"}, Exclude: []string{"*/*"}}, false, true},
		{Method{Include: []string{"example.com/*/*", "registry.opentofu.org:443/acme/dns"}}, true, true},
		{Method{Include: []string{"*/hashicorp/*"}}, false, false},
	} {
		if tofu, rest := c.method.Covers(agentproto.OpenTofu, source), c.method.Covers(agentproto.Terraform, source); tofu != c.tofu || rest != c.rest {
			t.Errorf("%+v covers it for OpenTofu: %v, and for Terraform: %v", c.method, tofu, rest)
		}
	}
}

func TestApplyEventsBecomeTextAndALedger(t *testing.T) {
	var text strings.Builder
	var ledger []agentproto.LedgerEntry
	narrator := Narrator{Text: &text, Masker: mask.New(), Record: func(e agentproto.LedgerEntry) { ledger = append(ledger, e) }}
	for line := range strings.Lines(`{"type":"version","@message":"OpenTofu 1.11.5"}
{"type":"apply_complete","@message":"data.d.a: Read complete","hook":{"resource":{"addr":"data.d.a"},"action":"read"}}
{"type":"apply_start","@message":"t.a: Creating...","hook":{"resource":{"addr":"t.a"},"action":"create"}}
{"type":"provision_progress","hook":{"resource":{"addr":"t.a"},"provisioner":"local-exec","output":"hello"}}
{"type":"apply_complete","@message":"t.a: Creation complete","hook":{"resource":{"addr":"t.a"},"action":"create","id_value":"i-1"}}
panic: not JSON
{"type":"diagnostic","diagnostic":{"severity":"error","summary":"Broke","detail":"Why.","address":"t.b","range":{"filename":"main.tf","start":{"line":7}},"snippet":{"context":"resource","code":"  x = 1","start_line":7}}}
{"type":"outputs","outputs":{"b":{"sensitive":true},"a":{"value":{"k":[1]}}}}
`) {
		narrator.Line([]byte(line))
	}
	wantText := "data.d.a: Read complete\nt.a: Creating...\nt.a (local-exec): hello\nt.a: Creation complete\npanic: not JSON\n" +
		"╷\n│ Error: Broke\n│ \n│   with t.b,\n│   on main.tf line 7, in resource:\n│    7:   x = 1\n│ \n│ Why.\n╵\n" +
		"\nOutputs:\n\na = {\n  k = [1]\n}\nb = <sensitive>\n"
	wantLedger := []agentproto.LedgerEntry{
		{Address: "t.a", Action: agentproto.Create, Stage: agentproto.Started},
		{Address: "t.a", Action: agentproto.Create, Stage: agentproto.Completed, ID: "i-1"},
	}
	if diff := cmp.Diff(wantText, text.String()) + cmp.Diff(wantLedger, ledger); diff != "" || narrator.FirstError != "Broke" || narrator.Changes.Add != 1 {
		t.Errorf("%s\nfirst error %q, changes %+v", diff, narrator.FirstError, narrator.Changes)
	}
}
