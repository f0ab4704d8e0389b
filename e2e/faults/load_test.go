//go:build linux

package faults_test

import (
	"fmt"
	"regexp"
	"syscall"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

var jobStarted = regexp.MustCompile(`msg="job started" (run=\S+ phase=\S+)`)

// It is not parallel: ten engines at once would starve the tests with short leases.
func TestTenAgentsClaimEachJobExactlyOnce(t *testing.T) {
	for database, jobs := range map[string]int{"sqlite": 100, "postgres": 30} {
		t.Run(database, func(t *testing.T) {
			server := lab.StartServer(t, lab.ServerConfig{Postgres: database == "postgres"})
			pool := server.NewOrg().NewPool("private")
			var agents []*lab.Agent
			for range 10 {
				agents = append(agents, pool.StartAgent(lab.AgentConfig{}))
			}
			var scenes []*scene
			want := map[string]int{}
			for i := range jobs / 2 {
				s := sceneIn(t, pool.NewWorkspace(fmt.Sprint("app-", i), nil))
				run := s.start(holds{})
				want["run="+run.ID+" phase=plan"], want["run="+run.ID+" phase=apply"] = 1, 1
				scenes = append(scenes, s)
			}
			for _, s := range scenes {
				s.run.Await(tfe.RunApplied)
				lab.Equal(t, "resources made", len(s.made()), 3)
				s.checkAccounts()
				s.neverLost()
			}

			started := map[string]int{}
			for _, agent := range agents {
				log := agent.Signal(syscall.SIGTERM).Wait().Exits(0).Has("job started").Lacks("level=WARN", "level=ERROR")
				for _, match := range jobStarted.FindAllStringSubmatch(log.String(), -1) {
					started[match[1]]++
				}
				awaitTidy(t, agent.DataDir)
			}
			lab.Equal(t, "starts of each job", started, want)
			server.Stop().Exits(0).Lacks("level=WARN", "level=ERROR")
		})
	}
}
