package cli_test

import (
	"crypto/hmac"
	"crypto/sha512"
	"crypto/tls"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/internal/platform/mailer/smtptest"
)

var (
	allowLoopback = []string{"--outbound-allow", "127.0.0.1/32"}
	runTriggers   = []string{"run:created", "run:planning", "run:needs_attention", "run:applying", "run:completed", "run:errored"}
)

// receiver is a webhook's far end. It answers with status, and keeps what it was sent.
type receiver struct {
	t      *testing.T
	url    string
	status atomic.Int32

	mu    sync.Mutex
	calls []*webhook
}

type webhook struct {
	header   http.Header
	body     []byte
	answered int
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{t: t}
	r.status.Store(http.StatusOK)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		r.mu.Lock()
		defer r.mu.Unlock()
		status := int(r.status.Load())
		r.calls = append(r.calls, &webhook{request.Header, body, status})
		w.Header().Set("X-Internal", "private-answer")
		http.Error(w, "private-answer", status)
	}))
	t.Cleanup(server.Close)
	r.url = server.URL + "/secret-path"
	return r
}

// await returns the calls that were answered with a status, once there are count of them.
func (r *receiver) await(status, count int) (calls []*webhook) {
	r.t.Helper()
	lab.Eventually(r.t, fmt.Sprintf("%d calls answered with %d", count, status), func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		calls = slices.DeleteFunc(slices.Clone(r.calls), func(call *webhook) bool { return call.answered != status })
		return len(calls) >= count
	})
	return calls
}

func (w webhook) decode() (payload map[string]any) {
	_ = json.Unmarshal(w.body, &payload) // what is not JSON fails the comparison
	return payload
}

func (w webhook) event() string {
	event := w.decode()["notifications"].([]any)[0].(map[string]any)
	return fmt.Sprint(event["trigger"], " ", event["run_status"], " by ", event["run_updated_by"])
}

func subscribe(ws *lab.Workspace, destination string, attrs lab.Attrs) lab.Response {
	all := lab.Attrs{"name": "ops", "destination-type": destination, "enabled": true, "triggers": runTriggers}
	maps.Copy(all, attrs)
	return ws.Org.Server.Request(http.MethodPost, ws.Path("notification-configurations"), lab.Document("notification-configurations", all))
}

func TestWebhookHearsOfARunInOrderAndSigned(t *testing.T) {
	t.Parallel()
	lab.Cases(t, map[string]bool{"sqlite": false, "postgres": true}, func(t *testing.T, postgres bool) {
		server, hook := lab.StartServer(t, lab.ServerConfig{Args: allowLoopback, Postgres: postgres}), newReceiver(t)
		ws := server.NewOrg().NewWorkspace("app", nil)
		created := subscribe(ws, "generic", lab.Attrs{"url": hook.url, "token": "signing-key"})
		created.Text().Lacks("signing-key")

		run := ws.CreateRun(tfe.RunCreateOptions{ConfigurationVersion: ws.Upload(lab.Config(pair)), Message: new("Add a pair")}).Await(tfe.RunPlanned)
		run.Action("apply").OK()
		run.Await(tfe.RunApplied)
		ws.CreateRun(tfe.RunCreateOptions{PlanOnly: new(true)}).Await(tfe.RunPlannedAndFinished)
		ws.StartApply(provisioned("exit 1")).Await(tfe.RunErrored)

		calls := hook.await(http.StatusOK, 10)
		lab.Equal(t, "the events", labels(calls, (*webhook).event), []string{
			"verification <nil> by <nil>",
			"run:created pending by admin", "run:planning planning by <nil>", "run:needs_attention planned by <nil>",
			"run:applying applying by <nil>", "run:completed applied by <nil>",
			"run:created pending by admin", "run:planning planning by <nil>", "run:applying applying by <nil>", "run:errored errored by <nil>",
		})
		for _, call := range calls {
			signature := hmac.New(sha512.New, []byte("signing-key"))
			signature.Write(call.body)
			lab.Equal(t, "the signature", call.header.Get("X-TFE-Notification-Signature"), hex.EncodeToString(signature.Sum(nil)))
		}
		payload := calls[5].decode()
		delete(payload, "notifications")
		lab.Equal(t, "the payload", payload, map[string]any{
			"payload_version": 1.0, "notification_configuration_id": created.Resource().ID,
			"run_url": server.URL + "/app/" + ws.Slug() + "/runs/" + run.ID, "run_id": run.ID, "run_message": "Add a pair",
			"run_created_at": server.Get("runs/" + run.ID).Attr("created-at"), "run_created_by": "admin",
			"workspace_id": ws.ID, "workspace_name": "app", "organization_name": ws.Org.Name,
		})
	})
}

func TestDeliveryOutlastsAFailingReceiverAndARestart(t *testing.T) {
	t.Parallel()
	lab.Cases(t, map[string]bool{"sqlite": false, "postgres": true}, func(t *testing.T, postgres bool) {
		server, hook := lab.StartServer(t, lab.ServerConfig{Args: allowLoopback, Postgres: postgres}), newReceiver(t)
		ws := server.NewOrg().NewWorkspace("app", nil)
		id := subscribe(ws, "generic", lab.Attrs{"url": hook.url, "triggers": []string{"run:applying", "run:completed"}}).Resource().ID
		read := func() lab.Response { return server.Request(http.MethodGet, "notification-configurations/"+id, nil) }
		pending := func() []any { return read().Resource().Attributes["pending-deliveries"].([]any) }

		hook.status.Store(http.StatusInternalServerError)
		ws.Apply(lab.Config(pair))
		lab.Eventually(t, "a failure to be shown", func() bool { return pending()[0].(map[string]any)["last-error"] != nil })
		lab.Equal(t, "what is pending", len(pending()), 2)
		read().Text().Has("answered 500 Internal Server Error").Lacks("private-answer")
		server.Output().Has("will be retried").Lacks("secret-path")

		server.Kill()
		hook.status.Store(http.StatusAccepted)
		server.Start()
		calls := hook.await(http.StatusAccepted, 2)
		lab.Equal(t, "the events", labels(calls, (*webhook).event), []string{"run:applying applying by <nil>", "run:completed applied by <nil>"})
		failed := hook.await(http.StatusInternalServerError, 1)[0]
		lab.Equal(t, "the delivery's identifier", calls[0].header["X-Headland-Delivery"][0], failed.header["X-Headland-Delivery"][0])

		lab.Eventually(t, "nothing to be pending", func() bool { return len(pending()) == 0 })
		history := got(server.TFE().NotificationConfigurations.Read(t.Context(), id)).DeliveryResponses
		outcomes := labels(history, func(r *tfe.DeliveryResponse) string { return r.Code + " " + r.Successful })
		lab.Equal(t, "the history", slices.Compact(outcomes), []string{"202 true", "500 false", "200 true"})
	})
}

func TestLoopbackIsRefusedUnlessAllowed(t *testing.T) {
	t.Parallel()
	ws, hook := newWorkspace(t, nil), newReceiver(t)
	subscribe(ws, "generic", lab.Attrs{"url": hook.url}).Refused(http.StatusBadRequest).Has("not saved", "--outbound-allow 127.0.0.1/32")
	lab.Equal(t, "what was saved", len(got(ws.Org.API.NotificationConfigurations.List(t.Context(), ws.ID, nil)).Items), 0)

	id := subscribe(ws, "slack", lab.Attrs{"url": hook.url, "enabled": false}).Resource().ID
	ws.Org.Server.Request(http.MethodPost, "notification-configurations/"+id+"/actions/verify", nil).Refused(http.StatusBadRequest).Has("--outbound-allow")
	lab.Equal(t, "the calls that arrived", len(hook.await(http.StatusOK, 0)), 0)
}

func TestRunsMessageStaysTextInChats(t *testing.T) {
	t.Parallel()
	server, slack, teams := lab.StartServer(t, lab.ServerConfig{Args: allowLoopback}), newReceiver(t), newReceiver(t)
	ws := server.NewOrg().NewWorkspace("app", nil)
	for destination, hook := range map[string]*receiver{"slack": slack, "microsoft-teams": teams} {
		subscribe(ws, destination, lab.Attrs{"url": hook.url, "name": "<!here>", "triggers": []string{"run:needs_attention"}}).OK()
	}
	const message = "<!channel> [click](https://example.com) *now*"
	run := ws.CreateRun(tfe.RunCreateOptions{ConfigurationVersion: ws.Upload(lab.Config(pair)), Message: new(message + "\x1b\u202e")})
	link, headline := server.URL+"/app/"+ws.Slug()+"/runs/"+run.ID, "Run Needs Attention in "+ws.Slug()
	const plan = "Plan: 2 to add, 0 to change, 0 to destroy."

	calls := slack.await(http.StatusOK, 2)
	lab.Equal(t, "the verification", calls[0].decode()["text"], any("Verification of &lt;!here&gt; in "+ws.Slug()))
	plain := func(text string) string {
		return fmt.Sprintf(`{"type": "section", "text": {"type": "plain_text", "text": %q, "emoji": false}}`, text)
	}
	lab.Equal(t, "Slack's message", calls[1].decode(), webhook{body: fmt.Appendf(nil, `{"text": "%s: <%s|%s>", "mrkdwn": false,
		"blocks": [%s, %s, %s, %s, {"type": "section", "text": {"type": "mrkdwn", "text": "<%[2]s|%[3]s>"}}]}`,
		headline, link, run.ID, plain(headline), plain(message), plain(plan), plain("Started by admin"))}.decode())

	rich := func(text, more string) string {
		return fmt.Sprintf(`{"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": %q%s}]}`, text, more)
	}
	lab.Equal(t, "the card", teams.await(http.StatusOK, 2)[1].decode(), webhook{body: fmt.Appendf(nil, `{"type": "message", "attachments": [{
		"contentType": "application/vnd.microsoft.card.adaptive", "content": {
			"$schema": "http://adaptivecards.io/schemas/adaptive-card.json", "type": "AdaptiveCard", "version": "1.2",
			"body": [%s, %s, %s, %s], "actions": [{"type": "Action.OpenUrl", "title": "Open %s", "url": %q}]}}]}`,
		rich(headline, `, "weight": "Bolder"`), rich(message, ""), rich(plan, ""), rich("Started by admin", ""), run.ID, link)}.decode())
}

func TestMailGoesThroughTheRelay(t *testing.T) {
	t.Parallel()
	lab.Cases(t, map[string]smtptest.Config{"smtp": {Mechanism: "LOGIN"}, "smtps": {Mechanism: "PLAIN", Implicit: true}}, func(t *testing.T, config smtptest.Config) {
		donor, dir := httptest.NewTLSServer(nil), lab.TempDir(t) // for its certificate
		donor.Close()
		lab.Files{"ca.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}))}.Write(t, dir)
		config.TLS, config.User, config.Password = &tls.Config{Certificates: donor.TLS.Certificates}, "headland", "p@ss/word"
		relay, scheme := smtptest.Start(t, config), filepath.Base(t.Name())
		server := lab.StartServer(t, lab.ServerConfig{
			Args: []string{"--smtp-url", scheme + "://headland:p%40ss%2Fword@" + relay.Address, "--smtp-from", "Headland <headland@example.com>"},
			Env:  []string{"SSL_CERT_FILE=" + filepath.Join(dir, "ca.pem")},
		})
		ws := server.NewOrg().NewWorkspace("app", nil)
		id := subscribe(ws, "email", lab.Attrs{"email-addresses": []string{"ops@example.com", "unknown@example.com"}, "triggers": []string{"run:completed"}}).Resource().ID
		run := ws.Apply(lab.Config(pair))

		mail := relay.Next()
		lab.Equal(t, "the recipients", mail.Recipients, []string{"ops@example.com"})
		lab.Equal(t, "the subject", mail.Header.Get("Subject"), "Run Applied in "+ws.Slug())
		lab.NewText(t, "the mail", mail.Text).Has("2 added", server.URL+"/app/"+ws.Slug()+"/runs/"+run.ID)

		verified := got(ws.Org.API.NotificationConfigurations.Verify(t.Context(), id))
		lab.NewText(t, "the history", verified.DeliveryResponses[0].Body).Has("1 of 2 recipients", "unknown@example.com was refused")
		lab.NewText(t, "the subject", relay.Next().Header.Get("Subject")).Has("Verification of ops")
	})
}
