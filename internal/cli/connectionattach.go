package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/headland-iac/headland/internal/client"
)

// attachedAt is the flags that name what a connection is attached to.
type attachedAt struct {
	Workspace string `short:"w" xor:"target" predict:"workspace" placeholder:"NAME" help:"The workspace."`
	Project   string `xor:"target" placeholder:"NAME" help:"The project, for all of its workspaces."`
}

func (c attachedAt) find(ctx context.Context, o openConnection) (a client.Attachment, err error) {
	switch {
	case c.Project != "":
		a.ProjectID, err = projectID(ctx, o.server, o.slug.Organization, o.sibling(c.Project).Name)
	case c.Workspace != "":
		var w client.Workspace
		w, err = o.server.Workspace(ctx, o.sibling(c.Workspace))
		a.WorkspaceID = w.ID
	default:
		err = errors.New("name a --workspace or a --project")
	}
	return a, err
}

func (c attachedAt) String() string {
	return cmp.Or(when(c.Project != "", "the project "+c.Project), "the workspace "+c.Workspace)
}

type connectionAttach struct {
	onConnection
	attachedAt
	Region    string `placeholder:"NAME" help:"The OpenStack region for those runs. Default: the credential's."`
	ApplyOnly bool   `help:"Give it to applies, and to no plan."`
	remote
}

func (c *connectionAttach) Run(ctx context.Context) error {
	o, err := c.open(ctx, c.remote)
	if err != nil {
		return err
	}
	attachment, err := c.find(ctx, o)
	if err != nil {
		return err
	}
	attachment.Region, attachment.ApplyOnly = c.Region, c.ApplyOnly
	attached, err := o.server.Attach(ctx, o.ID, attachment)
	if err != nil {
		return err
	}
	return printResult(c.output, attached, fmt.Sprintf("Attached %s to %s.", o.slug, c.attachedAt))
}

type connectionDetach struct {
	onConnection
	attachedAt
	remote
}

func (c *connectionDetach) Run(ctx context.Context) error {
	o, err := c.open(ctx, c.remote)
	if err != nil {
		return err
	}
	attachment, err := c.find(ctx, o)
	if err != nil {
		return err
	}
	if err := o.server.Detach(ctx, o.ID, cmp.Or(attachment.WorkspaceID, attachment.ProjectID)); err != nil {
		return err
	}
	return printResult(c.output, o.Named, fmt.Sprintf("Detached %s from %s.", o.slug, c.attachedAt))
}
