package lab

import (
	"net/http"
	"testing"

	"github.com/hashicorp/go-tfe"
)

// A Workspace is driven through the API, as the administrator.
type Workspace struct {
	t      testing.TB
	server *Server
	api    *tfe.Client

	Org  *Org
	ID   string
	Name string
}

// Slug returns ORG/NAME.
func (w *Workspace) Slug() string { return w.Org.Name + "/" + w.Name }

// Path returns the API path of something beneath the workspace.
func (w *Workspace) Path(rest string) string { return "workspaces/" + w.ID + "/" + rest }

// Read returns the workspace as it is now.
func (w *Workspace) Read() *tfe.Workspace {
	w.t.Helper()
	ws, err := w.api.Workspaces.ReadByID(w.t.Context(), w.ID)
	Check(w.t, err)
	return ws
}

// Attr returns the present value of a string attribute.
func (w *Workspace) Attr(name string) string {
	w.t.Helper()
	return w.server.Get("workspaces/" + w.ID).Attr(name)
}

// Patch asks for attributes to be changed.
func (w *Workspace) Patch(attrs Attrs) Response {
	w.t.Helper()
	return w.server.Request(http.MethodPatch, "workspaces/"+w.ID, Document("workspaces", attrs))
}

// Action asks for lock, unlock, force-unlock or safe-delete.
func (w *Workspace) Action(name string) Response {
	w.t.Helper()
	return w.server.Request(http.MethodPost, w.Path("actions/"+name), []byte(`{"data":{"type":""}}`))
}

// A Var is a workspace variable: a Terraform one, unless Env is set.
type Var struct {
	Key, Value          string
	Env, HCL, Sensitive bool
	PlanValue           string
	ApplyOnly           bool
}

// PostVar asks for a variable to be created.
func (w *Workspace) PostVar(v Var) Response {
	w.t.Helper()
	category := tfe.CategoryTerraform
	if v.Env {
		category = tfe.CategoryEnv
	}
	attrs := Attrs{"key": v.Key, "value": v.Value, "category": category, "hcl": v.HCL, "sensitive": v.Sensitive}
	if v.PlanValue != "" || v.ApplyOnly {
		attrs["plan-value"], attrs["apply-only"] = v.PlanValue, v.ApplyOnly
	}
	return w.server.Request(http.MethodPost, w.Path("vars"), Document("vars", attrs))
}

// AddVar creates a variable and returns its ID.
func (w *Workspace) AddVar(v Var) string {
	w.t.Helper()
	return w.PostVar(v).Resource().ID
}

// PutArchive creates a configuration version that queues no run, and sends an
// archive to it as the clients do, with no token.
func (w *Workspace) PutArchive(archive []byte) (*tfe.ConfigurationVersion, Response) {
	w.t.Helper()
	version, err := w.api.ConfigurationVersions.Create(w.t.Context(), w.ID, tfe.ConfigurationVersionCreateOptions{
		AutoQueueRuns: new(false),
	})
	Check(w.t, err)
	return version, w.server.RequestAs("", http.MethodPut, version.UploadURL, archive)
}

// Upload makes a configuration version of the files and any extra entries.
func (w *Workspace) Upload(files Files, extra ...Entry) *tfe.ConfigurationVersion {
	w.t.Helper()
	version, answer := w.PutArchive(files.Archive(w.t, extra...))
	answer.OK()
	return version
}

// CreateRun starts a run, with the latest configuration unless options names one.
func (w *Workspace) CreateRun(options tfe.RunCreateOptions) *Run {
	w.t.Helper()
	options.Workspace = &tfe.Workspace{ID: w.ID}
	run, err := w.api.Runs.Create(w.t.Context(), options)
	Check(w.t, err)
	return w.run(run)
}

// StartPlan starts a run of the files that will wait for confirmation.
func (w *Workspace) StartPlan(files Files) *Run {
	w.t.Helper()
	return w.CreateRun(tfe.RunCreateOptions{ConfigurationVersion: w.Upload(files), AutoApply: new(false)})
}

// StartApply starts a run of the files that needs no confirmation.
func (w *Workspace) StartApply(files Files, extra ...Entry) *Run {
	w.t.Helper()
	return w.CreateRun(tfe.RunCreateOptions{ConfigurationVersion: w.Upload(files, extra...), AutoApply: new(true)})
}

// Apply runs the files and waits until they are applied.
func (w *Workspace) Apply(files Files, extra ...Entry) *Run {
	w.t.Helper()
	return w.StartApply(files, extra...).Await(tfe.RunApplied)
}

// Runs returns the first page of runs, newest first.
func (w *Workspace) Runs() []*Run {
	w.t.Helper()
	list, err := w.api.Runs.List(w.t.Context(), w.ID, nil)
	Check(w.t, err)
	var runs []*Run
	for _, run := range list.Items {
		runs = append(runs, w.run(run))
	}
	return runs
}

// LastRun returns the newest run, and waits for one if there is none yet.
func (w *Workspace) LastRun() *Run {
	w.t.Helper()
	var runs []*Run
	Eventually(w.t, "a run in "+w.Slug(), func() bool {
		runs = w.Runs()
		return len(runs) > 0
	})
	return runs[0]
}
