package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/headland-iac/headland/internal/cli/console"
	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/platform/bom"
)

const workspaceVariable = "HEADLAND_WORKSPACE"

// remote is the flags of every command that calls a server.
type remote struct {
	client.Connection `group:"Server"`
	output
}

func (r remote) connect(ctx context.Context) (*client.Client, error) {
	return client.New(ctx, r.Connection)
}

func (r remote) openWorkspace(ctx context.Context, name string) (server *client.Client, w client.Workspace, err error) {
	if name == "" {
		return nil, w, errors.New("which workspace? Name it as ORG/NAME (see --help), or set " + workspaceVariable)
	}
	slug, err := client.ParseSlug("workspace", name)
	if err != nil {
		return nil, w, err
	}
	if server, err = r.connect(ctx); err != nil {
		return nil, w, err
	}
	if w, err = server.Workspace(ctx, slug); client.Refused(err, http.StatusNotFound) {
		err = fmt.Errorf("%w: look for it with `headland workspace list %s`, or make it with `headland workspace create %s`", err, slug.Organization, slug)
	}
	return server, w, err
}

// inWorkspace is the flags of a command that acts within a workspace.
type inWorkspace struct {
	Workspace string `short:"w" env:"HEADLAND_WORKSPACE" predict:"workspace" placeholder:"ORG/NAME" help:"The workspace."`
	remote
}

func (c inWorkspace) open(ctx context.Context) (*client.Client, client.Workspace, error) {
	return c.openWorkspace(ctx, c.Workspace)
}

// inOrganization is the argument of a command that lists what an organization has.
type inOrganization struct {
	Organization string `arg:"" optional:"" name:"org" predict:"organization" help:"The organization. Default: that of HEADLAND_WORKSPACE, else your only one."`
	// flag is set by a command that has one in place of the argument.
	flag string
}

func (r remote) openOrganization(ctx context.Context, in inOrganization) (server *client.Client, organization string, err error) {
	if server, err = r.connect(ctx); err == nil {
		organization, err = in.resolve(ctx, server)
	}
	return server, organization, err
}

func (c inOrganization) resolve(ctx context.Context, server *client.Client) (string, error) {
	usual, _, _ := strings.Cut(os.Getenv(workspaceVariable), "/")
	if name := cmp.Or(strings.TrimSuffix(c.Organization, "/"), usual); name != "" {
		return name, nil
	}
	names, err := organizationNames(ctx, server)
	switch {
	case err != nil:
		return "", err
	case len(names) == 0:
		return "", errors.New("you are in no organization: ask an owner of one to invite you")
	case len(names) > 1:
		return "", fmt.Errorf("which organization? Give as %s one of %s", cmp.Or(c.flag, "an argument"), console.Shorten(strings.Join(names, ", "), 200))
	}
	return names[0], nil
}

func organizationNames(ctx context.Context, server *client.Client) (names []string, err error) {
	organizations, err := server.Organizations(ctx)
	for _, o := range organizations {
		names = append(names, o.Name)
	}
	return names, err
}

// nameOf falls back on the identifier, since a caller may see a workspace but
// not its pool, or a lock but not its holder.
func nameOf(ctx context.Context, server *client.Client, id string) string {
	name, _ := server.NameOf(ctx, id)
	return cmp.Or(name, id)
}

// consent is the flag of a command that cannot be undone.
type consent struct {
	Yes bool `short:"y" help:"Do not ask first."`
}

func (c consent) confirm(format string, args ...any) error {
	if c.Yes {
		return nil
	}
	fmt.Fprint(os.Stderr, prompt(fmt.Sprintf(format, args...)))
	if !readYes() {
		fmt.Fprintln(os.Stderr)
		return errors.New("nothing was changed: answer yes, or pass --yes")
	}
	return nil
}

func prompt(question string) string {
	return console.Clean(question) + "\n  Only 'yes' will be accepted to approve.\n\n  Enter a value: "
}

func readYes() bool {
	line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // the end of input is a no
	return isYes(line)
}

func isYes(line string) bool { return bom.TrimSpace(line) == "yes" }

// note tells the user something that is no part of the result.
func note(format string, args ...any) {
	fmt.Fprintln(os.Stderr, console.Clean(fmt.Sprintf(format, args...)))
}

// when returns text if it applies.
func when(applies bool, text string) string {
	if applies {
		return text
	}
	return ""
}

// phrase joins the parts that are not empty.
func phrase(separator string, parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, separator)
}
