//go:build linux

package faults_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/headland-iac/headland/e2e/lab"
)

// A scene is one run that is about to meet a fault.
//
// The run makes three resources, one after the other. Each writes its address
// and ID in a journal as it is made. The journal stands for the real world: it
// knows what exists, whatever Headland believes.
type scene struct {
	t      *testing.T
	server *lab.Server
	ws     *lab.Workspace
	run    *lab.Run

	// These three are nil on the built-in agent.
	pool  *lab.Pool
	agent *lab.Agent // the latest
	proxy *lab.Proxy // set by interpose

	journal string
}

const (
	first  = "terraform_data.first"
	second = "terraform_data.second"
	third  = "terraform_data.third"
)

// newScene returns a scene in a pool that has no agent yet.
func newScene(t *testing.T, server *lab.Server) *scene {
	t.Helper()
	pool := server.NewOrg().NewPool("private")
	s := sceneIn(t, pool.NewWorkspace("app", nil))
	s.pool = pool
	return s
}

func sceneIn(t *testing.T, ws *lab.Workspace) *scene {
	t.Helper()
	dir := ws.Org.Server.ExchangeDir()
	lab.Files{"journal": ""}.Write(t, dir)
	return &scene{t: t, server: ws.Org.Server, ws: ws, journal: filepath.Join(dir, "journal")}
}

// interpose makes the agents that start from now on call through a proxy.
func (s *scene) interpose() *scene {
	s.proxy = s.server.NewProxy()
	return s
}

// startAgent starts an agent on a new host.
func (s *scene) startAgent(args ...string) *scene {
	s.t.Helper()
	return s.startAgentWith(lab.AgentConfig{Args: args})
}

// restartAgent starts an agent on the disk of the last one.
func (s *scene) restartAgent() {
	s.t.Helper()
	s.startAgentWith(lab.AgentConfig{DataDir: s.agent.DataDir})
}

func (s *scene) startAgentWith(config lab.AgentConfig) *scene {
	s.t.Helper()
	if s.proxy != nil {
		config.Address = s.proxy.URL
	}
	s.agent = s.pool.StartAgent(config)
	return s
}

// holds are the places at which a run waits. The zero value has none.
type holds struct {
	module string // the source of an empty module, which init fetches
	plan   *lab.Gate
	apply  *lab.Gate // while the second resource is being made
}

func (s *scene) files(h holds) lab.Files {
	input, wait := `""`, "true"
	if h.plan != nil {
		input = h.plan.Expression()
	}
	if h.apply != nil {
		wait = h.apply.Command()
	}
	files := lab.Config(fmt.Sprintf(`
resource "terraform_data" "first" {
  input = %[2]s
  provisioner "local-exec" { command = "echo terraform_data.first ${self.id} >>%[1]s" }
}
resource "terraform_data" "second" {
  depends_on = [terraform_data.first]
  provisioner "local-exec" { command = "echo terraform_data.second ${self.id} >>%[1]s; %[3]s" }
}
resource "terraform_data" "third" {
  depends_on = [terraform_data.second]
  provisioner "local-exec" { command = "echo terraform_data.third ${self.id} >>%[1]s" }
}
`, s.journal, input, wait))
	if h.module != "" {
		files["module.tf"] = fmt.Sprintf(`module "empty" { source = %q }`, h.module)
	}
	return files
}

func (s *scene) start(h holds) *lab.Run {
	s.t.Helper()
	s.run = s.ws.StartApply(s.files(h))
	return s.run
}

// reachPlan starts the run, and returns the gate at which its plan stands.
func (s *scene) reachPlan() *lab.Gate {
	s.t.Helper()
	gate := s.server.NewGate()
	s.start(holds{plan: gate})
	gate.AwaitArrival()
	return gate
}

// reachApply starts the run, and returns the gate at which its apply stands
// once the server has heard that it got there.
func (s *scene) reachApply() *lab.Gate {
	s.t.Helper()
	gate := s.server.NewGate()
	s.start(holds{apply: gate})
	gate.AwaitArrival()
	lab.Eventually(s.t, "the ledger to reach "+second, func() bool {
		return slices.ContainsFunc(s.aftermath().resources, func(u unrecorded) bool { return u.Address == second })
	})
	return gate
}

// logs returns the logs of both phases, once the run has ended.
func (s *scene) logs() lab.Text {
	s.t.Helper()
	return lab.NewText(s.t, "the logs of "+s.run.ID, s.run.Plan.Log().String()+s.run.Apply.Log().String())
}

// home returns the data directory of the scene's agent.
func (s *scene) home() string {
	if s.pool == nil {
		return filepath.Join(s.server.DataDir, "agent")
	}
	return s.agent.DataDir
}

// awaitOutcomeInSpool waits until the job has done all but deliver.
func (s *scene) awaitOutcomeInSpool() {
	s.t.Helper()
	lab.Eventually(s.t, "the job's outcome to be spooled", func() bool {
		outcomes, _ := filepath.Glob(filepath.Join(s.home(), "jobs", "*", "outcome.json"))
		return len(outcomes) > 0
	})
}

// breakBlobs makes the server fail to store or read the workspace's blobs. It
// puts a file in their directory's place, since root would ignore permissions.
func (s *scene) breakBlobs() (mend func()) {
	s.t.Helper()
	dir := filepath.Join(s.server.DataDir, "blobs", s.ws.ID)
	obstacle := dir + ".obstacle"
	lab.Check(s.t, os.WriteFile(obstacle, nil, 0o600))
	// Swapped in one step, or the server would make the directory anew.
	swap := func() {
		lab.Check(s.t, unix.Renameat2(unix.AT_FDCWD, dir, unix.AT_FDCWD, obstacle, unix.RENAME_EXCHANGE))
	}
	swap()
	return swap
}

// awaitServerLog waits until the server has logged text.
func (s *scene) awaitServerLog(text string) {
	s.t.Helper()
	lab.Eventually(s.t, "the server to log "+text, func() bool { return strings.Contains(s.server.Output().String(), text) })
}

type unrecorded struct {
	Address, Action, Status string
	ID                      string `json:"resource-id"`
}

// aftermath is the answer to GET runs/:id/unrecorded-resources.
type aftermath struct {
	resources                   []unrecorded
	importBlocks, recoverableID string
}

func (s *scene) aftermath() aftermath {
	s.t.Helper()
	var document struct {
		Data []struct{ Attributes unrecorded }
		Meta struct {
			ImportBlocks  string `json:"import-blocks"`
			RecoverableID string `json:"recoverable-state-version-id"`
		}
	}
	s.server.Request(http.MethodGet, "runs/"+s.run.ID+"/unrecorded-resources", nil).OK().Decode(&document)
	a := aftermath{importBlocks: document.Meta.ImportBlocks, recoverableID: document.Meta.RecoverableID}
	for _, resource := range document.Data {
		a.resources = append(a.resources, resource.Attributes)
	}
	return a
}
