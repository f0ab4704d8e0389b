package web

import (
	"cmp"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/team"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/web/ui"
)

// The fields that several forms share: what each offers, and how it is read back.

var engineOptions = []ui.Option{
	{Value: string(agentproto.OpenTofu), Label: agentproto.OpenTofu.Title()}, {Value: string(agentproto.Terraform), Label: agentproto.Terraform.Title()},
}

func (v *visit) projectOptions() ([]ui.Option, error) {
	projects, err := items(v.Organizations.Projects(v.ctx, v.caller, v.org.Name, org.ProjectFilter{Sort: db.Sort{Key: "name"}}, everything))
	return options(projects, func(p *org.Project) ui.Option { return ui.Option{Value: p.ID, Label: p.Name} }), err
}

func (v *visit) teamOptions() ([]ui.Option, error) {
	teams, err := items(v.Teams.List(v.ctx, v.caller, v.org.Name, team.Filter{}, everything))
	return options(teams, func(t *team.Team) ui.Option { return ui.Option{Value: t.ID, Label: t.Name} }), err
}

// sharedConnections offers the Git connections that serve the whole organization, to one who has a use for them.
func (v *visit) sharedConnections(use access.Permission) (shared []ui.Option, _ error) {
	if !v.can(use) {
		return nil, nil
	}
	all, err := v.VCS.List(v.ctx, v.caller, v.org.Name)
	for _, c := range all {
		if c.OrganizationScoped {
			shared = append(shared, ui.Option{Value: c.TokenID, Label: c.Name})
		}
	}
	return shared, err
}

// executionOptions are the modes and the pools in one list. heirOf names what
// can be inherited from, if anything can.
func (v *visit) executionOptions(heirOf string) ([]ui.Option, error) {
	pools, err := items(v.Fleet.Pools(v.ctx, v.caller, v.org.Name, fleet.PoolFilter{}, everything))
	all := slices.Concat(
		[]ui.Option{{Value: string(org.Remote), Label: "On the server's built-in agent"}},
		options(pools, func(p *fleet.Pool) ui.Option { return ui.Option{Value: p.ID, Label: "In the agent pool " + p.Name} }),
		[]ui.Option{{Value: string(org.Local), Label: "On users' machines; only state is kept here"}},
	)
	if heirOf != "" {
		all = orAny("As the "+heirOf+" says", all)
	}
	return all, err
}

func executionField(e org.Execution, own bool) ui.Field {
	field := ui.Field{Name: "execution", Label: "Where runs execute"}
	if own {
		field.Value = cmp.Or(string(e.PoolID), string(e.Mode))
	}
	return field
}

func (v *visit) execution() (mode *org.Mode, poolID *string, overwrites org.Overwrites) {
	if !v.edited("execution") {
		return nil, nil, overwrites
	}
	switch chosen := org.Mode(v.field("execution")); chosen {
	case "":
		return nil, nil, org.Overwrites{Mode: new(false)}
	case org.Remote, org.Local:
		return &chosen, nil, overwrites
	default:
		return new(org.Agent), new(string(chosen)), overwrites
	}
}

func descriptionField(text string) ui.Field {
	return ui.Field{Name: "description", Label: "Description", Value: text, Rows: 2}
}

func tagLine(tag org.Tag) string {
	if tag.Value == "" {
		return tag.Key
	}
	return tag.Key + "=" + tag.Value
}

func tagsField(tags []org.Tag) ui.Field {
	lines := make([]string, len(tags))
	for i, tag := range tags {
		lines[i] = tagLine(tag)
	}
	return ui.Field{Name: "tags", Label: "Tags", Hint: "One on each line, as key or key=value.", Value: strings.Join(lines, "\n"), Mono: true}
}

// tags reads a tagsField. A line that is unchanged keeps its meaning, since a key may hold an = too.
func (v *visit) tags(before []org.Tag) *[]org.Tag {
	if !v.edited("tags") {
		return nil
	}
	var tags []org.Tag
	for _, line := range v.lines("tags") {
		key, value, _ := strings.Cut(line, "=")
		tag := org.Tag{Key: strings.TrimSpace(key), Value: strings.TrimSpace(value)}
		if i := slices.IndexFunc(before, func(old org.Tag) bool { return tagLine(old) == line }); i >= 0 {
			tag = before[i]
		}
		tags = append(tags, tag)
	}
	return &tags
}

// workspaceChoice is a field for some of what may be thousands of workspaces.
type workspaceChoice struct {
	options []ui.Option
	chosen  []string
	// partial means that others must be named by typing.
	partial bool
}

const maxWorkspaceOptions = 100

func (v *visit) workspaceChoice(chosen []string) (workspaceChoice, error) {
	list, err := v.Workspaces.List(v.ctx, v.caller, v.org.Name, workspace.Filter{}, db.Page{Number: 1, Size: maxWorkspaceOptions})
	choice := workspaceChoice{chosen: chosen, partial: list.Total > len(list.Items)}
	if err == nil && choice.partial {
		// Only those that are chosen are listed then.
		list.Items, err = v.Workspaces.Among(v.ctx, v.caller, chosen[:min(len(chosen), everything.Size)])
		slices.SortFunc(list.Items, func(a, b workspace.Workspace) int { return cmp.Compare(a.Name, b.Name) })
	}
	for _, w := range list.Items {
		if v.ws == nil || w.ID != v.ws.ID {
			choice.options = append(choice.options, ui.Option{Value: w.ID, Label: w.Name})
		}
	}
	return choice, err
}

// chosenWorkspaces is rechosen for a workspaceChoice.
func (v *visit) chosenWorkspaces(name string, now []string) (*[]string, error) {
	ids := rechosen(v, name, now)
	for _, typed := range v.lines(name + "-by-name") {
		workspaceID, err := v.workspaceNamed(name+"-by-name", typed)
		if err != nil {
			return nil, err
		}
		if ids == nil {
			ids = new(slices.Clone(now))
		}
		if !slices.Contains(*ids, workspaceID) {
			*ids = append(*ids, workspaceID)
		}
	}
	return ids, nil
}

func (v *visit) workspaceNamed(field, name string) (string, error) {
	workspaceID, err := v.Workspaces.Resolve(v.ctx, v.caller, v.org.Name, strings.TrimSpace(name))
	if errs.Is(err, errs.NotFound) {
		return "", &errs.Error{Code: errs.Invalid, Field: field, Message: "names no workspace that you can see: " + name}
	}
	return workspaceID, err
}
