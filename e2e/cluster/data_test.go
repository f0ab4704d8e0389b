//go:build linux

package cluster_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-tfe"
	"github.com/minio/minio-go/v7"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/testpg"
)

// furnish gives a server some of everything that it stores. The fixtures in testdata
// were made by it, so isFurnished may expect only what the oldest of them has.
func furnish(t *testing.T, s *lab.Server) {
	t.Helper()
	s.Request(http.MethodPost, "organizations", lab.Document("organizations", lab.Attrs{"name": "acme", "email": "owners@example.com"})).OK()
	org := &lab.Org{Server: s, API: s.TFE(), Name: "acme"}
	org.Forbid("forbidden")

	registry := httptest.NewServer(http.NotFoundHandler())
	defer registry.Close()
	connection := s.Request(http.MethodPost, org.Path("connections"), lab.Document("connections", lab.Attrs{
		"name": "charts", "kind": "registry", "address": registry.URL, "username": "robot", "password": "only-for-tests",
	})).Resource()
	s.Get("connections/" + connection.ID + "?wait-while=checking")

	pushed := org.NewWorkspace("pushed", nil)
	for serial := range int64(3) {
		pushed.PushState(lab.NewState("fixture", serial+1, "ünïcode"))
	}
	app := org.NewWorkspace("app", nil)
	app.AddVar(lab.Var{Key: "word", Value: "sealed-value", Sensitive: true})
	app.Apply(lab.Config(`resource "terraform_data" "first" { input = "one" }`))
	app.Apply(lab.Config(`
		variable "word" {}
		variable "input" { default = "two" }
		resource "terraform_data" "first" { input = var.input }
		output "shout" { value = upper(var.word) }`))
}

func isFurnished(t *testing.T, s *lab.Server) {
	t.Helper()
	org := &lab.Org{Server: s, API: s.TFE(), Name: "acme"}
	s.Request(http.MethodGet, org.Path("connections"), nil).OK().Text().Has("charts", `"kind":"registry"`) // which is in the sealed credential

	s.Request(http.MethodGet, org.Path("workspaces?search[name]=ushed"), nil).OK().Text().Has(`"name":"pushed"`)

	history := org.Workspace("pushed").StateHistory()
	lab.Equal(t, "the number of states", len(history), 3)
	for _, state := range history {
		lab.Equal(t, "a state", string(state.Raw), string(lab.NewState("fixture", state.Serial, "ünïcode").Raw))
	}
	app := org.Workspace("app")
	lab.Equal(t, "the number of runs", len(app.Runs()), 2)
	for _, run := range app.Runs() {
		run.Plan.Get("json-output").Text().Has("terraform_data.first")
		run.Apply.Log().Has("Apply complete!")
		s.Browser().Open("/app/acme/workspaces/app/runs/" + run.ID).Page.Has("terraform_data.first")
	}

	// These need the stored archive, state, sealed variable and policy.
	rerun := func(input string) *lab.Run {
		return app.CreateRun(tfe.RunCreateOptions{AutoApply: new(true), Variables: []*tfe.RunVariable{{Key: "input", Value: `"` + input + `"`}}})
	}
	rerun("three").Await(tfe.RunApplied).Apply.Log().Has("1 changed")
	lab.NewText(t, "the state", string(app.State().Raw)).Has("SEALED-VALUE")
	rerun("forbidden").Await(tfe.RunPostPlanAwaitingDecision)
}

// onHost runs `headland admin` where the server's data is.
func onHost(t *testing.T, s *lab.Server, args ...string) lab.Result {
	t.Helper()
	command := s.Command()
	command.Args = append([]string{"admin", args[0], "--data-dir", s.DataDir}, args[1:]...)
	return command.Run(t)
}

// refusesToStart returns what a server that was stopped says, when it is started with args.
func refusesToStart(t *testing.T, s *lab.Server, args ...string) lab.Result {
	t.Helper()
	command := s.Command()
	command.Args = append(append(command.Args, "--listen", "127.0.0.1:0"), args...)
	return command.Run(t).Exits(1)
}

// alter runs a statement on the SQLite database of a server that was stopped.
func alter(t *testing.T, s *lab.Server, statement string, args ...any) {
	t.Helper()
	database, err := db.OpenSQLite(t.Context(), filepath.Join(s.DataDir, "headland.db"))
	lab.Check(t, err)
	lab.Check(t, database.Write(t.Context(), func(tx *db.Tx) error { return tx.Exec(t.Context(), statement, args...) }))
	lab.Check(t, database.Close())
}

func TestAnInstallationMovesToPostgreSQLAndMinIO(t *testing.T) {
	t.Parallel()
	store, database := lab.StartObjectStore(t), testpg.URL(t)
	s := lab.StartServer(t, lab.ServerConfig{Env: store.Env})
	furnish(t, s)
	move := []string{"move", "--to-database-url", database, "--to-blob-url", store.URL}
	onHost(t, s, move...).Exits(1).Has("must be stopped")
	s.Stop()
	for _, doomed := range []string{"blobs/new", "moved"} {
		onHost(t, s, "move", "--to-database-url", database, "--to-blob-url", "file://"+filepath.Join(s.DataDir, doomed)).Exits(1).Has("for you to delete")
	}
	onHost(t, s, move...).Exits(0).Has("Moved and checked")

	moved := []string{"--database-url", database, "--blob-url", store.URL, "--master-key-file", filepath.Join(s.DataDir, "master.key")}
	refusesToStart(t, s).Has("pass --database-url")
	refusesToStart(t, s, moved[:2]...).Has("none of the blobs", "--blob-url")
	s.StartWith(moved...)
	isFurnished(t, s)

	onHost(t, s, append([]string{"verify"}, moved...)...).Exits(0).Has("All is whole")
	var lost string
	for object := range store.Client.ListObjectsIter(t.Context(), store.Bucket, minio.ListObjectsOptions{Recursive: true}) {
		if strings.Contains(object.Key, s.Get("organizations/acme/workspaces/pushed").ID) {
			lost = object.Key
		}
	}
	lab.Check(t, store.Client.RemoveObject(t.Context(), store.Bucket, lost, minio.RemoveObjectOptions{}))
	onHost(t, s, append([]string{"verify"}, moved...)...).Exits(1).Has("state_versions", filepath.Base(lost)+" is missing", "1 problem")
}

func TestAServerWhoseBlobsAreLostStartsOnlyIfToldTo(t *testing.T) {
	t.Parallel()
	s := lab.StartServer(t, lab.ServerConfig{})
	s.Request(http.MethodPost, "organizations", lab.Document("organizations", lab.Attrs{"name": "acme"})).OK()
	org := &lab.Org{Server: s, API: s.TFE(), Name: "acme"}
	app := org.NewWorkspace("app", nil)
	app.PushState(lab.NewState("lineage", 1, "lost"))
	s.Stop()
	lab.Check(t, os.RemoveAll(filepath.Join(s.DataDir, "blobs")))

	refusesToStart(t, s).Has("none of the blobs", "--accept-missing-blobs")
	s.StartWith("--accept-missing-blobs")
	onHost(t, s, "verify").Exits(1).Has("state_versions", "is missing", "no blob was found, so check --blob-url")
	copied := lab.NewState("lineage", 2, "from a copy")
	app.PushState(copied)
	lab.Equal(t, "the state", string(app.State().Raw), string(copied.Raw))
	onHost(t, s, "backup", filepath.Join(t.TempDir(), "backup.tar")).Exits(1).Has("the backup has all the rest")
}

func TestWhatRetentionRemovedIsExplained(t *testing.T) {
	t.Parallel()
	s := lab.StartServer(t, lab.ServerConfig{})
	furnish(t, s)
	s.Stop()
	for _, table := range []string{"runs", "configuration_versions"} {
		alter(t, s, `UPDATE `+table+` SET finished_at = finished_at - $1`, (48 * time.Hour).Microseconds())
	}
	refusesToStart(t, s, "--keep-logs", "6m").Has("--keep-logs must be at least 1h")
	s.StartWith("--keep-logs", "24h", "--keep-plans", "24h", "--keep-archives", "24h")

	app := (&lab.Org{Server: s, API: s.TFE(), Name: "acme"}).Workspace("app")
	old := app.Runs()[1]
	lab.Eventually(t, "the old archive to go", func() bool {
		return s.Get("configuration-versions/"+old.Read().ConfigurationVersion.ID).Attr("status") == "archived"
	})
	s.Request(http.MethodGet, "plans/"+old.Read().Plan.ID+"/json-output", nil).Refused(http.StatusNotFound).Has("The plan was removed on")
	old.Apply.Log().Has("The log was removed on")
	s.Browser().Open("/app/acme/workspaces/app/runs/"+old.ID).Page.Has("The plan was removed on", "The log was removed on").Lacks("Applied…")
	app.LastRun().Apply.Log().Has("Apply complete!")
	lab.Equal(t, "the number of states", len(app.StateHistory()), 2)
	onHost(t, s, "verify").Exits(0)
}
