package connection_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/connection"
	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/credential"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
	"github.com/headland-iac/headland/internal/platform/events"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/seal"
	"github.com/headland-iac/headland/internal/testpg"
)

func TestMain(m *testing.M) { os.Exit(testpg.Main(m)) }

// world is the real services over a real database, with the test as their agents.
type world struct {
	control.Services
	// ctx makes every long poll answer at once.
	ctx   context.Context
	db    *db.DB
	admin *access.Caller
	agent fleet.Credentials
	ws    *workspace.Workspace
}

func eachWorld(t *testing.T, test func(*testing.T, *world)) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		released := make(chan struct{})
		close(released)
		w := &world{ctx: events.WithRelease(t.Context(), released), db: database}
		keys := must.Get(seal.Load(w.ctx, database, filepath.Join(t.TempDir(), "key")))
		w.Services = control.New(database, must.Get(blob.NewStore(blob.Location{Dir: t.TempDir()}, keys)), keys, control.Config{})
		w.admin = must.Get(w.Identity.Authenticate(w.ctx, must.Get(w.Identity.EnsureAdministrator(w.ctx, "", func(*db.Tx, *identity.User) error { return nil }))))
		w.agent = w.join(w.Fleet.BuiltInToken())
		must.Get(w.Organizations.Create(w.ctx, w.admin, org.Settings{Name: new("org")}))
		w.ws = must.Get(w.Workspaces.Create(w.ctx, w.admin, "org", workspace.Settings{Name: new("app")}))
		test(t, w)
	})
}

func (w *world) join(token string) fleet.Credentials {
	agent := fleet.Credentials{AgentID: id.New("agent"), Token: token}
	must.Do(w.Fleet.Announce(w.ctx, agent, agentproto.Presence{Name: agent.AgentID}))
	return agent
}

var login = connection.Source{Kind: credential.KindRegistry, Address: "oci://registry.test", Username: "robot", Password: "hunter2-marker"}

func cloud(host string) connection.Source {
	return connection.Source{Kind: credential.KindOpenStack, Text: "clouds: {a: {region_name: home, auth: {auth_url: 'https://" + host +
		"/v3', application_credential_id: id, application_credential_secret: secret-of-" + host + "}}}"}
}

func (w *world) add(name string, source connection.Source) string {
	return must.Get(w.Connections.Create(w.ctx, w.admin, "org", connection.Settings{Name: &name, Source: source})).ID
}

func (w *world) get(connectionID string) *connection.Connection {
	return must.Get(w.Connections.Get(w.ctx, w.admin, connectionID))
}

func (w *world) take(agent fleet.Credentials, doing ...string) *agentproto.Errand {
	return must.Get(w.Connections.TakeErrand(w.ctx, agent, agentproto.ErrandRequest{Doing: doing}))
}

// answer does the errand that is waiting.
func (w *world) answer(report agentproto.CheckReport) {
	must.Do(w.Connections.ReportErrand(w.ctx, w.agent, w.take(w.agent).ID, report))
}

// age moves every check into the past.
func (w *world) age(by time.Duration) {
	must.Do(w.db.Write(w.ctx, func(tx *db.Tx) error {
		return tx.Exec(w.ctx, `UPDATE connections SET check_requested_at = check_requested_at - $1, check_deadline = check_deadline - $1`, by.Microseconds())
	}))
}

func reportOf(status agentproto.StepStatus, detail string) agentproto.CheckReport {
	return agentproto.CheckReport{Steps: []agentproto.Step{{Name: agentproto.StepTrust, Status: status, Detail: detail}}}
}

func newCertificate(lifetime time.Duration) (text, fingerprint string) {
	public, private, err := ed25519.GenerateKey(nil)
	must.Do(err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "test"}, NotAfter: time.Now().Add(lifetime)}
	signed := must.Get(x509.CreateCertificate(rand.Reader, template, template, public, private))
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})), fmt.Sprintf("%x", sha256.Sum256(signed))
}
