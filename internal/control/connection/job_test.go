package connection_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/connection"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/credential"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
)

// newRun returns what lays out the connections for each phase of a new run.
func (w *world) newRun() func(agentproto.Phase) agentproto.Access {
	version := must.Get(w.Configurations.Create(w.ctx, w.admin, w.ws.ID, configuration.Options{}))
	r := must.Get(w.Runs.Create(w.ctx, w.admin, w.ws.ID, run.Request{ConfigurationID: version.ID}))
	return func(phase agentproto.Phase) agentproto.Access {
		return must.Get(db.Change(w.ctx, w.db, func(tx *db.Tx) (agentproto.Access, error) { return w.Connections.Access(w.ctx, tx, w.ws, r.ID, phase) }))
	}
}

func (w *world) attach(connectionID string, terms connection.Terms) {
	if terms.ProjectID == "" {
		terms.WorkspaceID = db.Ref(w.ws.ID)
	}
	must.Get(w.Connections.Attach(w.ctx, w.admin, connectionID, terms))
}

func TestAWorkspacesOwnComeFirstAndPlansGetNoneThatIsForApplies(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		project, reader := connection.Terms{ProjectID: db.Ref(w.ws.ProjectID)}, w.add("reader", cloud("reader.test"))
		w.attach(w.add("shared", cloud("shared.test")), project)
		w.attach(reader, project)
		w.attach(reader, connection.Terms{})
		w.attach(w.add("later", cloud("later.test")), connection.Terms{})
		w.attach(reader, connection.Terms{Region: "north"})
		w.attach(w.add("writer", cloud("writer.test")), connection.Terms{ApplyOnly: true})
		w.add("unattached", cloud("unattached.test"))
		access := w.newRun()
		for _, c := range []struct {
			phase agentproto.Phase
			names string
		}{{agentproto.Plan, "reader later shared"}, {agentproto.Apply, "writer reader later shared"}} {
			laid := access(c.phase)
			if got := strings.NewReplacer("openstack connection ", "", `"`, "").Replace(strings.Join(laid.Sources, " ")); got != c.names {
				t.Errorf("the %s gets %q (%s)", c.phase, got, laid.Obstacle)
			}
			if !slices.ContainsFunc(laid.Files, func(f agentproto.HomeFile) bool { return strings.Contains(f.Content, "north") }) {
				t.Errorf("the %s does not get the workspace's region", c.phase)
			}
		}
	})
}

func TestAnApplyTakesARenewedCredentialButNoOtherDestination(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		c, access := w.add("cloud", cloud("a.test")), w.newRun()
		access(agentproto.Plan)
		w.attach(c, connection.Terms{})
		if obstacle := access(agentproto.Apply).Obstacle; !strings.Contains(obstacle, "from none to cloud") {
			t.Errorf("a connection that the plan lacked meets %q", obstacle)
		}
		access(agentproto.Plan)
		renewed := cloud("a.test")
		renewed.Password = "the-new-secret"
		must.Get(w.Connections.Update(w.ctx, w.admin, c, connection.Settings{Source: renewed}))
		w.attach(w.add("charts", login), connection.Terms{})
		if laid := access(agentproto.Apply); !slices.Contains(laid.Secrets, "the-new-secret") {
			t.Errorf("a renewed credential meets %q", laid.Obstacle)
		}
		w.attach(c, connection.Terms{Region: "south"})
		if laid := access(agentproto.Apply); !strings.Contains(laid.Obstacle, "south") || len(laid.Files) > 0 {
			t.Errorf("another region meets %q", laid.Obstacle)
		}
		must.Do(w.Connections.Delete(w.ctx, w.admin, c))
		if obstacle := access(agentproto.Apply).Obstacle; !strings.Contains(obstacle, "to none") {
			t.Errorf("a deleted connection meets %q", obstacle)
		}
	})
}

func TestAnApplyGoesToNoOtherProjectThanItsPlan(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		in := func(project string) connection.Source {
			return connection.Source{Kind: credential.KindOpenStack, Password: "a-password", Text: "OS_AUTH_URL=https://a.test/v3\nOS_USERNAME=u\nOS_PROJECT_NAME=" + project}
		}
		c, access := w.add("cloud", in("staging")), w.newRun()
		w.attach(c, connection.Terms{})
		access(agentproto.Plan)
		must.Get(w.Connections.Update(w.ctx, w.admin, c, connection.Settings{Source: in("production")}))
		if obstacle := access(agentproto.Apply).Obstacle; !strings.Contains(obstacle, "production") {
			t.Errorf("another project meets %q", obstacle)
		}
	})
}

func TestAnLXDServerThatWasNeverMetStopsTheRun(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		w.attach(w.add("lab", connection.Source{Kind: credential.KindLXD, Address: "lxd.test"}), connection.Terms{})
		if obstacle := w.newRun()(agentproto.Plan).Obstacle; !strings.Contains(obstacle, "headland connection check org/lab") {
			t.Errorf("the plan meets %q", obstacle)
		}
	})
}
