//go:build linux

package guardrails_test

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/e2e/lab/forges"
	"github.com/headland-iac/headland/internal/forge"
)

func TestAMigrationStartsNothing(t *testing.T) {
	f := forges.Start(t, forge.GitHub)
	server := lab.StartServer(t, lab.ServerConfig{Scheme: "http", Args: []string{"--outbound-allow", "127.0.0.1/32"}})
	from, to, cli := server.NewOrg(), server.NewOrg(), server.Headland(nil)
	repository := f.NewRepository(t, "infra", lab.Files{"net/main.tf": `resource "terraform_data" "a" {}`})
	net := repository.FollowedIn(from)("net", nil)
	lab.Eventually(t, "the first fetch", func() bool { return net.Read().CurrentConfigurationVersion != nil })
	net.Patch(lab.Attrs{"auto-apply": true, "queue-all-runs": true}).OK()
	net.AddVar(lab.Var{Key: "password", Value: "Open-sesame-7", Sensitive: true})
	net.PushState(lab.NewState("net", 1, "net"))
	other := repository.FollowedIn(to)("other", lab.Attrs{"working-directory": "net"})
	server.Request(http.MethodPatch, "projects/"+other.Read().Project.ID, lab.Document("projects", lab.Attrs{"auto-destroy-activity-duration": "1h"})).OK()

	_, private, err := ed25519.GenerateKey(nil)
	lab.Check(t, err)
	der, err := x509.MarshalPKCS8PrivateKey(private)
	lab.Check(t, err)
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	keyID := server.Request(http.MethodPost, from.Path("ssh-keys"), lab.Document("ssh-keys", lab.Attrs{"name": "deploy", "value": key})).Resource().ID
	server.Request(http.MethodPatch, net.Path("relationships/ssh-key"), lab.Document("workspaces", lab.Attrs{"id": keyID})).OK()
	member := func(o *lab.Org) string {
		return server.Request(http.MethodPost, o.Path("organization-memberships"), lab.Document("organization-memberships", lab.Attrs{"email": "dev@example.com"})).Resource().ID
	}
	team := server.Request(http.MethodPost, from.Path("teams"), lab.Document("teams", lab.Attrs{"name": "ops"})).Resource().ID
	server.Request(http.MethodPost, "teams/"+team+"/relationships/organization-memberships", json.RawMessage(`{"data": [{"id": "`+member(from)+`"}]}`)).OK()

	secrets := map[string]string{"git-connections/" + net.Read().VCSRepo.OAuthTokenID: other.Read().VCSRepo.OAuthTokenID}
	move := func(more ...string) lab.Result {
		text, err := json.Marshal(secrets)
		lab.Check(t, err)
		cli.Write(lab.Files{"secrets.json": string(text)})
		return cli.Run(append([]string{"migrate", server.URL + "/" + from.Name, "--to", to.Name, "--secrets=secrets.json"}, more...)...)
	}
	move("--verify").Exits(2).Has("until it has all of its variables", "is exempted", "ssh-keys/deploy", "invite dev@example.com")
	moved := to.Workspace("net")
	if w := moved.Read(); w.VCSRepo != nil || w.AutoDestroyAt.IsSpecified() && !w.AutoDestroyAt.IsNull() {
		t.Errorf("it follows %v, and is destroyed at %v", w.VCSRepo, w.AutoDestroyAt)
	}

	member(to)
	uploaded := moved.Read().CurrentConfigurationVersion.ID
	secrets["workspaces/net/terraform/password"], secrets["ssh-keys/deploy"] = "Open-sesame-7", key
	move().Exits(0).Has("at both ends", "1 SSH key", "ops gets the members dev@example.com").Lacks("PRIVATE KEY")
	lab.Eventually(t, "the first fetch here", func() bool { return moved.Read().CurrentConfigurationVersion.ID != uploaded })
	if w := moved.Read(); w.CurrentRun != nil || w.SSHKey == nil {
		t.Errorf("it has the run %v and the key %v", w.CurrentRun, w.SSHKey)
	}

	to.NewWorkspace("x-net", nil)
	move("--prefix=x-").Exits(1).Has("is set to destroy its resources").Lacks("gets the members")
}

func TestAMigrationNoticesASourceThatMovesOn(t *testing.T) {
	server := lab.StartServer(t, lab.ServerConfig{Scheme: "http", Args: []string{"--slots=0"}})
	from, to := server.NewOrg(), server.NewOrg()
	net, serial := from.NewWorkspace("net", nil), int64(0)
	write := func(times int) {
		for range times {
			serial++
			state := lab.NewState("net", serial, "")
			state.Raw = fmt.Appendf(nil, `{"serial":%d,"lineage":"net","meta":{},"encrypted_data":"b3BhcXVl","encryption_version":"v0"}`, serial)
			net.PushState(state)
		}
	}
	write(2)

	target, err := url.Parse(server.URL)
	lab.Check(t, err)
	var arrived atomic.Bool
	written := make(chan struct{})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/import") {
			arrived.Store(true)
			select {
			case <-written:
			case <-t.Context().Done():
			}
		}
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	cli := lab.HeadlandAlone(t, nil, "HEADLAND_ADDRESS="+proxy.URL, "HEADLAND_TOKEN="+server.Token, "HEADLAND_MIGRATE_SOURCE_TOKEN="+server.Token)
	args := []string{"migrate", server.URL + "/" + from.Name, "--to", to.Name, "--current-only"}
	first := cli.Start(args...)
	lab.Eventually(t, "a state to be on its way", arrived.Load)
	write(2)
	close(written)
	first.Wait().Exits(1).Has("the source got a newer state")

	cli.OK(args...).Has("1 workspace and 1 state")
	write(2)
	cli.OK(args...).Has("1 workspace and 1 state")
	all := checksums(net)
	lab.Equal(t, "the states here", checksums(to.Workspace("net")), []string{all[0], all[2], all[4]})
}
