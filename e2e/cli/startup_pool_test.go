package cli_test

import (
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestServerMakesAPoolWithAChosenToken(t *testing.T) {
	t.Parallel()
	const first, second = "the-first-token-of-agents", "the-second-token-of-agents"
	server := lab.StartServer(t, lab.ServerConfig{Args: []string{"--slots=0", "--agent-pool=main/cluster", "--agent-token=" + first}})
	agent := func(token string) *lab.Process {
		return lab.HeadlandAlone(t, nil, "TFC_ADDRESS="+server.URL, "TFC_AGENT_TOKEN="+token, "HEADLAND_CA_FILE="+server.CAFile()).Start("agent")
	}
	mode := func() string { return server.Get("organizations/main").Attr("default-execution-mode") }
	agent(first).Await("agent joined")
	if got := mode(); got != "agent" {
		t.Errorf("the new organization's mode is %s, want agent", got)
	}

	_, err := server.TFE().Organizations.Update(t.Context(), "main", tfe.OrganizationUpdateOptions{DefaultExecutionMode: new("remote")})
	lab.Check(t, err)
	server.Restart("--agent-token=" + second)
	agent(second).Await("agent joined")
	agent(first).Wait().Exits(1).Has("token")
	if got := mode(); got != "remote" {
		t.Errorf("a restart changed the organization's mode to %s", got)
	}

	for want, flags := range map[string][]string{
		"go together":           {"--agent-pool=main/cluster"},
		"must be ORG/NAME":      {"--agent-pool=cluster", "--agent-token=" + first},
		"short enough to guess": {"--agent-pool=main/cluster", "--agent-token=abc"},
		"must differ":           {"--agent-pool=main/cluster", "--agent-token=" + first, "--admin-token=" + first},
	} {
		lab.HeadlandAlone(t, nil).Fails(append([]string{"server"}, flags...)...).Has(want)
	}
}
