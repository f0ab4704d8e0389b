package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/headland-iac/headland/internal/cli/console"
	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/platform/prose"
)

type workspaceCommands struct {
	List   workspaceList   `cmd:"" help:"List an organization's workspaces."`
	Show   workspaceShow   `cmd:"" help:"Show a workspace's settings and its lock."`
	Create workspaceCreate `cmd:"" help:"Create a workspace."`
	Update workspaceUpdate `cmd:"" help:"Change the settings that are given."`
	Delete workspaceDelete `cmd:"" help:"Delete a workspace that manages nothing."`
	Lock   workspaceLock   `cmd:"" help:"Lock a workspace, so that runs wait."`
	Unlock workspaceUnlock `cmd:"" help:"Give up your lock on a workspace."`
}

// onWorkspace is the argument of a command that acts on a workspace itself.
type onWorkspace struct {
	Workspace string `arg:"" optional:"" name:"org/name" env:"HEADLAND_WORKSPACE" predict:"workspace" help:"The workspace."`
	remote
}

type workspaceList struct {
	inOrganization
	Search  string   `placeholder:"TEXT" help:"Only names that have this text, or match this pattern with a *."`
	Project string   `placeholder:"NAME" help:"Only those in this project."`
	Tag     []string `placeholder:"KEY[=VALUE]" help:"Only those with all of these tags."`
	Status  []string `enum:"${statuses}" placeholder:"STATUS" help:"Only those whose current run has one of these statuses."`
	Locked  bool     `help:"Only those that are locked."`
	remote
}

func (c *workspaceList) Run(ctx context.Context) error {
	server, organization, err := c.openOrganization(ctx, c.inOrganization)
	if err != nil {
		return err
	}
	filter := client.WorkspaceFilter{Search: c.Search, Tags: c.Tag, RunStatuses: c.Status}
	if filter.ProjectID, err = projectID(ctx, server, organization, c.Project); err != nil {
		return err
	}
	found, err := server.Workspaces(ctx, organization, filter)
	if err != nil {
		return err
	}
	shown, table := []client.Workspace{}, console.Table{{"WORKSPACE", "ENGINE", "VERSION", "MODE", "RESOURCES", "LOCK", "UPDATED"}}
	for _, w := range found {
		if w.Locked || !c.Locked {
			shown = append(shown, w)
			table.Add(w.Slug().String(), string(w.Engine), w.EngineVersion, w.Mode, strconv.Itoa(w.Resources), when(w.Locked, "locked"), console.Time(w.UpdatedAt))
		}
	}
	return printResult(c.output, shown, table.Or("No workspaces were found in "+organization+"."))
}

func projectID(ctx context.Context, server *client.Client, organization, name string) (string, error) {
	if name == "" {
		return "", nil
	}
	project, err := server.Project(ctx, client.Slug{Organization: organization, Name: name})
	return project.ID, err
}

type workspaceShow struct{ onWorkspace }

func (c *workspaceShow) Run(ctx context.Context) error {
	server, w, err := c.openWorkspace(ctx, c.Workspace)
	if err != nil {
		return err
	}
	return c.showWorkspace(ctx, server, w, "")
}

func (r remote) showWorkspace(ctx context.Context, server *client.Client, w client.Workspace, headline string) error {
	tags, err := server.Tags(ctx, w.ID)
	if err != nil {
		return err
	}
	labels := make([]string, len(tags))
	for i, tag := range tags {
		labels[i] = tag.String()
	}
	var t console.Table
	t.Field("Workspace", fmt.Sprintf("%s (%s)", w.Slug(), w.ID))
	t.Field("Description", w.Description)
	t.Field("Project", nameOf(ctx, server, w.ProjectID))
	t.Field("Tags", strings.Join(labels, ", "))
	t.Field("Engine", string(w.Engine)+" "+w.EngineVersion)
	t.Field("Mode", w.Mode)
	t.Field("Pool", nameOf(ctx, server, w.PoolID))
	showFollowing(&t, w.Following)
	t.Field("Directory", w.WorkingDirectory)
	t.Field("Plugin directory", w.PluginDirectory)
	t.Field("Applies", cmp.Or(when(w.AutoApply, "automatically"), when(w.ApplyAsReviewed, "automatically, if as reviewed"), "once confirmed"))
	t.Field("Approvals", when(w.RequiredApprovals > 0, fmt.Sprintf("%d, from others than the author", w.RequiredApprovals)))
	t.Field("Plan timeout", w.PlanTimeout)
	t.Field("Apply timeout", w.ApplyTimeout)
	t.Field("Auto-destroy", autoDestroy(w))
	t.Field("Last auto-destroy", w.DestroyOutcome)
	t.Field("Resources", strconv.Itoa(w.Resources))
	t.Field("State", w.StateID)
	t.Field("Current run", w.RunID)
	t.Field("Locked by", when(w.Locked, lockHolder(ctx, server, w)))
	return printResult(r.output, struct {
		client.Workspace
		Tags []client.Tag `json:"tags"`
	}{w, tags}, phrase("\n\n", headline, t.String()))
}

// autoDestroy says when the workspace's resources are destroyed unasked, and by whose setting.
func autoDestroy(w client.Workspace) string {
	if w.DestroyAt == nil {
		return ""
	}
	return phrase(", ", "at "+console.Time(*w.DestroyAt), when(w.DestroyWhenIdle != "", "after "+w.DestroyWhenIdle+" without a change of state"),
		cmp.Or(when(w.InheritsAutoDestroy, "inherited from the project"), "set on the workspace"))
}

func lockHolder(ctx context.Context, server *client.Client, w client.Workspace) string {
	return phrase(": ", cmp.Or(nameOf(ctx, server, w.LockedByID), "the organization's token"), w.LockReason)
}

type workspaceSettings struct {
	Description       *string  `placeholder:"TEXT" help:"What the workspace is for."`
	Project           string   `placeholder:"NAME" help:"The project that it belongs to."`
	Engine            *string  `enum:"tofu,terraform" placeholder:"ENGINE" help:"tofu or terraform."`
	EngineVersion     *string  `placeholder:"VERSION" help:"latest, a version or a constraint."`
	Mode              *string  `enum:"remote,agent,local" placeholder:"MODE" help:"Where runs happen: remote (the built-in agent), agent (a pool) or local."`
	Pool              string   `placeholder:"NAME" help:"The pool whose agents do its runs. Implies --mode=agent."`
	WorkingDirectory  *string  `placeholder:"DIR" help:"Where in the configuration the engine runs."`
	PluginDirectory   *string  `placeholder:"DIR" help:"Where the configuration has providers of its own, if not in terraform.d/plugins."`
	AutoApply         *bool    `negatable:"" help:"Apply plans without confirmation."`
	RequiredApprovals *int     `placeholder:"N" help:"How many people other than its author must approve a run."`
	PlanTimeout       *string  `placeholder:"DURATION" help:"How long a plan may take, such as 90m."`
	ApplyTimeout      *string  `placeholder:"DURATION" help:"How long an apply may take."`
	Tag               []string `placeholder:"KEY[=VALUE]" help:"Add these tags."`
	followingFlags
}

func (s workspaceSettings) resolve(ctx context.Context, server *client.Client, organization string, linked bool) (settings client.WorkspaceSettings, err error) {
	settings = client.WorkspaceSettings{
		Description: s.Description, Engine: s.Engine, EngineVersion: s.EngineVersion, Mode: s.Mode,
		RequiredApprovals: s.RequiredApprovals,
		WorkingDirectory:  s.WorkingDirectory, PluginDirectory: s.PluginDirectory, AutoApply: s.AutoApply, PlanTimeout: s.PlanTimeout, ApplyTimeout: s.ApplyTimeout,
	}
	if s.Pool != "" {
		pool, err := findPool(ctx, server, client.Slug{Organization: organization, Name: strings.TrimPrefix(s.Pool, organization+"/")})
		if err != nil {
			return settings, err
		}
		settings.PoolID, settings.Mode = pool.ID, cmp.Or(s.Mode, new("agent"))
	}
	if settings.FollowingSettings, err = s.following(ctx, server, organization, linked); err != nil {
		return settings, err
	}
	settings.ProjectID, err = projectID(ctx, server, organization, s.Project)
	return settings, err
}

// inFlags rewords a refusal of settings, which the server gives in attributes.
func inFlags(err error) error {
	if !client.Refused(err, http.StatusUnprocessableEntity) {
		return err
	}
	return errors.New(strings.NewReplacer(`send "confirm-engine-change": true`, "pass --confirm-engine-change",
		"agent-pool-id", "--pool", "execution-mode", "--mode", "terraform-version", "--engine-version", "vcs-repo", "--repo").Replace(err.Error()))
}

type workspaceCreate struct {
	Workspace string `arg:"" name:"org/name" help:"The new workspace."`
	workspaceSettings
	remote
}

func (c *workspaceCreate) Run(ctx context.Context) error {
	slug, err := client.ParseSlug("workspace", c.Workspace)
	if err != nil {
		return err
	}
	server, err := c.connect(ctx)
	if err != nil {
		return err
	}
	settings, err := c.resolve(ctx, server, slug.Organization, false)
	if err != nil {
		return err
	}
	settings.Name = slug.Name
	w, err := server.CreateWorkspace(ctx, slug.Organization, settings)
	if err != nil {
		return inFlags(err)
	}
	if err := server.AddTags(ctx, w.ID, c.Tag); err != nil {
		return fmt.Errorf("%s was created without its tags (%w): add them with `headland workspace update`", w.Slug(), err)
	}
	return c.showWorkspace(ctx, server, w, fmt.Sprintf("Created %s.", w.Slug()))
}

type workspaceUpdate struct {
	Rename string `placeholder:"NAME" help:"Give it this name."`
	workspaceSettings
	Disconnect          bool     `group:"Repository" help:"Follow no repository. The last configuration stays."`
	RemoveTag           []string `placeholder:"KEY" help:"Remove these tags."`
	ConfirmEngineChange bool     `help:"Change the engine although there is a state, which the old one may then be unable to read."`
	onWorkspace
}

func (c *workspaceUpdate) Run(ctx context.Context) error {
	server, w, err := c.openWorkspace(ctx, c.Workspace)
	if err != nil {
		return err
	}
	settings, err := c.resolve(ctx, server, w.Organization, w.Repository != nil)
	if err != nil {
		return err
	}
	if c.Disconnect {
		if settings.Repository != nil {
			return errors.New("--disconnect cannot be combined with flags that say what to follow")
		}
		settings.Repository = &client.RepositorySettings{}
	}
	settings.Name = strings.TrimPrefix(c.Rename, w.Organization+"/")
	if settings == (client.WorkspaceSettings{}) && len(c.Tag)+len(c.RemoveTag) == 0 {
		return errors.New("no setting was given to change; see --help")
	}
	settings.ConfirmEngineChange = c.ConfirmEngineChange
	if w, err = server.UpdateWorkspace(ctx, w.ID, settings); err != nil {
		return inFlags(err)
	}
	if err := errors.Join(server.RemoveTags(ctx, w.ID, c.RemoveTag), server.AddTags(ctx, w.ID, c.Tag)); err != nil {
		return fmt.Errorf("the settings were saved, but not all of the tags: %w", err)
	}
	return c.showWorkspace(ctx, server, w, fmt.Sprintf("Updated %s.", w.Slug()))
}

type workspaceDelete struct {
	// No variable stands in for this one.
	Workspace string `arg:"" name:"org/name" predict:"workspace" help:"The workspace."`
	Force     bool   `help:"Delete it even if it is locked or manages resources. They go on existing, with no state."`
	consent
	remote
}

func (c *workspaceDelete) Run(ctx context.Context) error {
	server, w, err := c.openWorkspace(ctx, c.Workspace)
	if err != nil {
		return err
	}
	orphans := when(c.Force && w.Resources > 0, fmt.Sprintf("\n  It manages %s, which nothing will track afterwards.", prose.Count(w.Resources, "resource")))
	if err := c.confirm("Delete %s, with its variables, runs and every version of its state?%s", w.Slug(), orphans); err != nil {
		return err
	}
	if err := server.DeleteWorkspace(ctx, w.ID, c.Force); client.Refused(err, http.StatusConflict) && !c.Force {
		return fmt.Errorf("%w (%s)", err, phrase(", or ", when(w.Resources > 0 && !w.Locked, "`headland run --destroy`"), when(w.Locked, "`headland workspace unlock`"), "--force"))
	} else if err != nil {
		return err
	}
	return printResult(c.output, w, fmt.Sprintf("Deleted %s.", w.Slug()))
}

type workspaceLock struct {
	Reason string `placeholder:"TEXT" help:"Why, for those who wait."`
	onWorkspace
}

func (c *workspaceLock) Run(ctx context.Context) error {
	server, w, err := c.openWorkspace(ctx, c.Workspace)
	if err != nil {
		return err
	}
	if w, err = server.Lock(ctx, w.ID, c.Reason); err != nil {
		return err
	}
	return printResult(c.output, w, fmt.Sprintf("Locked %s. Its runs wait until `headland workspace unlock %[1]s`.", w.Slug()))
}

type workspaceUnlock struct {
	Force bool `help:"Break the lock of someone else, or of a run."`
	consent
	onWorkspace
}

func (c *workspaceUnlock) Run(ctx context.Context) error {
	server, w, err := c.openWorkspace(ctx, c.Workspace)
	if err != nil {
		return err
	}
	if !w.Locked {
		return printResult(c.output, w, fmt.Sprintf("%s is not locked.", w.Slug()))
	}
	if c.Force {
		if err := c.confirm("Break the lock on %s, held by %s?\n  If its holder is still writing state, that work may be lost.", w.Slug(), lockHolder(ctx, server, w)); err != nil {
			return err
		}
	}
	unlocked, err := server.Unlock(ctx, w.ID, c.Force)
	switch held := client.Refused(err, http.StatusConflict) && !c.Force; {
	case held && strings.HasPrefix(w.LockedByID, "run-"):
		return fmt.Errorf("%w: `headland runs show %s` says how to end it", err, w.LockedByID)
	case held:
		return fmt.Errorf("%w: ask them to unlock it, or use --force", err)
	case err != nil:
		return err
	}
	return printResult(c.output, unlocked, fmt.Sprintf("Unlocked %s.", w.Slug()))
}
