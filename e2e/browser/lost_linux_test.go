package browser_test

import (
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestALostApplyShowsTheWayToRecover(t *testing.T) {
	s := newScene(t, lab.ServerConfig{Args: []string{"--lease", "5s"}})
	pool, planning, applying := s.NewPool("private"), s.Server.NewGate(), s.Server.NewGate()
	agent := pool.StartAgent(lab.AgentConfig{})
	ws := pool.NewWorkspace("app", nil)
	planning.Open()
	run := ws.StartApply(stages(planning, applying))

	tab := s.tab.Open(runPath(ws, run)).See("terraform_data.database In progress")
	agent.Host.Kill()
	tab.See("The apply was lost, and holds the workspace", "terraform_data.network created", "terraform_data.database create began", "to = terraform_data.network")
	tab.Inspect("run-lost").Click("Acknowledge and free the workspace").See("Acknowledged by admin")
	lab.Equal(t, "whether the workspace is locked", ws.Read().Locked, false)
}
