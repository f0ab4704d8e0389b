package web

import (
	"slices"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/connection"
	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/credential"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/web/ui"
)

// infrastructureRoutes are the pages of connections to infrastructure. Those to Git have the shorter names.
func infrastructureRoutes() map[string]handler {
	return routesOf("/app/{org}",
		page{"/settings/infrastructure", showInfrastructure, map[string]deed{"": addInfrastructure}},
		page{"/settings/infrastructure/{id}", showTarget, map[string]deed{
			"": updateTarget, "credential": replaceCredential, "address": moveTarget, "check": checkTarget, "delete": deleteTarget,
			"attachments": attachTarget, "attachments/{target}/delete": detachTarget,
		}},
		page{"/workspaces/{ws}/settings/infrastructure", showWorkspaceInfrastructure, map[string]deed{"": attachToWorkspace, "{id}/detach": detachFromWorkspace}},
	)
}

func (v *visit) infrastructureURL(parts ...string) string {
	return v.settingsURL(append([]string{"infrastructure"}, parts...)...)
}

func (v *visit) infrastructure() ([]connection.Connection, error) {
	return items(v.Connections.List(v.ctx, v.caller, v.org.Name, "", everything))
}

// expiringInfrastructure returns the connections with a certificate to renew, if the caller can do that.
func (v *visit) expiringInfrastructure() ([]connection.Connection, error) {
	if !v.can(access.ManageConnections) {
		return nil, nil
	}
	all, err := v.infrastructure()
	return slices.DeleteFunc(all, func(c connection.Connection) bool { return c.ExpiryWarning(time.Now()) == "" }), err
}

func (v *visit) checkerOptions() ([]ui.Option, error) {
	pools, err := items(v.Fleet.Pools(v.ctx, v.caller, v.org.Name, fleet.PoolFilter{}, everything))
	return orAny("The server's built-in agent", options(pools, func(p *fleet.Pool) ui.Option { return ui.Option{Value: p.ID, Label: "The agent pool " + p.Name} })), err
}

func checkerField(poolID db.Ref) ui.Field {
	return ui.Field{Name: "agent-pool-id", Label: "Check from", Value: string(poolID), Hint: "Choose where the runs that use it will execute."}
}

func showInfrastructure(v *visit) error {
	all, err := v.infrastructure()
	if err != nil {
		return err
	}
	checkers, err := v.checkerOptions()
	if err != nil {
		return err
	}
	return v.show(infrastructurePage(v, all, checkers))
}

// pasted reads only the fields of one kind, since the others are sent too.
func (v *visit) pasted(kind credential.Kind) connection.Source {
	s := connection.Source{Kind: kind}
	switch kind {
	case credential.KindLXD:
		s.Text, s.Address, s.Fingerprint, s.Project = v.field("token"), v.field("address"), v.field("fingerprint"), v.field("project")
	case credential.KindKubernetes:
		s.Text, s.Context = v.field("kubeconfig"), v.field("context")
	case credential.KindOpenStack:
		s.Text, s.Cloud, s.Password, s.CA = v.field("clouds"), v.field("cloud"), v.field("cloud-password"), v.field("cloud-ca")
	case credential.KindRegistry:
		s.Address, s.Username, s.Password, s.CA = v.field("url"), v.field("username"), v.field("password"), v.field("ca")
	}
	return s
}

func addInfrastructure(v *visit) (result, error) {
	c, err := v.Connections.Create(v.ctx, v.caller, v.org.Name, connection.Settings{
		Name: v.text("name"), PoolID: v.text("agent-pool-id"), Source: v.pasted(credential.Kind(v.field("kind"))),
	})
	if err != nil {
		return result{}, err
	}
	return result{to: v.infrastructureURL(c.ID), notice: "The connection is added. Attach it to the workspaces that need it."}, nil
}

// target is a connection, with what its forms offer.
type target struct {
	*connection.Connection
	checkers, projects []ui.Option
	workspaces         workspaceChoice
}

func showTarget(v *visit) (err error) {
	var t target
	if t.Connection, err = v.Connections.Get(v.ctx, v.caller, v.id()); err != nil {
		return err
	}
	var failed [3]error
	t.checkers, failed[0] = v.checkerOptions()
	t.projects, failed[1] = v.projectOptions()
	t.workspaces, failed[2] = v.workspaceChoice(nil)
	if err := errs.First(v.belongs("connection", t.OrganizationID), errs.First(failed[:]...)); err != nil {
		return err
	}
	return v.show(targetPage(v, t))
}

// workspaceNames are suggestions for a field that takes any name.
func (t target) workspaceNames() []ui.Option {
	return options(t.workspaces.options, func(o *ui.Option) ui.Option { return ui.Option{Value: o.Label} })
}

func (v *visit) saveTarget(settings connection.Settings) (result, error) {
	_, err := v.Connections.Update(v.ctx, v.caller, v.id(), settings)
	return result{to: v.infrastructureURL(v.id()), notice: "The connection is saved."}, err
}

func updateTarget(v *visit) (result, error) {
	return v.saveTarget(connection.Settings{Name: v.text("name"), PoolID: v.text("agent-pool-id")})
}

func replaceCredential(v *visit) (result, error) {
	return v.saveTarget(connection.Settings{Source: v.pasted(credential.Kind(v.field("kind")))})
}

func moveTarget(v *visit) (result, error) {
	return v.saveTarget(connection.Settings{Source: connection.Source{Address: v.field("new-address")}})
}

func checkTarget(v *visit) (result, error) {
	_, err := v.Connections.StartCheck(v.ctx, v.caller, v.id(), nil)
	return result{to: v.infrastructureURL(v.id())}, err
}

func deleteTarget(v *visit) (result, error) {
	return result{to: v.infrastructureURL(), notice: "The connection is deleted."}, v.Connections.Delete(v.ctx, v.caller, v.id())
}

const attachedNotice = "The connection is attached. Runs that start from now on get it."

func attachTarget(v *visit) (result, error) {
	terms := connection.Terms{Region: v.field("region"), ApplyOnly: v.checked("apply-only")}
	if terms.ProjectID = db.Ref(v.field("project-id")); terms.ProjectID == "" {
		workspaceID, err := v.workspaceNamed("workspace", v.field("workspace"))
		if err != nil {
			return result{}, err
		}
		terms.WorkspaceID = db.Ref(workspaceID)
	}
	_, err := v.Connections.Attach(v.ctx, v.caller, v.id(), terms)
	return result{to: v.infrastructureURL(v.id()), notice: attachedNotice}, err
}

func detachTarget(v *visit) (result, error) {
	return result{to: v.infrastructureURL(v.id()), notice: "The connection is detached."}, v.Connections.Detach(v.ctx, v.caller, v.id(), v.path("target"))
}

func showWorkspaceInfrastructure(v *visit) error {
	own, err := v.Connections.OfWorkspace(v.ctx, v.caller, v.ws.ID)
	if err != nil {
		return err
	}
	all, err := v.infrastructure()
	if err != nil {
		return err
	}
	return v.show(workspaceInfrastructurePage(v, own, all))
}

func attachToWorkspace(v *visit) (result, error) {
	c, err := v.Connections.Get(v.ctx, v.caller, v.field("connection"))
	if err != nil {
		return result{}, err
	}
	terms := connection.Terms{WorkspaceID: db.Ref(v.ws.ID), ApplyOnly: v.checked("apply-only")}
	if c.Kind == credential.KindOpenStack { // or else the field is out of sight
		terms.Region = v.field("region")
	}
	_, err = v.Connections.Attach(v.ctx, v.caller, c.ID, terms)
	return result{to: v.wsURL("settings", "infrastructure"), notice: attachedNotice}, err
}

func detachFromWorkspace(v *visit) (result, error) {
	return result{to: v.wsURL("settings", "infrastructure"), notice: "The connection is detached."}, v.Connections.Detach(v.ctx, v.caller, v.id(), v.ws.ID)
}

// idsOfKind lists the connections of one kind.
func idsOfKind(all []connection.Connection, kind credential.Kind) (ids []string) {
	for _, c := range all {
		if c.Kind == kind {
			ids = append(ids, c.ID)
		}
	}
	return ids
}

var kindTitles = map[credential.Kind]string{
	credential.KindLXD: "LXD or Incus", credential.KindKubernetes: "Kubernetes", credential.KindOpenStack: "OpenStack", credential.KindRegistry: "Helm or OCI registry",
}

var checkStepTitles = map[agentproto.StepName]string{
	agentproto.StepResolve: "Name", agentproto.StepTCP: "TCP", agentproto.StepTLS: "TLS", agentproto.StepTrust: "Trust", agentproto.StepPermission: "Permission",
}

// untrusted reports whether an LXD server was reached, and did not know the client.
func (t target) untrusted() bool {
	step, _ := agentproto.CheckReport{Steps: t.Steps.V}.Failure()
	return step.Name == agentproto.StepTrust
}
