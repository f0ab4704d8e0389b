//go:build linux

package connections_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

// The restapi provider stands in for LXD's, and is pointed at the directory that that one reads.
const lxdConfig = `
variable "exchange" {}

provider "restapi" {
  uri            = yamldecode(file("~/.config/lxc/config.yml")).remotes.lab.addr
  cert_string    = file("~/.config/lxc/client.crt")
  key_string     = file("~/.config/lxc/client.key")
  root_ca_string = file("~/.config/lxc/servercerts/lab.crt")
  id_attribute   = "name"
}

resource "restapi_object" "profile" {
  path                    = "/1.0/profiles"
  object_id               = "web"
  ignore_server_additions = true
  data                    = jsonencode({ name = "web", description = %q })
}

resource "terraform_data" "container" {
  depends_on = [restapi_object.profile]
  provisioner "local-exec" {
    command = "lxc launch -q busybox web1 -p default -p web </dev/null && echo inside: $(lxc exec web1 -- hostname) && tee ${var.exchange}/key <~/.config/lxc/client.key"
  }
}
`

func TestLXD(t *testing.T) {
	t.Parallel()
	lxd := lab.StartLXD(t)
	org := lab.SharedServer(t).NewOrg()
	pool := org.NewPool("rack")
	agent := pool.StartAgent(lab.AgentConfig{})
	ws := pool.NewWorkspace("app", nil)
	exchange := org.Server.ExchangeDir()
	ws.AddVar(lab.Var{Key: "exchange", Value: exchange})
	headland := org.Server.Headland(nil)
	add := func(name string, flags ...string) lab.Result {
		return headland.Run(append([]string{"connection", "add", "lxd", org.Name + "/" + name, "--pool=rack"}, flags...)...)
	}

	// The token is as a terminal wrapped it.
	token := lxd.Token("by-token")
	add("lab", "--token="+token[:70]+"\r\n"+token[70:], "--attach=app").Exits(0).Has("The token was redeemed", "from the agent "+agent.Name)
	lxd.Admin("config", "trust", "list").Has("by-token")

	t.Log("a run launches a container and manages a profile")
	log := ws.Apply(lab.Config(fmt.Sprintf(lxdConfig, "first"))).Apply.Log().Has(`lxd connection "lab"`, "inside: web1")
	log.Lacks(strings.Split(lab.ReadFile(t, exchange, "key"), "\n")[1])
	lxd.Admin("list", "--format=csv", "--columns=nsP").Has("web1,RUNNING", "web")
	lxd.Admin("delete", "--force", "web1")
	ws.Apply(lab.Config(fmt.Sprintf(lxdConfig, "second")))
	lxd.Admin("profile", "show", "web").Has("description: second")

	t.Log("a token works once")
	add("again", "--token="+token).Exits(1).Has("refused the token", "Make a new token")

	t.Log("another fingerprint stops enrolment, and another address does not")
	token = lxd.Token("elsewhere")
	add("posing", "--token="+editToken(t, token, `"fingerprint":"`, `"fingerprint":"`+strings.Repeat("0", 64)+`","was":"`)).Exits(1).Has("Nothing was sent to it")
	token = editToken(t, token, lxd.Address, "127.0.0.1:1")
	add("moved", "--token="+token).Exits(1).Has("Nothing listens on port 1 of 127.0.0.1", "--address")
	add("moved", "--token="+token, "--address="+lxd.Address, "--replace").Exits(0).Has("The token was redeemed")

	t.Log("a certificate is trusted by hand, for another project")
	headland.Write(lab.Files{"by-hand.crt": add("by-hand", "--address="+lxd.Address).Exits(0).Stdout})
	headland.Fails("connection", "check", org.Name+"/by-hand").Has("does not trust the client certificate")
	lxd.Admin("project", "create", "other")
	lxd.Admin("config", "trust", "add", headland.Dir+"/by-hand.crt", "--restricted", "--projects=other")
	headland.Fails("connection", "check", org.Name+"/by-hand").Has(`trusted, but not for the project "default"`)

	t.Log("a run without the connection has none of its files")
	headland.OK("connection", "detach", org.Name+"/lab", "--workspace=app")
	ws.StartPlan(lab.Config(fmt.Sprintf(lxdConfig, "third"))).Await(tfe.RunErrored).Plan.Log().Has("no file exists")
}

func editToken(t *testing.T, token, old, replacement string) string {
	t.Helper()
	text, err := base64.StdEncoding.DecodeString(token)
	lab.Check(t, err)
	lab.NewText(t, "the token", string(text)).Has(old)
	return base64.StdEncoding.EncodeToString([]byte(strings.Replace(string(text), old, replacement, 1)))
}
