//go:build linux

package cluster_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/internal/platform/certs"
)

func gated(gate *lab.Gate) lab.Files {
	return lab.Config(fmt.Sprintf("resource \"terraform_data\" \"slow\" {\n provisioner \"local-exec\" { command = %q }\n}", gate.Command()))
}

func TestMetricsFollowRunsAndHaveWhatTheAlertsAskFor(t *testing.T) {
	t.Parallel()
	lab.Cases(t, map[string]bool{"sqlite": false, "postgres": true}, func(t *testing.T, postgres bool) {
		server := lab.StartServer(t, lab.ServerConfig{Postgres: postgres, Args: []string{"--lease", "4s"}})
		scrape := func() lab.Text { return server.RequestAs("", http.MethodGet, "/metrics", nil).OK().Text() }
		org, gate := server.NewOrg(), server.NewGate()
		org.NewWorkspace("broken", nil).StartPlan(lab.Config("nonsense {}")).Await(tfe.RunErrored)
		pool := org.NewPool("inside")
		run := pool.NewWorkspace("app", nil).StartApply(gated(gate))
		scrape().Has(
			`headland_queue_depth{pool="`+pool.ID+`"} 1`, `headland_agents{pool="`+pool.ID+`"} 0`, `headland_agents{pool="built-in"} 1`,
			`headland_phase_duration_seconds_count{outcome="errored",phase="plan"} 1`, "headland_lost_applies 0", "headland_database_up 1",
		)

		agent := pool.StartAgent(lab.AgentConfig{})
		gate.AwaitArrival()
		agent.Host.Kill()
		run.Await(tfe.RunErrored)
		all := scrape().Lacks(org.Name, pool.Name).Has(
			`headland_queue_wait_seconds_count{phase="apply",pool="`+pool.ID+`"} 1`, `headland_phase_duration_seconds_count{outcome="finished",phase="plan"} 1`,
			`headland_jobs_lost_total{phase="apply"} 1`, "headland_lost_applies 1",
		)
		for _, name := range regexp.MustCompile(`headland_\w+`).FindAllString(lab.ReadFile(t, "../../deploy/prometheus/alerts.yaml"), -1) {
			all.Matches(`\b` + name + `[ {]`)
		}
	})
}

func TestARequestIsKnownByItsID(t *testing.T) {
	t.Parallel()
	server := lab.StartServer(t, lab.ServerConfig{Scheme: "http", Args: []string{"--log-level", "debug"}})
	for sent, kept := range map[string]bool{"0f9c2d7e-from-the-proxy": true, `forged" level=ERROR`: false, "": false} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+"/healthz", nil)
		lab.Check(t, err)
		request.Header.Set("X-Request-Id", sent)
		answer, err := http.DefaultClient.Do(request)
		lab.Check(t, err)
		lab.Check(t, answer.Body.Close())
		got := answer.Header.Get("X-Request-Id")
		lab.Equal(t, fmt.Sprintf("%q is kept", sent), got == sent, kept)
		lab.Eventually(t, "the request's line", func() bool {
			return regexp.MustCompile(`healthz.* request=` + got + `\n`).MatchString(server.Output().String())
		})
	}
}

func TestACertificateIsReplacedWithoutARestart(t *testing.T) {
	t.Parallel()
	dir := lab.TempDir(t)
	issue := func(name string) {
		_, err := certs.Ensure(dir, []string{"127.0.0.1", name}, time.Now())
		lab.Check(t, err)
	}
	issue("old.test")
	pair := filepath.Join(dir, "server")
	server := lab.Command{
		Path: lab.Binary(), Dir: lab.TempDir(t), Env: []string{"HOME=" + dir},
		Args: []string{"server", "--offline", "--listen", "127.0.0.1:0", "--tls-cert", pair + ".pem", "--tls-key", pair + "-key.pem"},
	}.Start(t).Await("msg=listening")
	address := regexp.MustCompile(`address=(127.0.0.1:\d+)`).FindStringSubmatch(server.Output().String())[1]
	presents := func(name string) bool {
		conn, err := tls.Dial("tcp", address, &tls.Config{InsecureSkipVerify: true})
		lab.Check(t, err)
		defer conn.Close()
		return conn.ConnectionState().PeerCertificates[0].VerifyHostname(name) == nil
	}

	lab.Check(t, os.WriteFile(pair+".pem", []byte("half written"), 0o600))
	server.Await("loading the server's certificate")
	lab.Equal(t, "the last good certificate is still presented", presents("old.test"), true)
	issue("new.test")
	lab.Eventually(t, "the new certificate", func() bool { return presents("new.test") })
}

// systemd cannot run here, so this does what the units tell it to.
func TestAnApplyOutlivesARestartOfEitherUnit(t *testing.T) {
	t.Parallel()
	unit := func(name string) lab.Text { return lab.NewText(t, name, lab.ReadFile(t, "../../deploy/systemd", name)) }
	unit("headland.service").Has("KillMode=process").Lacks("KillSignal=", "ExecStop=")
	unit("headland-agent.service").Has("KillMode=process", "ExecStop=-/bin/kill -TERM $MAINPID", "KillSignal=SIGINT")

	server := lab.StartServer(t, lab.ServerConfig{})
	org, inServer, inAgent := server.NewOrg(), server.NewGate(), server.NewGate()
	pool := org.NewPool("inside")
	agent := pool.StartAgent(lab.AgentConfig{})
	runs := []*lab.Run{org.NewWorkspace("near", nil).StartApply(gated(inServer)), pool.NewWorkspace("far", nil).StartApply(gated(inAgent))}
	inServer.AwaitArrival()
	inAgent.AwaitArrival()

	agent.Signal(syscall.SIGTERM).Signal(syscall.SIGINT).Wait()
	server.Restart()
	inServer.Open()
	inAgent.Open()
	for _, run := range runs {
		run.Await(tfe.RunApplied).Apply.Log().Has("Apply complete! Resources: 1 added")
	}
}
