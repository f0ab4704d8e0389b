//go:build linux

package faults_test

import (
	"crypto/md5"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/internal/agent/uplink"
	"github.com/headland-iac/headland/internal/agentproto"
)

// A heldJob is a job that the test has claimed by speaking the protocol itself.
type heldJob struct {
	*uplink.Client
	token string
	spec  agentproto.Spec
}

// holdJob claims and starts the next job of the scene's pool.
func (s *scene) holdJob() heldJob {
	s.t.Helper()
	ctx, agentID := s.t.Context(), "agent-"+rand.Text()[:16]
	agent, err := uplink.New(uplink.Address{URL: s.server.URL, CAFile: s.server.CAFile()}, s.pool.Token.Token, slog.New(slog.DiscardHandler))
	lab.Check(s.t, err)
	_, err = agent.Join(ctx, agentID, agentproto.Presence{Name: "by-hand"})
	lab.Check(s.t, err)
	claim := agentproto.Claim{Token: agentproto.JobTokenPrefix + rand.Text(), Accept: []agentproto.Phase{agentproto.Plan, agentproto.Apply}}
	job, err := agent.Claim(ctx, agentID, claim)
	lab.Check(s.t, err)
	held := heldJob{Client: agent.ForJob(*job, claim.Token), token: claim.Token}
	held.spec, err = held.Start(ctx)
	lab.Check(s.t, err)
	return held
}

func (j heldJob) saveState(t *testing.T, state lab.State) error {
	t.Helper()
	dir := t.TempDir()
	lab.Files{
		agentproto.PartHeader: fmt.Sprintf(`{"serial": %d, "lineage": %q, "md5": "%x"}`, state.Serial, state.Lineage, md5.Sum(state.Raw)),
		agentproto.PartState:  string(state.Raw),
	}.Write(t, dir)
	var parts []uplink.Part
	for _, name := range []string{agentproto.PartHeader, agentproto.PartState} {
		file, err := os.Open(filepath.Join(dir, name))
		lab.Check(t, err)
		defer file.Close()
		parts = append(parts, uplink.Part{Name: name, File: file})
	}
	return j.SaveState(t.Context(), 1, parts)
}

func refused(t *testing.T, what string, err error) {
	t.Helper()
	if !uplink.Refused(err) {
		t.Errorf("%s was not refused: %v", what, err)
	}
}

func stateVersion(state lab.State) any {
	return lab.Document("state-versions", lab.Attrs{
		"serial": state.Serial, "lineage": state.Lineage, "md5": fmt.Sprintf("%x", md5.Sum(state.Raw)), "state": state.Raw, "force": true,
	})
}

// onlyReadsState checks that a caller of the public API reads the workspace's
// state, and can do nothing else there.
func (s *scene) onlyReadsState(call func(method, path string, body any) lab.Response) {
	s.t.Helper()
	call(http.MethodGet, s.ws.Path("current-state-version"), nil).OK()
	for _, attempt := range []struct {
		method, path string
		body         any
	}{
		{http.MethodPost, s.ws.Path("state-versions"), stateVersion(lab.NewState("ours", 2, "written by a run"))},
		{http.MethodPost, s.ws.Path("actions/lock"), nil},
		{http.MethodPost, s.ws.Path("actions/unlock"), nil},
		{http.MethodPost, s.ws.Path("actions/force-unlock"), nil},
		{http.MethodPost, s.ws.Path("configuration-versions"), lab.Document("configuration-versions", lab.Attrs{})},
		{http.MethodPost, "runs/" + s.run.ID + "/actions/apply", nil},
		{http.MethodPatch, "workspaces/" + s.ws.ID, lab.Document("workspaces", lab.Attrs{"auto-apply": true})},
		{http.MethodDelete, "workspaces/" + s.ws.ID, nil},
		{http.MethodGet, s.ws.Path("vars"), nil},
		{http.MethodPost, "agent-pools/" + s.pool.ID + "/authentication-tokens", lab.Document("authentication-tokens", lab.Attrs{"description": "x"})},
	} {
		call(attempt.method, attempt.path, attempt.body).Refused(http.StatusForbidden, http.StatusNotFound)
	}
	lab.Equal(s.t, "state versions", len(s.ws.StateHistory()), 1)
}

var endpointConfig = regexp.MustCompile(`(?s)"(http://127\.0\.0\.1:\d+)/own/".*?token = "([^"]+)"`)

// The test stands in for a plan's code, with what that finds in its CLI configuration.
func TestPlanCannotWriteStateThroughItsSupervisor(t *testing.T) {
	t.Parallel()
	s := newScene(t, lab.SharedServer(t)).startAgent()
	s.ws.PushState(lab.NewState("ours", 1, "before"))
	gate := s.reachPlan()
	config := endpointConfig.FindStringSubmatch(lab.ReadFile(t, s.agent.DataDir, "runs", s.run.ID, "job", "cli.tfrc"))
	origin, secret, later := config[1], config[2], lab.NewState("ours", 2, "written by a plan")
	call := func(method, path string, body any) lab.Response {
		return s.server.RequestAs(secret, method, origin+path, body)
	}

	lab.Equal(t, "answer to a new version", call(http.MethodPost, "/own/"+s.ws.Path("state-versions"), stateVersion(later)).Status, http.StatusForbidden)
	lab.Equal(t, "answer to an upload", call(http.MethodPut, "/own/upload/"+secret+"/1/state", later.Raw).Status, http.StatusForbidden)
	lab.Equal(t, "answer to a stranger", s.server.RequestAs("", http.MethodGet, origin+"/own/state", nil).Status, http.StatusUnauthorized)
	s.onlyReadsState(func(method, path string, body any) lab.Response { return call(method, "/api/v2/"+path, body) })
	// The endpoint lends the job's token, which must not reach the agent protocol.
	for _, path := range []string{"/api/agent/job/state", "/api/v2/../agent/job/state", "/api/v2/%2e%2e/agent/job/state", "/api/v2/..%2fagent/job/state"} {
		lab.Equal(t, "protocol version in the answer to "+path, call(http.MethodGet, path, nil).Header.Get(agentproto.VersionHeader), "")
	}
	s.server.RequestAs(secret, http.MethodGet, s.ws.Path("current-state-version"), nil).Refused(http.StatusUnauthorized)

	gate.Open()
	s.endsWell()
}

func TestPlanCannotSlipStateInAsAFile(t *testing.T) {
	t.Parallel()
	s := newScene(t, lab.SharedServer(t)).startAgent()
	s.ws.PushState(lab.NewState("ours", 1, "before"))
	files, planted := s.files(holds{}), string(lab.NewState("ours", 99, "planted").Raw)
	files["errored.tfstate"], files["terraform.tfstate"] = planted, planted
	s.run = s.ws.StartApply(files)
	s.endsWell()
	for _, state := range s.ws.StateHistory() {
		lab.NewText(t, "a state", string(state.Raw)).Lacks("planted")
	}
}

func TestPlansTokenReadsOnlySharedStateAndWritesNone(t *testing.T) {
	t.Parallel()
	s := newScene(t, lab.SharedServer(t))
	s.ws.PushState(lab.NewState("ours", 1, "before"))
	s.ws.AddVar(lab.Var{Key: "DEPLOY_KEY", Value: password, Env: true, Sensitive: true, ApplyOnly: true})
	s.start(holds{})
	plan := s.holdJob()
	call := func(method, path string, body any) lab.Response {
		return s.server.RequestAs(plan.token, method, path, body)
	}

	lab.Equal(t, "variables of the plan", plan.spec.Variables, nil)
	refused(t, "a state", plan.saveState(t, lab.NewState("ours", 2, "written by a plan")))
	refused(t, "a ledger", plan.AppendLedger(t.Context(), 0, []agentproto.LedgerEntry{{Address: first}}))
	s.onlyReadsState(call)

	other := s.pool.Org.NewWorkspace("other", nil)
	other.PushState(lab.NewState("theirs", 1, "private"))
	download := "state-versions/" + s.server.Get(other.Path("current-state-version")).ID + "/download"
	for _, path := range []string{other.Path("current-state-version"), other.Path("current-state-version-outputs"), download} {
		call(http.MethodGet, path, nil).Refused(http.StatusNotFound)
	}
	other.Patch(lab.Attrs{"global-remote-state": true}).OK()
	call(http.MethodGet, download, nil).OK().Text().Has("private")
	call(http.MethodGet, other.Path("vars"), nil).Refused(http.StatusForbidden)
}

func TestTokenPastItsLeaseCanOnlyDeliver(t *testing.T) {
	t.Parallel()
	s := newScene(t, watchfulServer(t))
	s.ws.PushState(lab.NewState("ours", 1, "before"))
	s.startAgent("-single").start(holds{}).Await(tfe.RunApplyQueued)
	s.agent.Wait()
	apply, ctx := s.holdJob(), t.Context()
	s.run.Await(tfe.RunErrored).Reason().Has("was lost", "by-hand")

	s.server.RequestAs(apply.token, http.MethodGet, s.ws.Path("current-state-version"), nil).Refused(http.StatusUnauthorized)
	_, err := apply.Start(ctx)
	refused(t, "reading the variables again", err)
	for _, route := range []string{agentproto.RouteState, agentproto.RouteConfiguration, agentproto.RouteDirectory} {
		refused(t, route, apply.Download(ctx, route, filepath.Join(t.TempDir(), "download")))
	}

	late := lab.NewState("ours", 2, "late")
	lab.Check(t, apply.AppendLog(ctx, 0, []byte("a late line\n")))
	lab.Check(t, apply.saveState(t, late))
	_, err = apply.Finish(ctx, agentproto.Outcome{Result: agentproto.Succeeded})
	lab.Check(t, err)
	s.run.Await(tfe.RunApplied).Apply.Log().Has("a late line")

	// Once it has reported, a repeat is acknowledged and counts for nothing.
	lab.Check(t, apply.saveState(t, lab.NewState("ours", 3, "later still")))
	lab.Equal(t, "the current state", string(s.ws.State().Raw), string(late.Raw))
}
