package cli_test

import (
	"archive/tar"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestConfigurationsPlanAsTheyDoLocally(t *testing.T) {
	t.Parallel()
	type configuration struct {
		files           lab.Files
		tofu, terraform string // the output "from"
	}
	const (
		inMain = "output \"from\" {\n  value = \"main\"\n}\n"
		block  = "terraform {\n  cloud {\n    hostname = \"elsewhere.invalid\"\n    organization = \"old\"\n    workspaces { name = \"old\" }\n  }\n}\n"
	)
	lab.Cases(t, map[string]configuration{
		"CRLF": {lab.Config(strings.ReplaceAll(block+inMain, "\n", "\r\n")), "main", "main"},
		"JSON": {lab.Files{"main.tf.json": `{
			"terraform": {"backend": {"remote": {"hostname": "elsewhere.invalid", "organization": "old", "workspaces": {"name": "old"}}}},
			"output": {"from": {"value": "json"}}}`}, "json", "json"},
		"tofu file": {lab.Files{"main.tf": inMain, "main.tofu": block + `output "from" { value = "tofu" }`}, "tofu", "main"},
		"late override": {lab.Files{
			"main.tf":          inMain,
			"override.tf":      `output "from" { value = "first" }`,
			"~~~~_override.tf": block + `output "from" { value = "last" }`,
		}, "last", "last"},
		"tofu override": {lab.Files{
			"main.tf":            inMain,
			"zzzz_override.tofu": block + `output "from" { value = "override" }`,
		}, "override", "main"},
	}, func(t *testing.T, c configuration) {
		org := newOrg(t)
		for engine, want := range map[lab.Engine]string{lab.Tofu: c.tofu, lab.Terraform: c.terraform} {
			ws := org.NewWorkspace(string(engine), lab.Attrs{"engine": engine})
			ws.Apply(c.files)
			outputs(t, ws, "from", want)
		}
	})
}

// s3Backend returns a backend block whose every endpoint is a listener that
// fails the test if it is called.
func s3Backend(t *testing.T) string {
	t.Helper()
	bucket := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("the run called the old backend: %s %s", r.Method, r.URL)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(bucket.Close)
	return fmt.Sprintf(`terraform {
  backend "s3" {
    bucket     = "states"
    key        = "app.tfstate"
    region     = "us-east-1"
    access_key = "unused"
    secret_key = "unused"
    endpoints  = { s3 = %q, sts = %[1]q, iam = %[1]q }

    use_path_style          = true
    skip_metadata_api_check = true
  }
}
`, bucket.URL)
}

const localState = `{"version": 4, "terraform_version": "1.6.0", "serial": 3, "lineage": "local", "outputs": {}, "resources": [
  {"mode": "managed", "type": "terraform_data", "name": "a", "provider": "provider[\"terraform.io/builtin/terraform\"]",
   "instances": [{"schema_version": 0, "attributes": {"id": "made-before"}}]}]}`

func TestRunStopsWhenTheStateIsStillElsewhere(t *testing.T) {
	t.Parallel()
	type elsewhere struct{ file, content, says string }
	lab.Cases(t, map[string]elsewhere{
		"S3 backend":      {"backend.tf", s3Backend(t), "s3"},
		"backend in JSON": {"backend.tf.json", `{"terraform": {"backend": {"local": {"path": "../kept.tfstate"}}}}`, "local"},
		"in a tofu file":  {"backend.tofu", s3Backend(t), "s3"},
		"state file":      {"terraform.tfstate", localState, "terraform.tfstate"},
	}, func(t *testing.T, c elsewhere) {
		ws := newWorkspace(t, nil)
		files := lab.Files{"main.tf": pair, c.file: c.content}
		run := ws.StartApply(files).Await(tfe.RunErrored)
		run.Reason().Has(c.says)
		run.Plan.Log().Has(c.says).Matches("migrat|state push").Lacks("will be created")
		lab.Equal(t, "state exists", ws.HasState(), false)

		// Once the state has been moved in, the same files are fine.
		ws.PushState(lab.State{Raw: []byte(localState), Lineage: "local", Serial: 3})
		ws.Apply(files).Plan.Log().Has("terraform_data.b will be created").Lacks("terraform_data.a will be created")
	})
}

func TestLinksAndExecutableBitsSurviveInsideAnArchive(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, lab.Attrs{"working-directory": "current"})
	ws.Apply(
		lab.Files{
			"envs/prod/main.tf": `
resource "terraform_data" "script" {
  provisioner "local-exec" { command = "./deploy.sh" }
}
output "linked" { value = [file("chained.txt"), file("assets/note.txt")] }
`,
			"common/note.txt": "through a link",
		},
		lab.Entry{Name: "envs/prod/deploy.sh", Content: "#!/bin/sh\necho the script ran\n", Mode: 0o755},
		lab.Symlink("current", "envs/prod"),
		lab.Symlink("envs/prod/assets", "../../common"),
		lab.Symlink("envs/prod/chained.txt", "direct.txt"),
		lab.Symlink("envs/prod/direct.txt", "../../common/note.txt"),
		lab.Symlink("envs/prod/dangling", "unused"),
	).Apply.Log().Has("the script ran")
	outputs(t, ws, "linked", []any{"through a link", "through a link"})
}

// refusesArchive sends an archive that must be refused, and returns the reason.
func refusesArchive(t *testing.T, ws *lab.Workspace, archive []byte, statuses ...int) lab.Text {
	t.Helper()
	version, answer := ws.PutArchive(archive)
	reason := answer.Refused(statuses...)
	lab.Equal(t, "status of the configuration version", ws.Org.Server.Get("configuration-versions/"+version.ID).Attr("status"), "errored")
	return reason
}

func TestArchiveThatLeadsOutsideIsRefusedWithTheEntryNamed(t *testing.T) {
	t.Parallel()
	outside := lab.TempDir(t)
	t.Cleanup(func() {
		written, err := os.ReadDir(outside)
		lab.Check(t, err)
		lab.Equal(t, "files written outside the archive", len(written), 0)
	})
	lab.Cases(t, map[string][]lab.Entry{
		"parent path":       {{Name: "../culprit.tf"}},
		"buried parent":     {{Name: "modules/../../culprit.tf"}},
		"absolute path":     {{Name: outside + "/culprit.tf"}},
		"relative link":     {lab.Symlink("culprit", "../sibling")},
		"absolute link":     {lab.Symlink("culprit", outside), {Name: "culprit/planted.tf"}},
		"chain of links":    {lab.Symlink("here", "."), lab.Symlink("culprit", "here/..")},
		"chain, other way":  {lab.Symlink("culprit", "here/.."), lab.Symlink("here", ".")},
		"outside hard link": {{Name: "culprit", Type: tar.TypeLink, Target: "../sibling"}},
	}, func(t *testing.T, entries []lab.Entry) {
		archive := lab.Config(pair).Archive(t, entries...)
		refusesArchive(t, newWorkspace(t, nil), archive, http.StatusUnprocessableEntity).Has("culprit")
	})
}

func TestCorruptArchiveIsRefused(t *testing.T) {
	t.Parallel()
	whole := lab.Config(pair).Archive(t)
	lab.Cases(t, map[string][]byte{
		"empty":        {},
		"not gzip":     []byte(pair),
		"cut short":    whole[:len(whole)/2],
		"bad checksum": append(whole[:len(whole)-8:len(whole)-8], "mangled!"...),
	}, func(t *testing.T, archive []byte) {
		refusesArchive(t, newWorkspace(t, nil), archive, http.StatusUnprocessableEntity).Has("archive")
	})
}

func TestConfigurationUploadTakesOneContent(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, nil)
	archive := lab.Config(pair).Archive(t)
	version, answer := ws.PutArchive(archive)
	answer.OK()

	server := ws.Org.Server
	server.RequestAs("", http.MethodPut, version.UploadURL, archive).OK()
	server.RequestAs("", http.MethodPut, version.UploadURL, lab.Config(echo).Archive(t)).
		Refused(http.StatusConflict, http.StatusUnprocessableEntity)

	stored, err := ws.Org.API.ConfigurationVersions.Download(t.Context(), version.ID)
	lab.Check(t, err)
	lab.Equal(t, "the stored archive", stored, archive)
}

func TestMissingWorkingDirectoryErrorsTheRunByName(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, lab.Attrs{"working-directory": "envs/absent"})
	run := ws.StartApply(lab.Config(pair)).Await(tfe.RunErrored)
	run.Reason().Has("envs/absent")
	run.Plan.Log().Has("envs/absent")
}
