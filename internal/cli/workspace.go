package cli

import (
	"cmp"
	"context"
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
