package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
)

func inOrganization(organization, rest string) string {
	return "organizations/" + url.PathEscape(organization) + "/" + rest
}

// Named is something of which commands need only the name.
type Named struct {
	Identity
	Name string `json:"name"`
}

// Organizations returns those that the caller can see.
func (c *Client) Organizations(ctx context.Context) ([]Named, error) {
	return list[Named](ctx, c, "organizations", nil, 0)
}

// Project returns a project by its name.
func (c *Client) Project(ctx context.Context, project Slug) (Named, error) {
	return c.named(ctx, project, "projects", "project")
}

func (c *Client) named(ctx context.Context, slug Slug, collection, kind string) (Named, error) {
	candidates, err := list[Named](ctx, c, inOrganization(slug.Organization, collection), url.Values{"q": {slug.Name}}, 0)
	if err != nil {
		return Named{}, err
	}
	return find(candidates, func(n Named) bool { return strings.EqualFold(n.Name, slug.Name) },
		fmt.Sprintf("the organization %s has no %s %q", slug.Organization, kind, slug.Name))
}

// Workspace is a workspace.
type Workspace struct {
	Identity
	Organization      string            `json:"organization"`
	Name              string            `json:"name"`
	Description       string            `json:"description"`
	Mode              string            `json:"execution-mode"`
	Engine            agentproto.Engine `json:"engine"`
	EngineVersion     string            `json:"terraform-version"`
	WorkingDirectory  string            `json:"working-directory"`
	PluginDirectory   string            `json:"plugin-directory"`
	AutoApply         bool              `json:"auto-apply"`
	RequiredApprovals int               `json:"required-approvals"`
	PlanTimeout       string            `json:"plan-timeout"`
	ApplyTimeout      string            `json:"apply-timeout"`
	Resources         int               `json:"resource-count"`
	Locked            bool              `json:"locked"`
	LockReason        string            `json:"locked-reason"`
	UpdatedAt         time.Time         `json:"updated-at"`
	LockedByID        string            `json:"locked-by-id"`
	ProjectID         string            `json:"project-id"`
	PoolID            string            `json:"agent-pool-id"`
	RunID             string            `json:"current-run-id"`
	StateID           string            `json:"current-state-version-id"`
	ConfigurationID   string            `json:"current-configuration-version-id"`
	SSHKeyID          string            `json:"ssh-key-id"`
	TagNames          []string          `json:"tag-names"`

	DestroyAt           *time.Time `json:"auto-destroy-at"`
	DestroyWhenIdle     string     `json:"auto-destroy-activity-duration"`
	InheritsAutoDestroy bool       `json:"inherits-project-auto-destroy"`
	DestroyOutcome      string     `json:"auto-destroy-outcome"`
	Following
}

func (w *Workspace) link(id string, r relationships) {
	w.ID, w.Organization, w.ProjectID, w.PoolID = id, r.id("organization"), r.id("project"), r.id("agent-pool")
	w.LockedByID, w.RunID, w.StateID = r.id("locked-by"), r.id("current-run"), r.id("current-state-version")
	w.ConfigurationID, w.SSHKeyID = r.id("current-configuration-version"), r.id("ssh-key")
}

// Slug returns the workspace's full name.
func (w Workspace) Slug() Slug { return Slug{w.Organization, w.Name} }

// Workspace returns a workspace by its name.
func (c *Client) Workspace(ctx context.Context, slug Slug) (Workspace, error) {
	return get[Workspace](ctx, c, inOrganization(slug.Organization, "workspaces/"+url.PathEscape(slug.Name)))
}

// WorkspaceByID returns a workspace by its identifier.
func (c *Client) WorkspaceByID(ctx context.Context, id string) (Workspace, error) {
	return get[Workspace](ctx, c, "workspaces/"+id)
}

// NameOf returns the name of a project, a pool, a team or a user.
func (c *Client) NameOf(ctx context.Context, id string) (string, error) {
	kind, _, _ := strings.Cut(id, "-")
	if kind == "user" {
		user, err := get[User](ctx, c, "users/"+id)
		return user.Name, err
	}
	collection, ok := map[string]string{"prj": "projects/", "apool": "agent-pools/", "team": "teams/"}[kind]
	if !ok {
		return id, nil
	}
	named, err := get[Named](ctx, c, collection+id)
	return named.Name, err
}

// WorkspaceFilter narrows a list of workspaces. What is empty narrows nothing.
type WorkspaceFilter struct {
	// Search is a part of the name, or with a * a pattern for all of it.
	Search            string
	ProjectID         string
	Tags, RunStatuses []string
}

// Workspaces returns an organization's workspaces, by name.
func (c *Client) Workspaces(ctx context.Context, organization string, f WorkspaceFilter) ([]Workspace, error) {
	search := "search[name]"
	if strings.Contains(f.Search, "*") {
		search = "search[wildcard-name]"
	}
	query := url.Values{
		"sort": {"name"}, search: {f.Search}, "filter[project][id]": {f.ProjectID}, "filter[current-run][status]": {strings.Join(f.RunStatuses, ",")},
	}
	for i, tag := range f.Tags {
		key, value, _ := strings.Cut(tag, "=")
		query.Set(fmt.Sprintf("filter[tagged][%d][key]", i), key)
		query.Set(fmt.Sprintf("filter[tagged][%d][value]", i), value)
	}
	return list[Workspace](ctx, c, inOrganization(organization, "workspaces"), query, 0)
}

// WorkspaceSettings describe a workspace. What is nil or empty is left alone.
type WorkspaceSettings struct {
	Name                string  `json:"name,omitzero"`
	Description         *string `json:"description,omitzero"`
	Mode                *string `json:"execution-mode,omitzero"`
	PoolID              string  `json:"agent-pool-id,omitzero"`
	Engine              *string `json:"engine,omitzero"`
	EngineVersion       *string `json:"terraform-version,omitzero"`
	WorkingDirectory    *string `json:"working-directory,omitzero"`
	PluginDirectory     *string `json:"plugin-directory,omitzero"`
	AutoApply           *bool   `json:"auto-apply,omitzero"`
	RequiredApprovals   *int    `json:"required-approvals,omitzero"`
	PlanTimeout         *string `json:"plan-timeout,omitzero"`
	ApplyTimeout        *string `json:"apply-timeout,omitzero"`
	ConfirmEngineChange bool    `json:"confirm-engine-change,omitzero"`
	ProjectID           string  `json:"-"`
	AutoApplyTriggered  *bool   `json:"auto-apply-run-trigger,omitzero"`
	// TagNames replace all of the workspace's tags.
	TagNames   *[]string   `json:"tag-names,omitzero"`
	Overwrites *Overwrites `json:"setting-overwrites,omitzero"`
	FollowingSettings
}

// Overwrites says what a workspace sets for itself, and does not inherit.
type Overwrites struct {
	Mode bool `json:"execution-mode"`
	Pool bool `json:"agent-pool"`
}

func (s WorkspaceSettings) relationships() relationships {
	if s.ProjectID == "" {
		return nil
	}
	return relationships{"project": relate(s.ProjectID)}
}

// CreateWorkspace adds a workspace to an organization.
func (c *Client) CreateWorkspace(ctx context.Context, organization string, s WorkspaceSettings) (Workspace, error) {
	return one[Workspace](c.send(ctx, http.MethodPost, inOrganization(organization, "workspaces"), body(s, s.relationships())))
}

// UpdateWorkspace changes a workspace.
func (c *Client) UpdateWorkspace(ctx context.Context, id string, s WorkspaceSettings) (Workspace, error) {
	return one[Workspace](c.send(ctx, http.MethodPatch, "workspaces/"+id, body(s, s.relationships())))
}

// DeleteWorkspace removes a workspace. Unless forced, it must manage nothing.
func (c *Client) DeleteWorkspace(ctx context.Context, id string, force bool) error {
	if force {
		return c.remove(ctx, "workspaces/"+id)
	}
	_, err := c.send(ctx, http.MethodPost, "workspaces/"+id+"/actions/safe-delete", nil)
	return err
}

// Lock takes a workspace's lock.
func (c *Client) Lock(ctx context.Context, id, reason string) (Workspace, error) {
	return one[Workspace](c.send(ctx, http.MethodPost, "workspaces/"+id+"/actions/lock", encode(remark{Reason: reason})))
}

// Unlock gives up the caller's lock on a workspace, or with force anyone's.
func (c *Client) Unlock(ctx context.Context, id string, force bool) (Workspace, error) {
	if force {
		return one[Workspace](c.send(ctx, http.MethodPost, "workspaces/"+id+"/actions/force-unlock", nil))
	}
	return one[Workspace](c.insist(ctx, http.MethodPost, "workspaces/"+id+"/actions/unlock", nil))
}

type remark struct {
	Comment string `json:"comment,omitzero"`
	Reason  string `json:"reason,omitzero"`
}
