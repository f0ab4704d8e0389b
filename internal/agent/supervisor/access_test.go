package supervisor

import (
	"testing"

	"github.com/headland-iac/headland/internal/agentproto"
)

func TestAConnectionsAuthorityJoinsThoseOfTheAgent(t *testing.T) {
	setting := agentproto.Setting{Key: "SSL_CERT_DIR", Value: "private", InHome: true, AddsTo: "/system"}
	for own, want := range map[string]string{"": "/system:/run/job/home/private", "/a:/b": "/a:/b:/run/job/home/private"} {
		j := &job{charge: &charge{dir: runDir{path: "/run"}}, env: environment{setting.Key: own}}
		j.spec = agentproto.Spec{Access: agentproto.Access{Environment: []agentproto.Setting{setting}}}
		if j.pointToAccess(); j.env[setting.Key] != want {
			t.Errorf("an agent with %q gives runs %q", own, j.env[setting.Key])
		}
	}
}
