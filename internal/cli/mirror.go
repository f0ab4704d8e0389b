package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/cli/console"
	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/platform/prose"
	"github.com/headland-iac/headland/internal/platform/size"
)

type mirrorCommands struct {
	List     mirrorList     `cmd:"" help:"List what the mirror holds."`
	Problems mirrorProblems `cmd:"" help:"Say what the mirror could not supply, and why."`
	Bundle   mirrorBundle   `cmd:"" help:"Write the engines, providers and modules that configurations need to one file."`
	Import   mirrorImport   `cmd:"" help:"Load a bundle, or a directory of providers."`
	Upload   mirrorUpload   `cmd:"" help:"Load a build of OpenTofu or Terraform."`
	Remove   mirrorRemove   `cmd:"" help:"Take a version of an engine, a provider or a module out of the mirror."`
}

type mirrorList struct {
	Search string `arg:"" optional:"" help:"Part of a name."`
	remote
}

func (c *mirrorList) Run(ctx context.Context) error {
	server, err := c.connect(ctx)
	if err != nil {
		return err
	}
	held, err := server.Artifacts(ctx, c.Search)
	if err != nil {
		return err
	}
	table := console.Table{{"KIND", "NAME", "VERSION", "PLATFORM", "SIZE", "ORIGIN", "SIGNED BY", "ADDED", "USED BY"}}
	for _, a := range held {
		table.Add(a.Kind, a.Name, a.Version, a.Platform, size.Rough(a.Size), a.Origin, a.SigningKeyID, console.Time(a.CreatedAt), usersOf(a))
	}
	none := "The mirror holds nothing" + when(c.Search != "", " by that name") + ". Load a bundle or a directory of providers with `headland mirror import`."
	return printResult(c.output, held, table.Or(none))
}

// usersOf names the workspaces that used an artifact last, and counts the others.
func usersOf(a client.Artifact) string {
	const shown = 3
	var names []string
	for _, use := range a.UsedBy[:min(len(a.UsedBy), shown)] {
		names = append(names, use.Organization+"/"+use.Workspace)
	}
	return strings.Join(names, ", ") + when(len(a.UsedBy) > shown, fmt.Sprintf(" and %d more", len(a.UsedBy)-shown))
}

type mirrorProblems struct{ remote }

func (c *mirrorProblems) Run(ctx context.Context) error {
	server, err := c.connect(ctx)
	if err != nil {
		return err
	}
	problems, err := server.MirrorProblems(ctx)
	if err != nil {
		return err
	}
	table := console.Table{{"WHEN", "PROBLEM"}}
	for _, p := range problems {
		table.Add(console.Time(p.OccurredAt), p.Message)
	}
	return printResult(c.output, problems, table.Or("The mirror has no problems on record."))
}

type mirrorRemove struct {
	Name     string `arg:"" help:"tofu, terraform, a provider as HOST/NAMESPACE/TYPE, or a module as HOST/NAMESPACE/NAME/SYSTEM."`
	Version  string `arg:"" help:"Its version."`
	Platform string `placeholder:"OS_ARCH" help:"Remove this platform's package only."`
	consent
	remote
}

func (c *mirrorRemove) Run(ctx context.Context) error {
	server, err := c.connect(ctx)
	if err != nil {
		return err
	}
	held, err := server.Artifacts(ctx, c.Name)
	if err != nil {
		return err
	}
	held = slices.DeleteFunc(held, func(a client.Artifact) bool {
		return !strings.EqualFold(a.Name, c.Name) || a.Version != c.Version || c.Platform != "" && a.Platform != c.Platform
	})
	what := phrase(" ", c.Name, c.Version, c.Platform)
	if len(held) == 0 {
		return fmt.Errorf("the mirror does not hold %s: see `headland mirror list`", what)
	}
	packages := prose.Count(len(held), "package")
	if err := c.confirm("Remove %s of %s?", packages, what); err != nil {
		return err
	}
	for _, a := range held {
		if err := server.RemoveArtifact(ctx, a.ID); err != nil {
			return err
		}
	}
	return printResult(c.output, held, fmt.Sprintf("Removed %s of %s.", packages, what))
}
