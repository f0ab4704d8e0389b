package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/cli/console"
	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/platform/shell"
)

type connectionCommands struct {
	Add    connectionAdd    `cmd:"" help:"Store a credential, and check it."`
	Check  connectionCheck  `cmd:"" help:"Try a connection from an agent, step by step."`
	List   connectionList   `cmd:"" help:"List an organization's connections, or a workspace's."`
	Show   connectionShow   `cmd:"" help:"Show a connection and its last check."`
	Attach connectionAttach `cmd:"" help:"Give a connection to the runs of a workspace or a project."`
	Detach connectionDetach `cmd:"" help:"Take a connection from a workspace or a project."`
	Update connectionUpdate `cmd:"" help:"Change a connection's name, its pool, or an LXD server's address."`
	Remove connectionRemove `cmd:"" help:"Delete a connection, with its credential."`
}

// onConnection is the argument of a command that acts on a connection.
type onConnection struct {
	Name string `arg:"" name:"org/name" predict:"connection" help:"The connection."`
}

// openConnection is a connection, with what it takes to act on it.
type openConnection struct {
	server *client.Client
	slug   client.Slug
	client.InfraConnection
}

func (c onConnection) locate(ctx context.Context, r remote) (o openConnection, err error) {
	if o.slug, err = client.ParseSlug("connection", c.Name); err == nil {
		o.server, err = r.connect(ctx)
	}
	return o, err
}

func (c onConnection) open(ctx context.Context, r remote) (openConnection, error) {
	o, err := c.locate(ctx, r)
	if err != nil {
		return o, err
	}
	if o.InfraConnection, err = o.server.Connection(ctx, o.slug); client.Refused(err, http.StatusNotFound) {
		err = fmt.Errorf("%w: see `headland connection list %s`", err, o.slug.Organization)
	}
	return o, err
}

// sibling names something in the connection's organization, with or without ORG/ before it.
func (o openConnection) sibling(name string) client.Slug {
	return client.Slug{Organization: o.slug.Organization, Name: strings.TrimPrefix(name, o.slug.Organization+"/")}
}

// command is a command line that acts on the connection, for a hint.
func (o openConnection) command(verb string) string {
	return "headland connection " + verb + " " + shell.Quote(o.slug.String())
}

// remoteBesideTarget is remote, for a command whose --address and --token are an LXD server's.
type remoteBesideTarget struct {
	Server   string `group:"Server" env:"HEADLAND_ADDRESS,TFE_ADDRESS" placeholder:"URL" help:"Headland's address. Default: the one host in the CLI's credentials."`
	APIToken string `group:"Server" name:"api-token" env:"HEADLAND_TOKEN,TFE_TOKEN" help:"An API token. Default: the one in the CLI's credentials."`
	CAFile   string `group:"Server" name:"ca-file" env:"HEADLAND_CA_FILE" type:"path" placeholder:"FILE" help:"A certificate authority to trust, besides the system's."`
	output
}

func (r remoteBesideTarget) remote() remote {
	return remote{client.Connection{Address: r.Server, Token: r.APIToken, CAFile: r.CAFile}, r.output}
}

// checkedFrom is the flags that say which agents try a connection.
type checkedFrom struct {
	Pool    string `xor:"pool" placeholder:"NAME" help:"Check from an agent of this pool."`
	BuiltIn bool   `xor:"pool" help:"Check from the server's built-in agent."`
}

// poolID is nil if neither flag is given.
func (c checkedFrom) poolID(ctx context.Context, o openConnection) (*string, error) {
	switch {
	case c.BuiltIn:
		return new(""), nil
	case c.Pool == "":
		return nil, nil
	}
	pool, err := findPool(ctx, o.server, o.sibling(c.Pool))
	return &pool.ID, err
}

type connectionList struct {
	inOrganization
	Workspace string `short:"w" predict:"workspace" placeholder:"ORG/NAME" help:"Only those that this workspace's runs get, defaults first."`
	remote
}

func (c *connectionList) Run(ctx context.Context) error {
	organization, all, err := c.fetch(ctx)
	if err != nil {
		return err
	}
	table := console.Table{{"CONNECTION", "KIND", "TARGET", "CHECK", "ATTACHED TO"}}
	var warnings []string
	for _, i := range all {
		table.Add(organization+"/"+i.Name, string(i.Kind), console.Shorten(i.Target, 60), i.Check.Status, console.Shorten(attachedTo(i), 60))
		if i.ExpiryWarning != "" {
			warnings = append(warnings, fmt.Sprintf("Warning: %s/%s: %s", organization, i.Name, i.ExpiryWarning))
		}
	}
	none := fmt.Sprintf("%s has no connections. See `headland connection %s --help`.", cmp.Or(c.Workspace, organization), cmp.Or(when(c.Workspace != "", "attach"), "add"))
	if err := printResult(c.output, all, table.Or(none)); err != nil || len(warnings) == 0 {
		return err
	}
	note("%s", strings.Join(warnings, "\n"))
	return nil
}

func (c *connectionList) fetch(ctx context.Context) (organization string, all []client.InfraConnection, _ error) {
	if c.Workspace != "" {
		server, w, err := c.openWorkspace(ctx, c.Workspace)
		if err == nil {
			all, err = server.ConnectionsOf(ctx, w.ID)
		}
		return w.Organization, all, err
	}
	server, organization, err := c.openOrganization(ctx, c.inOrganization)
	if err == nil {
		all, err = server.Connections(ctx, organization)
	}
	return organization, all, err
}

func attachedTo(i client.InfraConnection) string {
	var names []string
	for _, a := range i.Attachments {
		terms := phrase(", ", a.Region, when(a.ApplyOnly, "apply only"))
		names = append(names, when(a.ProjectID != "", "project ")+a.Name+when(terms != "", " ("+terms+")"))
	}
	return strings.Join(names, ", ")
}

type connectionShow struct {
	onConnection
	Certificate bool `help:"Print only an LXD client's certificate, for 'lxc config trust add'."`
	remote
}

func (c *connectionShow) Run(ctx context.Context) error {
	o, err := c.open(ctx, c.remote)
	switch {
	case err != nil:
		return err
	case c.Certificate && o.ClientCertificate == "":
		return fmt.Errorf("%s is a %s connection, and only an lxd one has a certificate to print", o.slug, o.Kind)
	case c.Certificate:
		return printResult(c.output, o.InfraConnection, strings.TrimSpace(o.ClientCertificate))
	}
	var t console.Table
	t.Field("Connection", o.slug.String())
	t.Field("Kind", string(o.Kind))
	t.Field("Target", o.Target)
	t.Field("Pool", nameOf(ctx, o.server, o.PoolID))
	t.Field("Attached to", cmp.Or(attachedTo(o.InfraConnection), "nothing"))
	for _, certificate := range o.Certificates {
		t.Field("Certificate", fmt.Sprintf("%s (%s), until %s", certificate.Subject, certificate.Role, certificate.NotAfter.Local().Format(time.DateOnly)))
	}
	if !o.Check.FinishedAt.IsZero() {
		t.Field("Checked", console.Time(o.Check.FinishedAt))
	}
	return printResult(c.output, o.InfraConnection, t.String()+"\n\n"+o.report())
}

type connectionUpdate struct {
	onConnection
	Rename  string `placeholder:"NAME" help:"A new name. Runs know the context, remote, cloud or repository by it."`
	Address string `placeholder:"HOST[:PORT]" help:"Where an LXD server is now. Its certificate must be the same."`
	checkedFrom
	remoteBesideTarget
}

func (c *connectionUpdate) Help() string {
	return "To change the credential, repeat `headland connection add` with --replace."
}

func (c *connectionUpdate) Run(ctx context.Context) error {
	o, err := c.open(ctx, c.remote())
	if err != nil {
		return err
	}
	settings := client.ConnectionSettings{Name: o.sibling(c.Rename).Name, Address: c.Address}
	if settings.PoolID, err = c.poolID(ctx, o); err != nil {
		return err
	} else if settings == (client.ConnectionSettings{}) {
		return errors.New("nothing to change: give --rename, --address, --pool or --built-in")
	}
	if o.InfraConnection, err = o.server.UpdateConnection(ctx, o.ID, settings); err != nil {
		return err
	}
	o.slug.Name = o.Name
	if settings.Address == "" && settings.PoolID == nil {
		return printResult(c.output, o.InfraConnection, fmt.Sprintf("Renamed %s to %s.", c.Name, o.slug))
	}
	note("Changed %s.", o.slug)
	return o.followCheck(ctx, c.output)
}

type connectionRemove struct {
	onConnection
	consent
	remote
}

func (c *connectionRemove) Run(ctx context.Context) error {
	o, err := c.open(ctx, c.remote)
	if err != nil {
		return err
	}
	users := console.Shorten(attachedTo(o.InfraConnection), 200)
	if err := c.confirm("Remove the connection %s?%s", o.slug, when(users != "", " It is attached to "+users+".")); err != nil {
		return err
	}
	if err := o.server.DeleteConnection(ctx, o.ID); err != nil {
		return err
	}
	return printResult(c.output, o.Named, fmt.Sprintf("Removed the connection %s. Its credential is valid at %s until you revoke it there.", o.slug, o.Target))
}
