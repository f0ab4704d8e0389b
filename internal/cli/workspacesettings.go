package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/headland-iac/headland/internal/client"
)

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
