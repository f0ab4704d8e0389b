package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/headland-iac/headland/internal/archive"
	"github.com/headland-iac/headland/internal/cli/console"
	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/platform/prose"
	"github.com/headland-iac/headland/internal/policyset"
)

type policyCommands struct {
	List   policyList   `cmd:"" help:"List an organization's policy sets."`
	Push   policyPush   `cmd:"" help:"Put a directory in force as a policy set, which is created if need be."`
	Test   policyTry    `cmd:"" help:"Try a directory of policies on a plan file or a past run."`
	Delete policyDelete `cmd:"" help:"Delete a policy set."`
}

type policyList struct {
	inOrganization
	remote
}

func (c *policyList) Run(ctx context.Context) error {
	server, organization, err := c.openOrganization(ctx, c.inOrganization)
	if err != nil {
		return err
	}
	sets, err := server.PolicySets(ctx, organization)
	if err != nil {
		return err
	}
	table := console.Table{{"SET", "POLICIES", "APPLIES TO", "OVERRIDABLE", "FROM", "TROUBLE"}}
	for _, s := range sets {
		from := cmp.Or(s.Repository.Identifier, when(s.Versioned, "uploads"), when(s.Policies > 0, "single policies"))
		table.Add(s.Name, fmt.Sprint(s.Policies), reachOfPolicySet(s), cmp.Or(when(s.Overridable, "yes"), "no"), from, console.Shorten(s.Trouble, 100))
	}
	return printResult(c.output, sets, table.Or(fmt.Sprintf("%s has no policy sets. Add one with `headland policy push %[1]s/NAME DIR`.", organization)))
}

func reachOfPolicySet(s client.PolicySet) string {
	switch {
	case s.Global:
		return "every workspace"
	case s.Projects > 0 && s.Workspaces > 0:
		return prose.Count(s.Projects, "project") + " and " + prose.Count(s.Workspaces, "workspace")
	case s.Projects > 0:
		return prose.Count(s.Projects, "project")
	case s.Workspaces > 0:
		return prose.Count(s.Workspaces, "workspace")
	}
	return "no workspace"
}

type policyPush struct {
	Set         string   `arg:"" name:"org/name" help:"The set, such as acme/baseline."`
	Dir         string   `arg:"" optional:"" default:"." type:"existingdir" help:"The directory of its policies.hcl."`
	Global      *bool    `negatable:"" help:"Apply it to every workspace."`
	Project     []string `placeholder:"NAME" help:"Apply it to a project too."`
	Workspace   []string `placeholder:"NAME" help:"Apply it to a workspace too."`
	Overridable *bool    `negatable:"" help:"Let those who may override a failure do so."`
	Description *string  `placeholder:"TEXT" help:"What the set is for."`
	remote
}

func (c *policyPush) Run(ctx context.Context) error {
	slug, err := client.ParseSlug("policy set", c.Set)
	if err != nil {
		return err
	}
	// The wrong directory is not worth packing.
	if _, err := readPolicies(c.Dir); err != nil {
		return err
	}
	var packed bytes.Buffer
	if err := archive.PackConfiguration(c.Dir, &packed); err != nil {
		return err
	}
	server, err := c.connect(ctx)
	if err != nil {
		return err
	}
	projectIDs, workspaceIDs, err := c.targets(ctx, server, slug.Organization)
	if err != nil {
		return err
	}
	set, err := server.PolicySet(ctx, slug)
	if client.Refused(err, http.StatusNotFound) {
		set, err = server.CreatePolicySet(ctx, slug)
	}
	if err != nil {
		return err
	}
	// The upload comes first, so that one that is refused changes no setting.
	if err := server.UploadPolicySet(ctx, set.ID, io.NewSectionReader(bytes.NewReader(packed.Bytes()), 0, int64(packed.Len()))); err != nil {
		return err
	}
	settings := client.PolicySetSettings{Name: set.Name, Description: c.Description, Global: c.Global, Overridable: c.Overridable}
	if set, err = server.UpdatePolicySet(ctx, set.ID, settings, projectIDs, workspaceIDs); err != nil {
		return err
	}
	hint := when(!set.Global && set.Projects+set.Workspaces == 0, " Apply it with --global, --project or --workspace.")
	return printResult(c.output, set, fmt.Sprintf("Pushed %s, which applies to %s.%s", slug, reachOfPolicySet(set), hint))
}

func (c *policyPush) targets(ctx context.Context, server *client.Client, organization string) (projectIDs, workspaceIDs []string, _ error) {
	for _, name := range c.Project {
		p, err := server.Project(ctx, client.Slug{Organization: organization, Name: name})
		if err != nil {
			return nil, nil, err
		}
		projectIDs = append(projectIDs, p.ID)
	}
	for _, name := range c.Workspace {
		w, err := server.Workspace(ctx, client.Slug{Organization: organization, Name: strings.TrimPrefix(name, organization+"/")})
		if err != nil {
			return nil, nil, err
		}
		workspaceIDs = append(workspaceIDs, w.ID)
	}
	return projectIDs, workspaceIDs, nil
}

func readPolicies(dir string) (policyset.Bundle, error) {
	b, err := policyset.Read(os.DirFS(dir), ".")
	if err != nil {
		return b, fmt.Errorf("reading %s: %w", dir, err)
	}
	return b, nil
}

type policyDelete struct {
	Set string `arg:"" name:"org/name" help:"The set."`
	consent
	remote
}

func (c *policyDelete) Run(ctx context.Context) error {
	slug, err := client.ParseSlug("policy set", c.Set)
	if err != nil {
		return err
	}
	server, err := c.connect(ctx)
	if err != nil {
		return err
	}
	set, err := server.PolicySet(ctx, slug)
	if err != nil {
		return err
	}
	if err := c.confirm("Delete the policy set %s, which applies to %s?", slug, reachOfPolicySet(set)); err != nil {
		return err
	}
	if err := server.DeletePolicySet(ctx, set.ID); err != nil {
		return err
	}
	return printResult(c.output, set, fmt.Sprintf("Deleted %s.", slug))
}
