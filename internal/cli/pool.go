package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/headland-iac/headland/internal/cli/console"
	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/platform/shell"
)

type poolCommands struct {
	List   poolList   `cmd:"" help:"List an organization's pools."`
	Create poolCreate `cmd:"" help:"Create a pool that all of the organization's workspaces may use."`
	Delete poolDelete `cmd:"" help:"Delete a pool that no workspace uses."`
	Agents poolAgents `cmd:"" help:"List a pool's agents."`
	Token  poolToken  `cmd:"" help:"Create a token, and print the command that starts an agent with it."`
}

// onPool is the argument of a command that acts on a pool.
type onPool struct {
	Pool string `arg:"" name:"org/name" predict:"pool" help:"The pool."`
	remote
}

func (c onPool) locate(ctx context.Context) (*client.Client, client.Slug, error) {
	slug, err := client.ParseSlug("pool", c.Pool)
	if err != nil {
		return nil, slug, err
	}
	server, err := c.connect(ctx)
	return server, slug, err
}

func (c onPool) open(ctx context.Context) (*client.Client, client.Named, error) {
	server, slug, err := c.locate(ctx)
	if err != nil {
		return nil, client.Named{}, err
	}
	pool, err := findPool(ctx, server, slug)
	return server, pool, err
}

func findPool(ctx context.Context, server *client.Client, slug client.Slug) (client.Named, error) {
	pool, err := server.Pool(ctx, slug)
	if client.Refused(err, http.StatusNotFound) {
		err = fmt.Errorf("%w: see `headland pool list %s`", err, slug.Organization)
	}
	return pool, err
}

type poolList struct {
	inOrganization
	remote
}

func (c *poolList) Run(ctx context.Context) error {
	server, organization, err := c.openOrganization(ctx, c.inOrganization)
	if err != nil {
		return err
	}
	pools, err := server.Pools(ctx, organization)
	if err != nil {
		return err
	}
	table := console.Table{{"POOL", "ID", "AGENTS", "OPEN TO"}}
	for _, p := range pools {
		scope := "chosen workspaces"
		if p.OrganizationScoped {
			scope = "the organization"
		}
		table.Add(organization+"/"+p.Name, p.ID, fmt.Sprint(p.Agents), scope)
	}
	return printResult(c.output, pools, table.Or(fmt.Sprintf("%s has no pools. Make one with `headland pool create %[1]s/NAME`.", organization)))
}

type poolCreate struct{ onPool }

func (c *poolCreate) Run(ctx context.Context) error {
	server, slug, err := c.locate(ctx)
	if err != nil {
		return err
	}
	pool, err := server.CreatePool(ctx, slug)
	if err != nil {
		return err
	}
	return printResult(c.output, pool, fmt.Sprintf("Created the pool %s. Start an agent with `headland pool token %s`,\nand send runs to it with `headland workspace update ORG/NAME --pool %s`.",
		slug, shell.Quote(slug.String()), shell.Quote(slug.Name)))
}

type poolDelete struct {
	consent
	onPool
}

func (c *poolDelete) Run(ctx context.Context) error {
	server, pool, err := c.open(ctx)
	if err != nil {
		return err
	}
	if err := c.confirm("Delete the pool %s? Its tokens stop working, and its agents with them.", c.Pool); err != nil {
		return err
	}
	if err := server.DeletePool(ctx, pool.ID); err != nil {
		return err
	}
	return printResult(c.output, pool, fmt.Sprintf("Deleted the pool %s.", c.Pool))
}

type poolAgents struct{ onPool }

func (c *poolAgents) Run(ctx context.Context) error {
	server, pool, err := c.open(ctx)
	if err != nil {
		return err
	}
	agents, err := server.Agents(ctx, pool.ID)
	if err != nil {
		return err
	}
	table := console.Table{{"AGENT", "STATUS", "VERSION", "PLATFORM", "ENGINES", "LAST SEEN", "RUNS"}}
	for _, a := range agents {
		var engines, runs []string
		for _, build := range a.Engines {
			engines = append(engines, string(build.Engine)+" "+build.Version)
		}
		for _, job := range a.Jobs {
			runs = append(runs, job.RunID)
		}
		table.Add(a.Name, a.Status, a.Version, a.Platform, strings.Join(engines, ", "), console.Time(a.LastSeenAt), strings.Join(runs, ", "))
	}
	return printResult(c.output, agents, table.Or(fmt.Sprintf("%s has no agents. Start one with `headland pool token %s`.", c.Pool, shell.Quote(c.Pool))))
}

type poolToken struct {
	Description string `default:"Made by headland pool token" placeholder:"TEXT" help:"What the token is for, such as a host's name."`
	onPool
}

func (c *poolToken) Run(ctx context.Context) error {
	server, pool, err := c.open(ctx)
	if err != nil {
		return err
	}
	token, err := server.CreatePoolToken(ctx, pool.ID, c.Description)
	if err != nil {
		return err
	}
	// The token goes in a variable, since any process can read an argument.
	command := fmt.Sprintf("TFC_ADDRESS=%s TFC_AGENT_TOKEN=%s headland agent", shell.Quote(server.Address()), shell.Quote(token.Secret))
	authority := cmp.Or(c.CAFile, os.Getenv("SSL_CERT_FILE"))
	if authority != "" {
		command += " --ca-file " + shell.Quote(authority)
	}
	if !c.JSON {
		note("Run this on the host that is to do the runs%s. The token is shown only now.\n", when(authority != "", ", with a copy of the CA's file"))
	}
	return printResult(c.output, struct {
		client.Token
		Command string `json:"command"`
	}{token, command}, command)
}
