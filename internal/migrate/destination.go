package migrate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// imagined is the identifier of what a dry run would have made.
const imagined = "(imagined)"

// essential are the attributes without which a thing would be another thing.
var essential = []string{"name", "engine", "working-directory", "key", "value", "plan-value", "category", "sensitive", "hcl", "apply-only", "access"}

// A collection is a list at the destination, which is read once.
type collection struct {
	m *migration
	// kind names one of its items. They are posted to path, and listed there with the filter.
	kind, path, filter string
	// identity is what no two of its items share.
	identity func(resource) string

	items  []resource
	listed bool
}

func byName(r resource) string { return strings.ToLower(r.name()) }

func byRelation(name string) func(resource) string {
	return func(r resource) string { return r.related(name) }
}

func (m *migration) named(kind, path string) *collection {
	return &collection{m: m, kind: kind, path: m.to.within(path), identity: byName}
}

func withName(name string, settings Settings) resource {
	r := resource{Attributes: Settings{}, Relationships: relations{}}
	maps.Copy(r.Attributes, settings)
	r.Attributes["name"] = encode(name)
	return r
}

// find returns the item that stands for wanted, or one with no ID.
func (c *collection) find(ctx context.Context, wanted resource) (found resource, err error) {
	if !c.listed && !strings.Contains(c.path+c.filter, imagined) {
		if c.items, err = c.m.to.list(ctx, c.path+c.filter); err != nil {
			return found, err
		}
		c.listed = true
	}
	if i := slices.IndexFunc(c.items, func(r resource) bool { return c.identity(r) == c.identity(wanted) }); i >= 0 {
		found = c.items[i]
	}
	return found, nil
}

// ensure makes what is wanted, unless it exists. What exists is left as it is.
func (c *collection) ensure(ctx context.Context, wanted resource) (resource, error) {
	if found, err := c.find(ctx, wanted); found.ID != "" || err != nil {
		return found, err
	}
	made, err := c.m.create(ctx, c.path, wanted, func(format string, args ...any) {
		c.m.report.note("%s %s: %s", c.kind, c.identity(wanted), fmt.Sprintf(format, args...))
	})
	if err != nil {
		// If the answer to an earlier try was lost, this one was refused as a duplicate.
		c.listed = false
		if made, _ = c.find(ctx, wanted); made.ID == "" {
			return made, err
		}
	}
	c.items = append(c.items, made)
	c.m.report.count(c.kind)
	return made, nil
}

// create posts a resource. A setting that Headland refuses is noted and left out,
// so that it does not keep a state from moving.
func (m *migration) create(ctx context.Context, path string, wanted resource, note func(string, ...any)) (resource, error) {
	if m.DryRun {
		wanted.ID = imagined
		return wanted, nil
	}
	for attributes := wanted.Attributes; ; {
		made, err := m.to.exchange(ctx, http.MethodPost, path, body(wanted))
		r, ok := errors.AsType[*refusal](err)
		switch {
		case !ok || r.Status != http.StatusUnprocessableEntity || attributes[r.attribute] == nil || slices.Contains(essential, r.attribute):
			return made, err
		// With no version, the first run would take the newest, and upgrade the state.
		case r.attribute == "terraform-version" && attributes.text("execution-mode") != "local":
			note("its execution mode is now local: %v", err)
			attributes["execution-mode"] = encode("local")
			delete(attributes, "agent-pool-id")
		default:
			note("a setting is left out: %v", err)
			delete(attributes, r.attribute)
		}
	}
}

// change makes a call that does no harm when it is repeated.
func change[D any](ctx context.Context, m *migration, method, path string, data D) error {
	if m.DryRun {
		return nil
	}
	_, err := m.to.exchange(ctx, method, path, body(data))
	return err
}

// copyOrganization copies what workspaces share. A failure stops only what depends on it.
func (m *migration) copyOrganization(ctx context.Context, o *Organization) {
	check := func(kind, name string, err error) {
		if err != nil {
			m.report.Errors = append(m.report.Errors, fmt.Sprintf("%s %s: %v", kind, name, err))
		}
	}
	teams, projects, sets := m.named("team", "teams"), m.named("project", "projects"), m.named("variable set", "varsets")
	members := m.named("member", "organization-memberships")
	members.identity = func(r resource) string { return strings.ToLower(r.Attributes.text("email")) }
	for _, t := range o.Teams {
		check(teams.kind, t.Name, m.copyTeam(ctx, teams, members, t))
	}
	for _, p := range o.Projects {
		check(projects.kind, p.Name, m.copyProject(ctx, projects, p))
	}
	for _, set := range o.VariableSets {
		err := m.copySet(ctx, sets, set)
		if check(sets.kind, set.Name, err); err != nil || m.report.lacks(setHolder+set.Name) {
			m.partialSets = append(m.partialSets, set)
		}
	}
}

// copyTeam invites nobody: when people hear of the move is for its owner to choose.
func (m *migration) copyTeam(ctx context.Context, teams, members *collection, t Team) error {
	team, err := teams.ensure(ctx, withName(t.Name, t.Settings))
	if err != nil {
		return err
	}
	m.teams[t.Name] = team.ID
	var (
		joining       []resource
		added, absent []string
	)
	for _, email := range t.Members {
		switch member, err := members.find(ctx, resource{Attributes: Settings{"email": encode(email)}}); {
		case err != nil:
			return err
		case member.ID == "":
			absent = append(absent, email)
		case !slices.ContainsFunc(member.allRelated("teams"), func(r resource) bool { return r.ID == team.ID }):
			joining, added = append(joining, resource{ID: member.ID}), append(added, email)
		}
	}
	if len(absent) > 0 {
		m.report.note("team %s: invite %s to the organization, and migrate again", t.Name, strings.Join(absent, ", "))
	}
	if len(joining) == 0 {
		return nil
	}
	// The team may be one that has other rights here, such as the owners.
	m.report.note("team %s gets the members %s", t.Name, strings.Join(added, ", "))
	return change(ctx, m, http.MethodPost, "teams/"+team.ID+"/relationships/organization-memberships", joining)
}

func (m *migration) copyProject(ctx context.Context, projects *collection, p Project) error {
	wanted := withName(p.Name, p.Settings)
	wanted.Relationships.tag(p.Tags)
	project, err := projects.ensure(ctx, wanted)
	if err != nil {
		return err
	}
	m.projects[p.Name] = project.ID
	return m.grant(ctx, "project", project.ID, p.Access, m.report.note)
}

func (r relations) tag(tags []Tag) {
	var bindings []resource
	for _, tag := range tags {
		bindings = append(bindings, resource{Attributes: convert[Settings](tag)})
	}
	r.setAll("tag-bindings", bindings)
}

// grant gives teams their access to a "project" or a "workspace".
func (m *migration) grant(ctx context.Context, kind, id string, all []Access, note func(string, ...any)) error {
	grants := &collection{m: m, kind: "team grant", path: "team-" + kind + "s", filter: "?filter%5B" + kind + "%5D%5Bid%5D=" + id, identity: byRelation("team")}
	for _, a := range all {
		if m.teams[a.Team] == "" {
			note("the team %s was not copied, and so neither is its access to a %s", a.Team, kind)
			continue
		}
		if _, err := grants.ensure(ctx, resource{Attributes: a.Rights, Relationships: relations{}.set("team", m.teams[a.Team]).set(kind, id)}); err != nil {
			return fmt.Errorf("giving the team %s access: %w", a.Team, err)
		}
	}
	return nil
}

func (m *migration) copySet(ctx context.Context, sets *collection, s VariableSet) error {
	var projects []resource
	for _, name := range append(slices.Clone(s.Projects), s.Owner) {
		if name != "" && m.projects[name] == "" {
			return fmt.Errorf("its project %s was not copied", name)
		}
	}
	for _, name := range s.Projects {
		projects = append(projects, resource{ID: m.projects[name]})
	}
	wanted := withName(s.Name, s.Settings)
	wanted.Relationships.set("parent", m.projects[s.Owner]).setAll("projects", projects)
	set, err := sets.ensure(ctx, wanted)
	if err != nil {
		return err
	}
	for _, name := range s.Workspaces {
		m.sets[name] = append(m.sets[name], set.ID)
	}
	return m.copyVariables(ctx, "varsets/"+set.ID+"/relationships/vars", setHolder+s.Name, s.Variables, func(format string, args ...any) {
		m.report.note("variable set %s: %s", s.Name, fmt.Sprintf(format, args...))
	})
}

// copyVariables leaves out a sensitive variable whose value it lacks. An empty one
// would let a run go ahead, and set a password to nothing.
func (m *migration) copyVariables(ctx context.Context, path, holder string, all []Variable, note func(string, ...any)) error {
	variables := &collection{m: m, kind: "variable", path: path, identity: func(r resource) string {
		return r.Attributes.text("category") + "/" + r.Attributes.text("key")
	}}
	for _, v := range all {
		known := true
		if v.Sensitive {
			v.Value, known = m.Secrets.take(v.secretKey(holder))
		}
		if v.Sensitive && v.HasPlanValue {
			value, ok := m.Secrets.take(v.secretKey(holder) + planValueSuffix)
			v.PlanValue, known = value, known && ok
		}
		wanted := resource{Attributes: convert[Settings](v)}
		delete(wanted.Attributes, "has-plan-value")
		found, err := variables.find(ctx, wanted)
		switch {
		case err != nil:
		case found.ID == "" && !known:
			m.report.needAll(holder, []Variable{v})
		case found.ID == "":
			_, err = variables.ensure(ctx, wanted)
		case !v.Sensitive && found.Attributes.text("value") != v.Value:
			note("the variable %s has another value here, which is kept", v.Key)
		}
		if refused(err, http.StatusUnprocessableEntity) {
			note("the variable %s is left out: %v", v.Key, err)
		} else if err != nil {
			return fmt.Errorf("copying the variable %s: %w", v.Key, err)
		}
	}
	return nil
}
