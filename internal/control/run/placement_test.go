package run

import (
	"testing"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/mirror"
)

func TestAJobSuitsTheAgentsThatCanGetItsBuild(t *testing.T) {
	both := []agentproto.Phase{agentproto.Plan, agentproto.Apply}
	agents := map[string]agentproto.Profile{
		"own":     {Accept: both, Platform: "linux_amd64", Engines: []agentproto.Build{{Engine: agentproto.OpenTofu, Version: "1.9.1"}}, Programs: []string{"on-path"}},
		"bare":    {Accept: both, Platform: "linux_amd64"},
		"foreign": {Accept: both, Platform: "linux_arm64"},
	}
	held := []mirror.Artifact{{Key: mirror.Key{Name: "tofu", Version: "1.9.1", Platform: "linux_amd64"}, Program: "uploaded"}}
	for _, c := range []struct {
		version, program string
		held             []mirror.Artifact
		want             string
	}{
		{"latest", "", nil, "own "},
		{"latest", "", held, "own bare "},
		{"~> 1.10", "", held, ""},
		{"1.9.1", "on-path", held, "own "},
		{"1.9.1", "uploaded", held, "own bare "},
		{"1.9.1", "uploaded", nil, ""},
	} {
		queued, got := candidate{job: job{Phase: agentproto.Apply}, Engine: agentproto.OpenTofu, Version: c.version}, ""
		queued.Pin.V.Program = c.program
		for _, name := range []string{"own", "bare", "foreign"} {
			if queued.suits(agents[name], c.held) {
				got += name + " "
			}
		}
		if got != c.want {
			t.Errorf("%s %q with %d held suits %q, want %q", c.version, c.program, len(c.held), got, c.want)
		}
	}
}
