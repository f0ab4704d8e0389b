//go:build linux

package cluster_test

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestAnyReplicaMayBeAsked(t *testing.T) {
	t.Parallel()
	c := lab.StartReplicaSet(t, 3, "--agent-pool", "main/kubernetes", "--agent-token", rand.Text())
	pool := c.NewOrg().NewPool("private")
	pool.StartAgent(lab.AgentConfig{})

	// They started together, and made what was missing once.
	var pools struct{ Data []lab.Resource }
	c.Request(http.MethodGet, "organizations/main/agent-pools", nil).OK().Decode(&pools)
	lab.Equal(t, "pools made at start", len(pools.Data), 1)

	// A sign-in, a page and a log, with each request at another replica.
	browser, ws, gate := c.Browser(), pool.NewWorkspace("app", nil), c.NewGate()
	run := ws.StartApply(scripted("echo before\n" + gate.Command() + "\necho after"))
	run.Apply.AwaitLog("before")
	for range c.Replicas {
		browser.Open("/app/"+pool.Org.Name+"/app/runs/"+run.ID).Page.Has("Sign out", run.ID)
	}
	gate.Open()
	run.Await(tfe.RunApplied).Apply.Log().Has("before", "after")

	// Wrong passwords count together, against the client and not the balancer.
	guesser := c.NewBrowser()
	for range 10 {
		guesser.Post("/sign-in", url.Values{"login": {"admin"}, "password": {"not the password"}}).Page.Lacks("too many")
	}
	guesser.Post("/sign-in", url.Values{"login": {"admin"}, "password": {"not the password"}}).Page.Has("too many failed attempts")
	other := c.Replicas[0].NewBrowser()
	other.Header.Set("X-Forwarded-For", "192.0.2.7")
	other.Post("/sign-in", url.Values{"login": {"admin"}, "password": {"not the password"}}).Page.Lacks("too many")

	// After a rotation, one replica restarts and writes with keys that the others did not start with.
	c.Admin([]string{"--database-url", c.Postgres.URL, "--master-key-file", c.KeyFile}, "rotate-key")
	for _, r := range c.Replicas {
		lab.Eventually(t, "a replica to load the keys", func() bool { return strings.Contains(r.Output().String(), "the rotated keys are loaded") })
	}
	c.Replicas[0].Stop().Exits(0)
	c.Replicas[0].Start()
	pool.NewWorkspace("rotated", nil).Apply(scripted("echo rotated")).Apply.Log().Has("rotated")
}

func TestACLIFollowsItsApplyThroughAnOutageOfTheDatabase(t *testing.T) {
	t.Parallel()
	c := lab.StartReplicaSet(t, 2)
	pool := c.NewOrg().NewPool("private")
	agent, ws, gate := pool.StartAgent(lab.AgentConfig{}), pool.NewWorkspace("app", nil), c.NewGate()
	cli, _ := pool.Org.Init(lab.Client{Engine: lab.Tofu, Backend: lab.Remote}, ws.Name, scripted("echo before\n"+gate.Command()+"\necho after"))
	apply := cli.Start("apply", "-auto-approve").Await("(local-exec): before")

	c.Postgres.Crash()
	gate.Open()
	agent.Await("cannot reach its database")
	for _, r := range c.Replicas {
		lab.Equal(t, "/healthz", r.Request(http.MethodGet, "/healthz", nil).Status, http.StatusOK)
		lab.Equal(t, "/readyz", r.Request(http.MethodGet, "/readyz", nil).Status, http.StatusServiceUnavailable)
	}
	c.Postgres.Resume()

	apply.Wait().Exits(0).Has("(local-exec): after", "Apply complete")
	lab.Equal(t, "the resources", ws.State().Addresses(), []string{"terraform_data.script"})
}

func TestAnOutageOfTheBucketIsNamed(t *testing.T) {
	t.Parallel()
	c := lab.StartReplicaSet(t, 1)
	ws := c.NewOrg().NewWorkspace("app", nil)
	ws.Action("lock").OK()
	c.Store.Kill()
	ws.WriteState(lab.StateWrite{State: lab.NewState("ours", 1, "")}).Refused(http.StatusServiceUnavailable).Has("cannot reach its blob store")
	lab.Equal(t, "the workspace has a state", ws.HasState(), false)
}
