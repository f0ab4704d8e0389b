package browser_test

import (
	"net/http"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/e2e/lab/chrome"
)

func (s *scene) variable(ws *lab.Workspace, id string) *tfe.Variable {
	s.t.Helper()
	v, err := s.API.Variables.Read(s.t.Context(), ws.ID, id)
	lab.Check(s.t, err)
	return v
}

func TestAFormSavesOnlyWhatWasEdited(t *testing.T) {
	s := newScene(t, lab.ServerConfig{})
	ws := s.NewWorkspace("app", lab.Attrs{"auto-apply": true})

	// A refusal in between must not make the stale fields look edited.
	tab := s.open(ws, "settings")
	ws.Patch(lab.Attrs{"auto-apply": false, "working-directory": "prod", "execution-mode": "local"}).OK()
	tab.Fill("Plan time-out", "soon").Click("Save").Marked("Plan time-out").Fill("Plan time-out", "1h").Click("Save").See("The settings are saved")
	now := ws.Read()
	lab.Equal(t, "the settings", []any{now.AutoApply, now.WorkingDirectory, now.ExecutionMode, ws.Attr("plan-timeout")}, []any{false, "prod", "local", "1h0m0s"})

	id := ws.AddVar(lab.Var{Key: "size", Value: "small"})
	s.open(ws, "variables", id)
	s.Server.Request(http.MethodPatch, ws.Path("vars/"+id), lab.Document("vars", lab.Attrs{"key": "tier", "value": "large"})).OK()
	tab.Fill("Description", "Two\nlines").Click("Save").See("tier is saved")
	lab.Equal(t, "the variable", []string{s.variable(ws, id).Value, s.variable(ws, id).Description}, []string{"large", "Two\nlines"})
}

func TestAListKeepsWhatSomeoneElseTickedOrCleared(t *testing.T) {
	s := newScene(t, lab.ServerConfig{})
	ws := s.NewWorkspace("app", nil)
	for _, name := range []string{"first", "second", "third"} {
		s.NewWorkspace(name, nil)
	}
	other := chrome.SignedIn(t, s.Server, s.Server.Get("account/details").ID)
	set := s.tab.Open("/app/acme/settings/variable-sets").Fill("Name", "defaults").Click("Create set").See("The set is created").URL()
	pool := s.tab.Open("/app/acme/settings/agent-pools").Fill("Name", "pool").Click("Create pool").See("The pool is created").URL()
	for _, page := range []string{"/app/acme/workspaces/" + ws.Name + "/settings/triggers", set, pool} {
		s.tab.Open(page).Click("first").Click("Save").See("is saved")
		other.Open(page).Click("first").Click("second").Click("Save").See("is saved")
		s.tab.Click("third").Click("Save").Await("the other's change", `[...document.querySelectorAll(".choices :checked")].map(e => e.labels[0].textContent).join() === "second,third"`)
	}
}

func TestAFormOutlivesItsSignIn(t *testing.T) {
	s := newScene(t, lab.ServerConfig{})
	ws := s.NewWorkspace("app", nil)
	tab := s.open(ws, "variables").Fill("Key", "note").Fill("Value", "A long text")
	chrome.Eval[bool](tab, `fetch("/sign-out", {method: "POST"}).then(r => r.ok)`)
	tab.Click("Add variable").See("Your sign-in has expired", "Sign in again in a new tab").Inspect("sign-in-expired")

	chrome.Eval[bool](tab, `fetch("`+s.Server.SignInLink(s.Server.Get("account/details").ID)+`", {method: "POST"}).then(r => r.ok)`)
	tab.Click("Add variable").See("note is saved", "A long text")
}

func TestFormsWithNoScripts(t *testing.T) {
	s := newScene(t, lab.ServerConfig{})
	ws := s.NewWorkspace("app", nil)
	id := ws.AddVar(lab.Var{Key: "word", Value: "precious"})

	tab := s.tab.WithoutScripts()
	s.open(ws, "variables", id).Click("Sensitive").Fill("Key", "not a key").Click("Save").See("“Key” ")
	lab.Equal(t, "the value that comes back", tab.Value("Value"), "")
	lab.Equal(t, "the requests that were refused", len(tab.Problems()), 1)
	tab.Fill("Key", "word").Click("Save").See("word is saved")
	ws.Apply(lab.Config("variable \"word\" {}\noutput \"length\" { value = length(var.word) }"))
	lab.Equal[any](t, "the value's length", ws.State().Outputs["length"].Value, 8.0)

	tab.Click("Delete").See("Delete word?").Inspect("question").Click("Cancel").See("Workspace variables", "word")
	tab.Click("Delete").Click("Yes, go ahead").See("The variable is deleted")
}
