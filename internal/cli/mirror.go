package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/cli/console"
	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/platform/size"
	"github.com/headland-iac/headland/internal/provider"
)

type mirrorCommands struct {
	List     mirrorList     `cmd:"" help:"List what the mirror holds."`
	Problems mirrorProblems `cmd:"" help:"Say what the mirror could not supply, and why."`
	Import   mirrorImport   `cmd:"" help:"Load a directory of providers, packed or unpacked."`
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

type mirrorImport struct {
	Dir string `arg:"" help:"A filesystem mirror, such as 'tofu providers mirror DIR' writes."`
	remote
}

// importTally has the packages of an import by what became of them.
type importTally struct {
	Imported []string `json:"imported"`
	Held     []string `json:"already-held"`
	Refused  []string `json:"refused"`
}

func (c *mirrorImport) Run(ctx context.Context) error {
	packages, strays, err := provider.Scan(c.Dir)
	if err != nil {
		return err
	}
	for _, path := range strays {
		note("Skipping %s, which is not named as a provider's package is.", path)
	}
	if len(packages) == 0 {
		return fmt.Errorf("%s has no providers: it must hold HOST/NAMESPACE/TYPE/terraform-provider-TYPE_VERSION_OS_ARCH.zip, "+
			"as `tofu providers mirror DIR` writes, or HOST/NAMESPACE/TYPE/VERSION/OS_ARCH/", c.Dir)
	}
	server, err := c.connect(ctx)
	if err != nil {
		return err
	}
	held, err := server.Artifacts(ctx, "")
	if err != nil {
		return err
	}
	tally := importTally{[]string{}, []string{}, []string{}}
	for i, p := range packages {
		fmt.Fprintf(os.Stderr, "[%d/%d] %s: ", i+1, len(packages), p)
		added, err := importPackage(ctx, server, p, held)
		switch {
		case client.Refused(err, http.StatusForbidden), client.Refused(err, http.StatusUnauthorized):
			note("refused")
			return err
		case err != nil:
			note("refused: %v", err)
			tally.Refused = append(tally.Refused, p.String())
		case added == nil:
			note("already held")
			tally.Held = append(tally.Held, p.String())
		default:
			note("imported, %s", size.Rough(added.Size))
			tally.Imported, held = append(tally.Imported, p.String()), append(held, *added)
		}
	}
	err = printResult(c.output, tally, fmt.Sprintf("%d imported, %d already held, %d refused.", len(tally.Imported), len(tally.Held), len(tally.Refused)))
	if err == nil && len(tally.Refused) > 0 {
		return exitCode(1)
	}
	return err
}

// importPackage sends nothing, and returns nil, if the same files are held.
func importPackage(ctx context.Context, server *client.Client, p provider.Local, held []client.Artifact) (*client.Artifact, error) {
	h1, err := p.Hash()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.Path, err)
	}
	if slices.ContainsFunc(held, func(a client.Artifact) bool {
		return a.Name == p.Source.String() && a.Version == p.Version && a.Platform == p.Platform && slices.Contains(a.Hashes, h1)
	}) {
		return nil, nil
	}
	archive, err := openPacked(p)
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	length, err := archive.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	added, err := server.ImportProvider(ctx, p.Package, io.NewSectionReader(archive, 0, length))
	return &added, err
}

// openPacked returns a package's archive, or makes one in a file that has no name.
func openPacked(p provider.Local) (*os.File, error) {
	if p.Packed {
		return os.Open(p.Path)
	}
	file, err := os.CreateTemp("", "headland-provider-*.zip")
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.Remove(file.Name()), p.Pack(file)); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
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
	packages := console.Count(len(held), "package")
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
