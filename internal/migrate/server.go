package migrate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/client"
)

// movedReason is that of the lock which stays on a source.
const movedReason = "Moved away by headland migrate"

// The attributes that are carried. The rest are computed, or name things at the source,
// or would start a run here, as queue-all-runs does.
var (
	workspaceSettings = strings.Fields(`description execution-mode engine terraform-version working-directory plugin-directory
		auto-apply auto-apply-run-trigger allow-destroy-plan speculative-enabled file-triggers-enabled
		structured-run-output-enabled global-remote-state project-remote-state source-name source-url plan-timeout apply-timeout
		trigger-prefixes trigger-patterns auto-apply-as-reviewed apply-before-merge assessments-enabled assessment-interval required-approvals`)
	organizationRights = strings.Fields(`read-workspaces manage-workspaces read-projects manage-projects manage-membership manage-teams
		manage-organization-access access-secret-teams manage-agent-pools manage-vcs-settings manage-policies manage-policy-overrides
		delegate-policy-overrides manage-modules manage-providers manage-run-tasks`)
	workspaceRights = strings.Fields(`runs variables state-versions sentinel-mocks run-tasks policy-overrides`)
)

// Server is an organization in HCP Terraform, Terraform Enterprise or Headland.
type Server struct {
	api *api
	// names are those of what the organization has, by identifier.
	names      map[string]string
	workspaces map[string]resource
}

// NewServer returns a Server whose calls are repeated if they stall for timeout.
func NewServer(c *client.Client, organization string, timeout time.Duration) *Server {
	return &Server{
		api:   &api{client: c, organization: url.PathEscape(organization), timeout: timeout},
		names: map[string]string{}, workspaces: map[string]resource{},
	}
}

// Survey implements Source.
func (s *Server) Survey(ctx context.Context) (*Organization, error) {
	// The default order changes with every write, which would move workspaces between pages.
	workspaces, err := s.api.list(ctx, s.api.within("workspaces?sort=name"))
	if refused(err, http.StatusNotFound) || refused(err, http.StatusUnauthorized) {
		return nil, fmt.Errorf("%s shows this token no organization %s (%w): check the name, and use an owner's token", s.api.client.Host(), s.api.organization, err)
	} else if err != nil {
		return nil, err
	}
	o := new(Organization)
	for _, w := range workspaces {
		s.names[w.ID], s.workspaces[w.name()], o.Workspaces = w.name(), w, append(o.Workspaces, w.name())
	}
	r, lists := reader{api: s.api}, map[string][]resource{}
	for _, kind := range []string{"projects", "teams", "organization-memberships", "varsets", "agent-pools", "ssh-keys", "policy-sets", "registry-modules"} {
		lists[kind] = r.optional(ctx, kind, s.api.within(kind))
		for _, item := range lists[kind] {
			s.names[item.ID] = item.name()
		}
	}
	for _, p := range lists["projects"] {
		o.Projects = append(o.Projects, Project{
			Name: p.name(), Settings: p.Attributes.pick("description"), Tags: r.tags(ctx, "projects/"+p.ID),
			Access: s.access(r.optional(ctx, "team access to "+p.name(), "team-projects?filter%5Bproject%5D%5Bid%5D="+p.ID)),
		})
	}
	for _, t := range lists["teams"] {
		o.Teams = append(o.Teams, readTeam(t, lists["organization-memberships"]))
	}
	for _, set := range lists["varsets"] {
		o.VariableSets = append(o.VariableSets, VariableSet{
			Name: set.name(), Settings: set.Attributes.pick("description", "global", "priority"), Owner: s.names[set.related("parent")],
			Projects: s.namesOf(set.allRelated("projects")), Workspaces: s.namesOf(set.allRelated("workspaces")),
			Variables: r.variables(ctx, "varsets/"+set.ID+"/relationships/vars"),
		})
	}
	r.leave("policy sets", lists["policy-sets"])
	r.leave("private modules", lists["registry-modules"])
	o.Notes = r.notes
	return o, r.err
}

func readTeam(t resource, memberships []resource) Team {
	team := Team{Name: t.name(), Settings: t.Attributes.pick("visibility", "sso-team-id", "allow-member-token-management")}
	team.Settings["organization-access"] = encode(setting[Settings](t.Attributes, "organization-access").pick(organizationRights...))
	for _, m := range memberships {
		if email := m.Attributes.text("email"); email != "" && slices.ContainsFunc(m.allRelated("teams"), func(r resource) bool { return r.ID == t.ID }) {
			team.Members = append(team.Members, email)
		}
	}
	return team
}

func (s *Server) namesOf(resources []resource) (names []string) {
	for _, r := range resources {
		if name := s.names[r.ID]; name != "" {
			names = append(names, name)
		}
	}
	return names
}

// access spells out only custom rights, since a fixed level refuses to be told its own.
func (s *Server) access(grants []resource) (all []Access) {
	for _, grant := range grants {
		rights := grant.Attributes.pick("access")
		if rights.text("access") == "custom" {
			maps.Copy(rights, grant.Attributes.pick(append(slices.Clone(workspaceRights), "workspace-locking")...))
			if nested := setting[Settings](grant.Attributes, "workspace-access"); nested != nil {
				rights["workspace-access"] = encode(nested.pick(append(slices.Clone(workspaceRights), "locking", "create", "move", "delete")...))
				rights["project-access"] = encode(setting[Settings](grant.Attributes, "project-access").pick("settings", "teams", "variable-sets"))
			}
		}
		all = append(all, Access{Team: cmp.Or(s.names[grant.related("team")], grant.related("team")), Rights: rights})
	}
	return all
}

// Workspace implements Source.
func (s *Server) Workspace(ctx context.Context, name string) (*Workspace, error) {
	found, r := s.workspaces[name], reader{api: s.api}
	at, attributes := "workspaces/"+found.ID, found.Attributes
	w := &Workspace{
		Settings: attributes.pick(workspaceSettings...), Project: s.names[found.related("project")],
		SSHKey: cmp.Or(s.names[found.related("ssh-key")], found.related("ssh-key")),
		Tags:   r.tags(ctx, at), Variables: r.variables(ctx, at+"/vars"),
		Access: s.access(r.optional(ctx, "team access", "team-workspaces?filter%5Bworkspace%5D%5Bid%5D="+found.ID)),
	}
	switch mode := attributes.text("execution-mode"); {
	case mode == "agent":
		w.Pool = cmp.Or(s.names[found.related("agent-pool")], found.related("agent-pool"))
	case mode == "remote" && !setting[bool](setting[Settings](attributes, "setting-overwrites"), "execution-mode"):
		delete(w.Settings, "execution-mode")
	}
	for _, key := range setting[[]string](attributes, "tag-names") {
		if !slices.ContainsFunc(w.Tags, func(t Tag) bool { return t.Key == key }) {
			w.Tags = append(w.Tags, Tag{Key: key})
		}
	}
	for _, trigger := range r.optional(ctx, "run triggers", at+"/run-triggers?filter%5Brun-trigger%5D%5Btype%5D=inbound") {
		w.TriggeredBy = append(w.TriggeredBy, cmp.Or(s.names[trigger.related("sourceable")], trigger.Attributes.text("sourceable-name")))
	}
	if !setting[bool](attributes, "global-remote-state") {
		w.Consumers = s.namesOf(r.optional(ctx, "state consumers", at+"/relationships/remote-state-consumers"))
	}
	if repository := setting[Settings](attributes, "vcs-repo"); repository != nil {
		w.Repository = &Repository{
			Connection: cmp.Or(repository.text("oauth-token-id"), repository.text("github-app-installation-id")),
			Settings:   repository.pick("identifier", "branch", "tags-regex", "ingress-submodules"),
		}
	}
	if id := found.related("current-configuration-version"); id != "" {
		w.configuration = s.api.download("configuration-versions/" + id + "/download")
	}
	r.leave("notifications", r.optional(ctx, "notifications", at+"/notification-configurations"))
	if attributes["engine"] == nil {
		w.Settings["engine"] = encode("terraform") // only Headland knows another
	} else {
		r.leave("connections", r.optional(ctx, "connections", at+"/connections"))
	}
	if destroysItself(found) {
		r.notes = append(r.notes, "automatic destruction is not copied, so that two servers do not both destroy: set it again")
	}
	if setting[bool](attributes, "locked") && !lockedFor(found, movedReason) {
		r.notes = append(r.notes, "it is locked at the source, where a run may be changing its state")
	}
	w.Notes = r.notes
	return w, r.err
}

// History implements Source.
func (s *Server) History(ctx context.Context, name string) (h History, err error) {
	filter := url.Values{"filter[organization][name]": {s.api.organization}, "filter[workspace][name]": {name}}
	versions, err := s.api.list(ctx, "state-versions?"+filter.Encode())
	if err != nil {
		return h, fmt.Errorf("listing its states: %w", err)
	}
	current, left := s.workspaces[name].related("current-state-version"), map[string]int{}
	for _, v := range slices.Backward(versions) {
		// Older releases of Terraform Enterprise give no status.
		status, address := cmp.Or(v.Attributes.text("status"), "finalized"), v.Attributes.text("hosted-state-download-url")
		if status != "finalized" || address == "" {
			left[status]++
			continue
		}
		h.Versions = append(h.Versions, Version{
			Name: v.ID, CreatedAt: setting[time.Time](v.Attributes, "created-at"), MD5: strings.ToLower(v.Attributes.text("md5")),
			content: s.api.download(downloadTarget(address)),
		})
	}
	if current != "" && !slices.ContainsFunc(h.Versions, func(v Version) bool { return v.Name == current }) {
		return h, fmt.Errorf("its current state, %s, is not offered for download: check that the token may read state", current)
	}
	for _, status := range slices.Sorted(maps.Keys(left)) {
		h.Notes = append(h.Notes, fmt.Sprintf("state versions with the status %s are not copied: %d", status, left[status]))
	}
	return h, nil
}

// downloadTarget sends a link into the API to the address that the user gave, which
// may be a proxy's. Any other link is signed, and must not get the token.
func downloadTarget(address string) string {
	if u, err := url.Parse(address); err == nil && strings.HasPrefix(u.Path, "/api/") {
		return u.RequestURI()
	}
	return address
}

// Lock implements Locker.
func (s *Server) Lock(ctx context.Context, name string) error {
	return s.api.lock(ctx, s.workspaces[name].ID, movedReason)
}

// reader reads one list after another, and keeps the first error.
type reader struct {
	api   *api
	notes []string
	err   error
}

func (r *reader) list(ctx context.Context, what, target string) []resource {
	if r.err != nil {
		return nil
	}
	all, err := r.api.list(ctx, target)
	if err != nil {
		r.err = fmt.Errorf("reading %s: %w", what, err)
	}
	return all
}

// optional is list for what a release, a plan or a token may lack. The API answers 404 for all three.
func (r *reader) optional(ctx context.Context, what, target string) []resource {
	if r.err != nil {
		return nil
	}
	all := r.list(ctx, what, target)
	if refused(r.err, http.StatusNotFound) || refused(r.err, http.StatusForbidden) {
		r.err, r.notes = nil, append(r.notes, what+" could not be read: the source lacks the feature, or the token the right")
	}
	return all
}

func (r *reader) variables(ctx context.Context, target string) (all []Variable) {
	for _, v := range r.list(ctx, "variables", target) {
		all = append(all, convert[Variable](v.Attributes))
	}
	return all
}

func (r *reader) tags(ctx context.Context, holder string) (all []Tag) {
	for _, binding := range r.optional(ctx, "tags with values", holder+"/tag-bindings") {
		all = append(all, convert[Tag](binding.Attributes))
	}
	return all
}

// leave notes things that are not carried.
func (r *reader) leave(what string, left []resource) {
	var names []string
	for _, item := range left {
		names = append(names, item.name())
	}
	if len(names) > 0 {
		r.notes = append(r.notes, fmt.Sprintf("%s must be set up again: %s", what, strings.Join(names, ", ")))
	}
}
