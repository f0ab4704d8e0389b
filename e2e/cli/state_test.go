package cli_test

import (
	"bytes"
	"net/http"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

// eachUpload runs a test for both kinds of upload on both databases, in a
// workspace that the administrator has locked.
func eachUpload(t *testing.T, test func(*testing.T, *lab.Workspace, lab.Upload)) {
	t.Helper()
	lab.Each(t, []lab.Upload{lab.Inline, lab.TwoStep}, func(t *testing.T, upload lab.Upload) {
		eachDatabase(t, func(t *testing.T, org *lab.Org) {
			ws := org.NewWorkspace("app", nil)
			ws.Action("lock").OK()
			test(t, ws, upload)
		})
	})
}

// keeps checks the bytes of every state version, newest first.
func keeps(t *testing.T, ws *lab.Workspace, want ...lab.State) {
	t.Helper()
	contents := func(states []lab.State) (all []string) {
		for _, state := range states {
			all = append(all, string(state.Raw))
		}
		return all
	}
	lab.Equal(t, "state versions", contents(ws.StateHistory()), contents(want))
	lab.Equal(t, "current state", string(ws.State().Raw), string(want[0].Raw))
}

func TestEveryStateVersionIsKeptByteForByte(t *testing.T) {
	t.Parallel()
	eachUpload(t, func(t *testing.T, ws *lab.Workspace, upload lab.Upload) {
		first, second := lab.NewState("ours", 0, "<first> & ü"), lab.NewState("ours", 5, "second")
		encrypted := lab.State{Lineage: "ours", Serial: 6, Raw: []byte(
			`{"serial":6,"lineage":"ours","meta":{},"encrypted_data":"b3BhcXVl","encryption_version":"v0"}`)}

		// The repeat is what a client sends when it has lost an answer.
		for _, state := range []lab.State{first, second, second, encrypted} {
			ws.WriteState(lab.StateWrite{State: state, Upload: upload}).OK()
		}
		keeps(t, ws, encrypted, second, first)
		ws.Action("unlock").OK()
	})
}

func TestRefusedStateLeavesTheCurrentOne(t *testing.T) {
	t.Parallel()
	eachUpload(t, func(t *testing.T, ws *lab.Workspace, upload lab.Upload) {
		current, next := lab.NewState("ours", 50, "current"), lab.NewState("ours", 51, "next")
		ws.WriteState(lab.StateWrite{State: current, Upload: upload}).OK()
		withBody := func(body []byte) lab.State { return lab.State{Raw: body, Lineage: "ours", Serial: 51} }

		for _, refusal := range []struct {
			write  lab.StateWrite
			status int
			says   []string
		}{
			{lab.StateWrite{State: lab.NewState("theirs", 51, "x")}, http.StatusConflict, []string{"lineage", "theirs", "force"}},
			{lab.StateWrite{State: lab.NewState("ours", 49, "x")}, http.StatusConflict, []string{"serial", "49", "50"}},
			{lab.StateWrite{State: lab.NewState("ours", 50, "x")}, http.StatusConflict, []string{"serial", "50"}},
			{lab.StateWrite{State: next, MD5: strings.Repeat("0", 32)}, http.StatusUnprocessableEntity, []string{"MD5"}},
			{lab.StateWrite{State: withBody(next.Raw[:len(next.Raw)/2])}, http.StatusUnprocessableEntity, []string{"JSON"}},
			{lab.StateWrite{State: withBody([]byte(string(next.Raw) + "}"))}, http.StatusUnprocessableEntity, []string{"JSON"}},
			{lab.StateWrite{State: withBody([]byte("<html>")), Force: true}, http.StatusUnprocessableEntity, []string{"JSON"}},
		} {
			refusal.write.Upload = upload
			ws.WriteState(refusal.write).Refused(refusal.status).Has(refusal.says...)
			keeps(t, ws, current)
		}

		ws.WriteState(lab.StateWrite{State: next, Upload: upload}).OK()
		keeps(t, ws, next, current)
	})
}

func TestForceOverridesLineageAndSerialButNotTheLock(t *testing.T) {
	t.Parallel()
	eachUpload(t, func(t *testing.T, ws *lab.Workspace, upload lab.Upload) {
		current, older, unrelated := lab.NewState("ours", 5, "current"), lab.NewState("ours", 2, "older"), lab.NewState("theirs", 1, "unrelated")
		for _, state := range []lab.State{current, older, unrelated} {
			ws.WriteState(lab.StateWrite{State: state, Upload: upload, Force: true}).OK()
		}

		ws.Action("unlock").OK()
		for _, force := range []bool{false, true} {
			write := lab.StateWrite{State: lab.NewState("theirs", 2, "unlocked"), Upload: upload, Force: force}
			ws.WriteState(write).Refused(http.StatusConflict).Has("lock")
		}
		keeps(t, ws, unrelated, older, current)
	})
}

func TestUploadURLTakesOneContent(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, nil)
	ws.Action("lock").OK()
	state := lab.NewState("ours", 1, "announced")
	url := ws.AnnounceState(lab.StateWrite{State: state}).Resource().Attr("hosted-state-upload-url")
	lab.Equal(t, "state exists before its upload", ws.HasState(), false)
	ws.Action("unlock").Refused(http.StatusBadRequest).Has("latest state version is still pending")

	put := func(body []byte) lab.Response { return ws.Org.Server.RequestAs("", http.MethodPut, url, body) }
	put(state.Raw).OK()
	put(state.Raw).OK()
	put(lab.NewState("ours", 1, "swapped").Raw).Refused(http.StatusConflict, http.StatusUnprocessableEntity)
	keeps(t, ws, state)
}

func TestUploadThatOutlivesItsLockIsRefused(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, nil)
	ws.Action("lock").OK()
	late, newer := lab.NewState("ours", 1, "late"), lab.NewState("ours", 2, "newer")
	url := ws.AnnounceState(lab.StateWrite{State: late}).Resource().Attr("hosted-state-upload-url")
	ws.Action("force-unlock").OK()
	ws.PushState(newer)

	ws.Org.Server.RequestAs("", http.MethodPut, url, late.Raw).Refused(http.StatusConflict, http.StatusNotFound)
	keeps(t, ws, newer)
}

func TestLargeStateSurvivesTheRoundTrip(t *testing.T) {
	t.Parallel()
	lab.Each(t, []lab.Upload{lab.Inline, lab.TwoStep}, func(t *testing.T, upload lab.Upload) {
		ws := newWorkspace(t, nil)
		ws.Action("lock").OK()
		state := lab.NewState("ours", 1, "large")
		resource := `{"mode":"managed","type":"terraform_data","name":"large","instances":[{"attributes":{"id":"` +
			strings.Repeat("0123456789", 3<<20) + `"}}]}`
		state.Raw = bytes.Replace(state.Raw, []byte("[ ]"), []byte("["+resource+"]"), 1)

		ws.WriteState(lab.StateWrite{State: state, Upload: upload}).OK()
		if got := ws.State().Raw; !bytes.Equal(got, state.Raw) {
			t.Errorf("%d bytes came back, and differ from the %d sent", len(got), len(state.Raw))
		}
	})
}

func TestLockRefusalsUseTheWordsThatClientsMatch(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, org *lab.Org) {
		ws := org.NewWorkspace("app", nil)
		ws.Action("unlock").Refused(http.StatusConflict).Lacks("is locked by")
		ws.Action("force-unlock").Refused(http.StatusConflict)
		ws.Action("lock").OK()
		ws.Action("lock").Refused(http.StatusConflict).Has("locked")
		ws.Action("safe-delete").Refused(http.StatusConflict).Has("locked")
		ws.Action("unlock").OK()

		run := ws.StartPlan(lab.Config(pair)).Await(tfe.RunPlanned)
		ws.Action("unlock").Refused(http.StatusConflict).Has("is locked by Run", run.ID)
		ws.WriteState(lab.StateWrite{State: lab.NewState("ours", 1, "x")}).Refused(http.StatusConflict).Has("lock")
		lab.Equal(t, "state exists", ws.HasState(), false)
	})
}

func TestForceUnlockIsRefusedDuringAnApply(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, nil)
	gate := ws.Org.Server.NewGate()
	run := ws.StartApply(provisioned(gate.Command()))
	gate.AwaitArrival()

	ws.Action("force-unlock").Refused(http.StatusUnprocessableEntity).Has(run.ID)
	gate.Open()
	run.Await(tfe.RunApplied)
	manages(t, ws, "terraform_data.first", "terraform_data.second")
}

func TestOpenTofuEncryptsStateThroughARun(t *testing.T) {
	t.Parallel()
	const secret = "marker-inside-encrypted-state"
	files := lab.Config(`
variable "passphrase" { sensitive = true }
terraform {
  encryption {
    key_provider "pbkdf2" "team" {
      passphrase = var.passphrase
      iterations = 200000
    }
    method "aes_gcm" "team" { keys = key_provider.pbkdf2.team }
    state { method = method.aes_gcm.team }
    plan { method = method.aes_gcm.team }
  }
}
resource "terraform_data" "a" { input = "` + secret + `" }
output "greeting" { value = "hello" }
`)
	ws := newWorkspace(t, lab.Attrs{"engine": lab.Tofu})
	ws.AddVar(lab.Var{Key: "passphrase", Value: "correct horse battery staple", Sensitive: true})
	ws.Apply(files)

	server := ws.Org.Server
	lab.NewText(t, "the stored state", string(ws.State().Raw)).Has(`"encrypted_data"`).Lacks(secret)
	server.Request(http.MethodGet, ws.Path("current-state-version-outputs"), nil).OK().Text().Has("greeting", "hello")
	// The engine also sends the state as JSON, in clear.
	if url := server.Get(ws.Path("current-state-version")).Attr("hosted-json-state-download-url"); url != "" {
		server.Request(http.MethodGet, url, nil).Text().Lacks(secret)
	}
	ws.StartApply(files).Await(tfe.RunPlannedAndFinished).Plan.Log().Has("No changes.")
}
