package cli_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

const chartPassword = "m4rker-0f-charts"

// newChartRepository returns the URL of one that wants chartPassword.
func newChartRepository(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != chartPassword {
			http.Error(w, "who are you?", http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, "apiVersion: v1\nentries: {private-chart: []}\n")
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func authorityEndingIn(t *testing.T, lifetime time.Duration) string {
	public, private, err := ed25519.GenerateKey(nil)
	lab.Check(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "old-ca"}, NotAfter: time.Now().Add(lifetime)}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: got(x509.CreateCertificate(rand.Reader, template, template, public, private))}))
}

func TestABusyAgentChecksAConnectionAndRunsKeepItsSecret(t *testing.T) {
	t.Parallel()
	server := lab.StartServer(t, lab.ServerConfig{Args: allowLoopback})
	org, charts, gate, hook := server.NewOrg(), newChartRepository(t), server.NewGate(), newReceiver(t)
	pool := org.NewPool("dmz")
	agent, ws := pool.StartAgent(lab.AgentConfig{Args: []string{"--slots", "1"}}), pool.NewWorkspace("app", nil)
	send := func(method, path string, attrs lab.Attrs) lab.Response {
		return server.Request(method, path, lab.Document("connections", attrs)).OK()
	}
	login := func(password, ca string) lab.Attrs {
		return lab.Attrs{"name": "charts", "agent-pool-id": pool.ID, "kind": "registry", "address": charts, "username": "robot", "password": password, "ca": ca}
	}
	subscribe(ws, "generic", lab.Attrs{"url": hook.url, "triggers": []string{"run:errored"}}).OK()

	busy := ws.StartPlan(heldAt(gate))
	gate.AwaitArrival()
	path := "connections/" + send(http.MethodPost, org.Path("connections"), login("wrong-password", "")).Resource().ID
	checked := func() lab.Text { return server.Request(http.MethodGet, path+"?wait-while=checking", nil).OK().Text() }
	checked().Has(`"status":"failed"`, "refused the login of robot", agent.Name)
	send(http.MethodPost, path+"/attachments", lab.Attrs{"workspace-id": ws.ID})
	send(http.MethodPatch, path, login(chartPassword, authorityEndingIn(t, 72*time.Hour)))
	checked().Has(`"status":"passed"`, "The authority certificate").Lacks(`"failed"`, chartPassword)
	send(http.MethodPost, path+"/actions/check", nil)
	checked().Has(`"status":"passed"`)
	gate.Open()
	busy.Await(tfe.RunPlanned).Action("discard").OK()

	config := provisioned(`cat "$HELM_CONFIG_HOME/repositories.yaml" "$HELM_CACHE_HOME/repository/charts-index.yaml"`)
	config["copy.tf"] = `output "copy" { value = file(pathexpand("~/.config/helm/repositories.yaml")) }`
	run := ws.CreateRun(tfe.RunCreateOptions{ConfigurationVersion: ws.Upload(config)}).Await(tfe.RunPlanned)
	lab.Eventually(t, "the kept plan to hold no credential", func() bool { return !holds(agent.DataDir, chartPassword) })
	run.Action("apply").OK()
	run.Await(tfe.RunApplied).Apply.Log().Has(`Using registry connection "charts"`, "username: robot", "private-chart").Lacks(chartPassword)
	send(http.MethodPatch, path, login("a-renewed-password", ""))
	run.Plan.Get("json-output-redacted").OK().Text().Has("username: robot").Lacks(chartPassword)

	run = ws.CreateRun(tfe.RunCreateOptions{ConfigurationVersion: ws.Upload(lab.Config(pair))}).Await(tfe.RunPlanned)
	another := send(http.MethodPost, org.Path("connections"), lab.Attrs{"name": "lab", "kind": "lxd", "address": strings.TrimPrefix(charts, "http://")}).Resource()
	send(http.MethodPost, "connections/"+another.ID+"/attachments", lab.Attrs{"workspace-id": ws.ID})
	run.Action("apply").OK()
	run.Await(tfe.RunErrored).Apply.Log().Has("connections have changed since the plan")
	manages(t, ws, "terraform_data.first", "terraform_data.second")
	server.Output().Lacks(chartPassword)

	// They come in order: the verification, the certificate once for two checks, and the failed run.
	calls := hook.await(http.StatusOK, 3)
	lab.NewText(t, "the second notification", string(calls[1].body)).Has("Certificate Expiring", "old-ca")
	lab.NewText(t, "the third notification", string(calls[2].body)).Has(run.ID)
}

// holds reports whether a file beneath dir has the text.
func holds(dir, text string) (found bool) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error { // files come and go
		if err == nil && entry.Type().IsRegular() {
			content, _ := os.ReadFile(path)
			found = found || strings.Contains(string(content), text)
		}
		return nil
	})
	return found
}
