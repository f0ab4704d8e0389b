package web

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/control/team"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/web/ui"
)

// grants is the teams' access to the workspace or the project in the path.
type grants struct {
	team.Target
	path, teamsPage string
	editable        bool
	held            []team.Access
	// others are the teams that could be given access.
	teams, others []ui.Option
}

// accessTarget returns what the path grants access to, and the page that shows it.
func (v *visit) accessTarget() (team.Target, string) {
	if v.ws != nil {
		return team.Target{WorkspaceID: db.Ref(v.ws.ID)}, v.wsURL("settings", "access")
	}
	return team.Target{ProjectID: db.Ref(v.id())}, v.settingsURL("projects", v.id())
}

func (v *visit) grants(editable bool) (g *grants, err error) {
	g = &grants{editable: editable, teamsPage: v.settingsURL("teams")}
	g.Target, g.path = v.accessTarget()
	if g.held, err = items(v.Teams.Accesses(v.ctx, v.caller, g.Target, everything)); err != nil {
		return nil, err
	}
	g.teams, err = v.teamOptions()
	g.others = slices.DeleteFunc(slices.Clone(g.teams), func(t ui.Option) bool {
		return t.Label == identity.OwnersTeam || slices.ContainsFunc(g.held, func(a team.Access) bool { return a.TeamID == t.Value })
	})
	return g, err
}

func (g *grants) levels() []ui.Option {
	read := ui.Option{Value: string(access.Read), Label: "Read", Hint: "Read runs, variables and state."}
	write := ui.Option{Value: string(access.Write), Label: "Write", Hint: "Also apply runs, change variables, lock, and write state."}
	custom := ui.Option{Value: string(access.Custom), Label: "Custom", Hint: "Choose each right."}
	if g.ProjectID == "" {
		return []ui.Option{
			read,
			{Value: string(access.Plan), Label: "Plan", Hint: "Also start plans, which can read the workspace's secrets."},
			write,
			{Value: string(access.Admin), Label: "Admin", Hint: "Also change settings and access, and delete the workspace."},
			custom,
		}
	}
	return []ui.Option{
		read, write,
		{Value: string(access.Maintain), Label: "Maintain", Hint: "Also create and administer workspaces and variable sets."},
		{Value: string(access.Admin), Label: "Admin", Hint: "Also change the project and its access, and move workspaces."},
		custom,
	}
}

// fresh is the access that a new grant starts from.
func (g *grants) fresh() team.Access {
	a := team.Access{Target: g.Target, Level: access.Read}
	if a.Rights.V = access.WorkspaceLevel(a.Level); g.ProjectID != "" {
		a.Rights.V = access.ProjectLevel(a.Level)
	}
	return a
}

var gradeLabels = map[string]string{
	"runs": "Runs", "variables": "Variables", "state-versions": "State", "settings": "Project settings", "teams": "Project teams", "variable-sets": "Variable sets",
}

func (v *visit) accessSettings() team.AccessSettings {
	var s team.AccessSettings
	level, wanted := access.Level(v.field("access")), v.edited
	if v.edited("access") {
		// A level that turns custom gets the rights that were on the page, whatever it has become since.
		s.Level, wanted = level, v.form.Has
	}
	if level == access.Custom {
		s.Workspace, s.Project = changedRights[access.WorkspaceRights](v, wanted), changedRights[access.ProjectRights](v, wanted)
	}
	return s
}

// changedRights returns, as the API would get them, those of R's rights that are wanted.
func changedRights[R any](v *visit, wanted func(name string) bool) json.RawMessage {
	rights, changes := reflect.ValueOf(fill[R](v, wanted)), map[string]json.RawMessage{}
	for field, value := range rights.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); wanted(name) {
			changes[name], _ = json.Marshal(value.Interface()) // it is text or a switch
		}
	}
	document, _ := json.Marshal(changes)
	return document
}

func showWorkspaceAccess(v *visit) error {
	granted, err := v.grants(true)
	if err != nil {
		return err
	}
	return v.show(workspaceAccessPage(v, granted))
}

func grantAccess(v *visit) (result, error) {
	if v.field("team") == "" {
		return result{}, errs.Field("team", "is required")
	}
	target, page := v.accessTarget()
	_, err := v.Teams.Grant(v.ctx, v.caller, v.field("team"), target, v.accessSettings())
	return result{to: page, notice: "The team has access."}, err
}

func updateAccess(v *visit) (result, error) {
	_, page := v.accessTarget()
	_, err := v.Teams.UpdateAccess(v.ctx, v.caller, v.path("grant"), v.accessSettings())
	return result{to: page, notice: "The team's access is changed."}, err
}

func withdrawAccess(v *visit) (result, error) {
	_, page := v.accessTarget()
	return result{to: page, notice: "The team's access is withdrawn."}, v.Teams.Withdraw(v.ctx, v.caller, v.path("grant"))
}
