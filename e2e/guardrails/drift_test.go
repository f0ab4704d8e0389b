//go:build linux

package guardrails_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
)

const driftingConfig = `
provider "kubernetes" {
  host                   = %q
  cluster_ca_certificate = %q
  client_certificate     = %q
  client_key             = %q
}
resource "kubernetes_config_map_v1" "app" {
  metadata { generate_name = "drifting-" }
  data = { colour = "blue" }
}
resource "kubernetes_config_map_v1" "quiet" {
  metadata { generate_name = "quiet-" }
}
output "name" { value = kubernetes_config_map_v1.app.metadata[0].name }
`

// drifting is a workspace that has applied a config map, and a kubectl to meddle with it.
type drifting struct {
	*lab.Workspace
	headland *lab.CLI
	// kubectl runs a verb on the config map.
	kubectl func(verb string, args ...string) lab.Result
}

func newDrifting(t *testing.T, server *lab.Server, more string) drifting {
	t.Helper()
	cluster, ws := lab.SharedCluster(t), server.NewOrg().NewWorkspace("app", nil)
	ws.Apply(lab.Config(fmt.Sprintf(driftingConfig, cluster.URL, cluster.CA, cluster.Certificate, cluster.Key) + more))
	outputs, err := server.TFE().StateVersionOutputs.ReadCurrent(t.Context(), ws.ID)
	lab.Check(t, err)
	common := []string{"configmap", fmt.Sprint(outputs.Items[0].Value), "--kubeconfig", cluster.Kubeconfig(t, ""), "--cache-dir", lab.TempDir(t)}
	return drifting{ws, server.Headland(nil), func(verb string, args ...string) lab.Result {
		result := lab.Command{Path: lab.Tool(t, "kubectl", "kubectl"), Args: slices.Concat([]string{verb}, common, args)}.Run(t)
		result.Exits(0)
		return result
	}}
}

func (d drifting) drift(args ...string) lab.Result {
	return d.headland.Run(slices.Concat([]string{"drift"}, args, []string{"-w", d.Slug()})...)
}

// listen returns the triggers of what a webhook has been sent, once the last of them is a run's.
// A receiver gets its notifications in order, so none from before that run is still on its way.
func listen(t *testing.T, server *lab.Server, ws *lab.Workspace) func() []string {
	t.Helper()
	var mu sync.Mutex
	var heard []string
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var payload struct {
			Trigger       string
			Notifications []struct{ Trigger string }
		}
		if err := json.NewDecoder(r.Body).Decode(&payload); err != nil {
			t.Error(err)
		}
		for _, n := range payload.Notifications {
			payload.Trigger = n.Trigger
		}
		mu.Lock()
		defer mu.Unlock()
		heard = append(heard, payload.Trigger)
	}))
	t.Cleanup(receiver.Close)
	server.Request(http.MethodPost, ws.Path("notification-configurations"), lab.Document("notification-configurations", lab.Attrs{
		"name": "ops", "destination-type": "generic", "url": receiver.URL, "enabled": true,
		"triggers": []string{"assessment:drifted", "assessment:failed", "assessment:check_failure", "run:completed"},
	})).OK()
	return func() (triggers []string) {
		lab.Eventually(t, "the notification of the run", func() bool {
			mu.Lock()
			defer mu.Unlock()
			triggers = slices.Clone(heard)
			return triggers[len(triggers)-1] == "run:completed"
		})
		return triggers
	}
}

func TestDriftInAClusterIsFoundReportedOnceAndReverted(t *testing.T) {
	t.Parallel()
	server := lab.StartServer(t, lab.ServerConfig{Args: []string{"--outbound-allow", "127.0.0.1/32"}})
	d := newDrifting(t, server, "")
	heard, stateID := listen(t, server, d.Workspace), d.Read().CurrentStateVersion.ID

	d.kubectl("patch", "-p", `{"data": {"colour": "red"}}`)
	for range 2 {
		d.drift("check").Exits(2).Has("1 resource drifted", "kubernetes_config_map_v1.app was changed outside", `data.colour: "blue" -> "red"`)
	}
	if now := d.Read(); now.CurrentStateVersion.ID != stateID || now.Locked || len(d.Runs()) != 1 {
		t.Errorf("the checks left the workspace with %d runs, as %+v", len(d.Runs()), now)
	}
	browser := server.Browser()
	browser.Open("/app/" + d.Org.Name).Page.Has("1 resource drifted")
	browser.Open("/app/"+d.Org.Name+"/workspaces/app/drift").Page.Has("data.colour", "Revert the drift")

	d.drift("revert", "--yes").Exits(0)
	d.kubectl("get", "-o", "jsonpath={.data.colour}").Has("blue")
	if got, want := heard(), []string{"verification", "assessment:drifted", "run:completed"}; !slices.Equal(got, want) {
		t.Errorf("the webhook heard %q, want %q", got, want)
	}
	d.headland.OK("drift", "list", d.Org.Name).Has("No check has found anything")
}

func TestAScheduleFindsDriftAndAFailingCheckWhichAreAccepted(t *testing.T) {
	t.Parallel()
	server := lab.StartServer(t, lab.ServerConfig{Args: []string{"--outbound-allow", "127.0.0.1/32", "--drift-interval", "1s"}})
	d := newDrifting(t, server, `
check "open" {
  assert {
    condition     = kubernetes_config_map_v1.app.data.colour == "green"
    error_message = "The light is not green."
  }
}`)
	heard := listen(t, server, d.Workspace)
	d.kubectl("patch", "-p", `{"data": {"colour": "red"}}`)
	d.drift("enable", "--every", "soon").Exits(1).Has("assessment-interval", `"6h"`)
	d.drift("enable").Exits(0)
	lab.Eventually(t, "the first check", func() bool {
		return server.Request(http.MethodGet, d.Path("current-assessment-result"), nil).Succeeded()
	})
	d.drift("disable").Exits(0)
	// This one is the last, whether it starts a check or joins the schedule's.
	d.drift("check").Exits(2).Has("1 resource drifted, 1 check failing", "check.open: fail", "The light is not green.")

	result := "assessment-results/" + server.Get(d.Path("current-assessment-result")).ID
	for file, want := range map[string]string{"json-output": "resource_drift", "json-schema": "kubernetes_config_map_v1", "log-output": "1 to change", "sanitized-plan": "resource_drift"} {
		server.Request(http.MethodGet, result+"/"+file, nil).OK().Text().Has(want)
	}

	d.drift("accept", "--yes").Exits(0)
	d.kubectl("get", "-o", "jsonpath={.data.colour}").Has("red")
	if got, want := heard(), []string{"verification", "assessment:drifted", "assessment:check_failure", "run:completed"}; !slices.Equal(got, want) {
		t.Errorf("the webhook heard %q, want %q", got, want)
	}
	d.drift("revert", "--yes").Exits(1).Has("out of date")
	d.drift("check").Exits(2)
	d.drift("show").Exits(0).Has("No drift, 1 check failing", "has not drifted; a run would update it", `data.colour: "red" -> "blue"`)
}
