//go:build linux

package faults_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestAgentTakesTheFlagsAndVariablesOfTFCAgent(t *testing.T) {
	t.Parallel()
	lab.Each(t, []string{"flags", "variables"}, func(t *testing.T, form string) {
		pool, home := newPool(t), lab.TempDir(t)
		server, data := pool.Org.Server, filepath.Join(home, "chosen")
		command := lab.Command{
			Path: lab.Binary(), Args: []string{"agent"}, Dir: home,
			Env: append(lab.Environment(t, home, ""), "SSL_CERT_FILE="+server.CAFile()),
		}
		if form == "flags" {
			command.Args = append(command.Args, "-address", server.URL, "-token="+pool.Token.Token, "-name", "drop-in", "-data-dir", data,
				"-cache-dir", home, "-single", "-accept", "plan,apply,policy,assessment", "-auto-update=disabled", "-log-level", "trace", "-log-json")
		} else {
			command.Env = append(command.Env, "TFC_ADDRESS="+server.URL, "TFC_AGENT_TOKEN="+pool.Token.Token, "TFC_AGENT_NAME=drop-in",
				"TFC_AGENT_DATA_DIR="+data, "TFC_AGENT_CACHE_DIR="+home, "TFC_AGENT_SINGLE=true", "TFC_AGENT_ACCEPT=plan,apply,policy,assessment",
				"TFC_AGENT_AUTO_UPDATE=minor", "TFC_AGENT_LOG_LEVEL=TRACE", "TFC_AGENT_LOG_JSON=true")
		}
		run := pool.NewWorkspace("app", nil).StartPlan(trivial())

		log := command.Run(t).Exits(0).Has(`"level":"DEBUG"`, run.ID).Lacks(pool.Token.Token)
		for line := range strings.Lines(log.String()) {
			if !json.Valid([]byte(line)) {
				t.Errorf("a line of the log is not JSON: %s", line)
			}
		}
		run.Await(tfe.RunPlanned).Plan.Log().Has("on agent drop-in")
		pool.AwaitAgent("drop-in", "exited")
		awaitTidy(t, data)
	})
}

func TestBadAgentSettingIsRefusedByName(t *testing.T) {
	t.Parallel()
	lab.Cases(t, map[string]lab.AgentConfig{
		"TFC_ADDRESS":            {Env: []string{"TFC_ADDRESS="}},
		"TFC_AGENT_TOKEN":        {Env: []string{"TFC_AGENT_TOKEN="}},
		"TFC_AGENT_HOOK_TIMEOUT": {Env: []string{"TFC_AGENT_HOOK_TIMEOUT=601"}},
		"--accept":               {Args: []string{"-accept", "plan,aply"}},
		"--slots":                {Args: []string{"--slots", "0"}},
		"--request-forwarding":   {Args: []string{"-request-forwarding"}},
		"--hyok":                 {Args: []string{"-hyok"}},
		"--allow-path":           {Args: []string{"--allow-path", "missing"}},
		"--pass-env":             {Args: []string{"--pass-env", "NAME=value"}},
	}, func(t *testing.T, config lab.AgentConfig) {
		refusesInOneLine(t, newPool(t).LaunchAgent(config)).Has(filepath.Base(t.Name()))
	})
}

func refusesInOneLine(t *testing.T, agent *lab.Agent) lab.Text {
	t.Helper()
	result := agent.Wait().Exits(1)
	if strings.Count(result.String(), "\n") != 1 {
		t.Errorf("the agent did not explain itself in one line:\n%s", result)
	}
	return result.Text
}

func TestAgentTakesOnlyTheJobsThatItAccepts(t *testing.T) {
	t.Parallel()
	s := newScene(t, lab.SharedServer(t))
	planner := s.startAgent("-accept", "plan").agent
	s.start(holds{}).Await(tfe.RunApplyQueued)
	// Applies go first, so a planner that would take one has passed it over by now.
	s.pool.NewWorkspace("later", nil).StartPlan(trivial()).Await(tfe.RunPlanned)
	lab.Equal(t, "status", s.run.Read().Status, tfe.RunApplyQueued)

	s.startAgent("-accept", "apply").endsWell()
	s.run.Apply.Log().Has("on agent " + s.agent.Name)
	s.agent.Output().Lacks("phase=plan")
	awaitTidy(t, planner.DataDir)
}

func TestPlanOfOneSingleAgentAppliesOnAnother(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Engines(), func(t *testing.T, engine lab.Engine) {
		lab.Cases(t, map[string]bool{"same path": true, "another path": false}, func(t *testing.T, samePath bool) {
			pool := newPool(t)
			ws := pool.NewWorkspace("app", lab.Attrs{"engine": engine})
			run := ws.StartApply(lab.Config(`
resource "random_id" "suffix" { byte_length = 4 }
data "local_command" "pack" {
  command   = "sh"
  arguments = ["-c", "mkdir -p build && echo made in the plan >build/bundle"]
}
resource "terraform_data" "deploy" {
  input = data.local_command.pack.exit_code
  provisioner "local-exec" { command = "cat build/bundle" }
}`))
			planner := pool.StartAgent(lab.AgentConfig{Args: []string{"-single"}})
			planner.Wait().Exits(0)
			lab.Equal(t, "status", run.Read().Status, tfe.RunApplyQueued)
			lab.Check(t, os.RemoveAll(planner.DataDir))

			config := lab.AgentConfig{Args: []string{"-single"}}
			if samePath {
				config.DataDir = planner.DataDir
			}
			applier := pool.StartAgent(config)
			applier.Wait().Exits(0)
			log := run.Await(tfe.RunApplied).Apply.Log().Has("on agent "+applier.Name, "made in the plan", "random_id.suffix: Creation complete")
			if samePath {
				log.Lacks("Warning")
			} else {
				log.Has("Warning", planner.DataDir, applier.DataDir)
			}
		})
	})
}

func TestSlotsBoundTheJobsAtOnce(t *testing.T) {
	t.Parallel()
	pool := newPool(t)
	agent := pool.StartAgent(lab.AgentConfig{Args: []string{"--slots", "2"}})
	var gates []*lab.Gate
	for i := range 2 {
		gates = append(gates, sceneIn(t, pool.NewWorkspace(fmt.Sprint("held-", i), nil)).reachApply())
	}
	waiting := pool.NewWorkspace("waiting", nil).StartApply(trivial())
	waiting.Await(tfe.RunPlanQueued).Reason().Has("a free agent")
	listed := pool.AwaitAgent(agent.Name, "busy")
	lab.Equal(t, "slots and jobs", []int{listed.Slots, len(listed.Jobs)}, []int{2, 2})

	gates[0].Open()
	waiting.Await(tfe.RunApplied)
}

func stopSignals() []syscall.Signal {
	return []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT}
}

func TestIdleAgentExitsOnASignal(t *testing.T) {
	t.Parallel()
	lab.Each(t, stopSignals(), func(t *testing.T, signal syscall.Signal) {
		pool := newPool(t)
		agent := pool.StartAgent(lab.AgentConfig{})
		agent.Signal(signal).Wait().Exits(0).Lacks("level=WARN", "level=ERROR")
		lab.Equal(t, "status", pool.Agents()[0].Status, "exited")
	})
}

func TestBusyAgentFinishesItsJobAndTakesNoOther(t *testing.T) {
	t.Parallel()
	lab.Each(t, stopSignals(), func(t *testing.T, signal syscall.Signal) {
		s := newScene(t, lab.SharedServer(t)).startAgent()
		gate := s.reachApply()
		other := s.pool.NewWorkspace("other", nil).StartApply(trivial())
		s.agent.Signal(signal).Await("stopping once the jobs under way have ended")
		lab.Equal(t, "status while it finishes", s.pool.Agents()[0].Status, "busy")

		gate.Open()
		s.agent.Wait().Exits(0)
		lab.Equal(t, "status of the agent", s.pool.Agents()[0].Status, "exited")
		lab.Equal(t, "statuses of the runs", []tfe.RunStatus{s.run.Read().Status, other.Read().Status}, []tfe.RunStatus{tfe.RunApplied, tfe.RunPlanQueued})
		other.Action("cancel").OK()
		s.startAgent().endsWell()
	})
}

func TestSecondSignalEndsTheAgentAndNotItsApply(t *testing.T) {
	t.Parallel()
	s := newScene(t, lab.SharedServer(t)).startAgent()
	gate := s.reachApply()
	s.agent.Signal(syscall.SIGTERM).Await("a second signal stops at once")
	s.agent.Signal(syscall.SIGINT).Wait().Exits(0)
	lab.Equal(t, "status", s.pool.Agents()[0].Status, "exited")

	gate.Open()
	s.run.Await(tfe.RunApplied)
	s.startAgent().endsWell()
}
