package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/cli/console"
	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/credential"
)

type connectionAdd struct {
	LXD        addLXD        `cmd:"" name:"lxd" aliases:"incus" help:"Enrol with an LXD or Incus server."`
	Kubernetes addKubernetes `cmd:"" help:"Take a context out of a kubeconfig."`
	OpenStack  addOpenStack  `cmd:"" name:"openstack" help:"Take a login out of clouds.yaml or an openrc file."`
	Registry   addRegistry   `cmd:"" help:"Log in to a Helm repository or an OCI registry."`
}

// adding is what the kinds of `connection add` share.
type adding struct {
	onConnection
	checkedFrom
	Attach  []string `predict:"workspace" placeholder:"WORKSPACE" help:"Attach it to these workspaces."`
	Replace bool     `help:"If the connection exists, replace its credential and keep its attachments."`
	NoWait  bool     `help:"Do not wait for the check."`
}

// store looks up every name first, so that a slip in one leaves nothing half made.
func (c adding) store(ctx context.Context, r remote, secret credential.Credential) (openConnection, error) {
	o, err := c.locate(ctx, r)
	if err != nil {
		return o, err
	}
	settings := client.ConnectionSettings{Credential: secret}
	if settings.PoolID, err = c.poolID(ctx, o); err != nil {
		return o, err
	}
	attachments := make([]client.Attachment, len(c.Attach))
	for i, name := range c.Attach {
		if attachments[i], err = (attachedAt{Workspace: name}).find(ctx, o); err != nil {
			return o, err
		}
	}
	if err := c.save(ctx, &o, settings); err != nil {
		return o, err
	}
	for _, a := range attachments {
		if o.isAttachedTo(a.WorkspaceID) {
			continue // and keeps its region and terms
		}
		if o.InfraConnection, err = o.server.Attach(ctx, o.ID, a); err != nil {
			return o, fmt.Errorf("the connection is stored, but attaching it failed: %w", err)
		}
	}
	if len(o.Attachments) == 0 {
		note("Give it to runs with `%s --workspace NAME`.", o.command("attach"))
	}
	return o, nil
}

func (c adding) save(ctx context.Context, o *openConnection, settings client.ConnectionSettings) error {
	existing, err := o.server.Connection(ctx, o.slug)
	switch {
	case client.Refused(err, http.StatusNotFound):
		settings.Name = o.slug.Name
		if o.InfraConnection, err = o.server.CreateConnection(ctx, o.slug.Organization, settings); err == nil {
			note("Added the connection %s.", o.slug)
		}
	case err != nil:
	case !c.Replace:
		err = fmt.Errorf("the connection %s exists: pass --replace to give it this credential", o.slug)
	default:
		if o.InfraConnection, err = o.server.UpdateConnection(ctx, existing.ID, settings); err == nil {
			note("Replaced the credential of %s.", o.slug)
		}
	}
	return err
}

func (o openConnection) isAttachedTo(workspaceID string) bool {
	return slices.ContainsFunc(o.Attachments, func(a client.Attachment) bool { return a.WorkspaceID == workspaceID })
}

func (c adding) add(ctx context.Context, r remote, secret credential.Credential) error {
	o, err := c.store(ctx, r, secret)
	if err != nil {
		return err
	} else if c.NoWait {
		return printResult(r.output, o.InfraConnection, fmt.Sprintf("See its check with `%s`.", o.command("show")))
	}
	err = o.followCheck(ctx, r.output)
	if errors.Is(err, exitCode(1)) {
		note("The connection is kept. Try it again with `%s`.", o.command("check"))
	}
	return err
}

type addLXD struct {
	adding
	Token       string `placeholder:"TOKEN" help:"A trust token from 'lxc config trust add', or - to read it from standard input. With no --address either, it is asked for."`
	Address     string `placeholder:"HOST[:PORT]" help:"The LXD server's address, in place of the token's. With no token, the certificate to trust is printed."`
	Fingerprint string `placeholder:"SHA256" help:"The LXD server's fingerprint, if there is no token to tell it."`
	Project     string `name:"lxd-project" placeholder:"NAME" help:"The LXD project that runs work in."`
	remoteBesideTarget
}

func (c *addLXD) Run(ctx context.Context) error {
	if c.Token == "-" || c.Token == "" && c.Address == "" {
		token, err := console.Ask("Trust token", true)
		if err != nil {
			return err
		} else if c.Token = string(token); strings.TrimSpace(c.Token) == "" {
			return errors.New("no trust token was given: pass one with --token, or only --address to trust the certificate by hand")
		}
	}
	secret, err := credential.NewLXD(c.Token, c.Address, c.Fingerprint)
	if err != nil {
		return err
	}
	if secret.LXD.Project = c.Project; secret.LXD.Token != "" {
		return c.add(ctx, c.remote(), secret)
	}
	return c.addByHand(ctx, secret)
}

// addByHand prints only the certificate, for a file or a pipe. That the server
// does not trust it yet is no failure.
func (c *addLXD) addByHand(ctx context.Context, secret credential.Credential) error {
	o, err := c.store(ctx, c.remote(), secret)
	if err == nil && !c.NoWait {
		err = o.awaitCheck(ctx)
	}
	if err != nil {
		return err
	}
	failure, _ := agentproto.CheckReport{Steps: o.Check.Steps}.Failure()
	troubled := !c.NoWait && !o.Check.Passed() && failure.Name != agentproto.StepTrust
	if troubled {
		note("%s\n", o.report())
	}
	note("Save this certificate as headland.crt on the server, and run `lxc config trust add headland.crt` there\n(or `incus config trust add-certificate headland.crt`). Then run `%s`.", o.command("check"))
	if err := printResult(c.output, o.InfraConnection, strings.TrimSpace(o.ClientCertificate)); err != nil || !troubled {
		return err
	}
	return exitCode(1)
}

type addKubernetes struct {
	adding
	Kubeconfig string `placeholder:"FILE" help:"The kubeconfig, or - for standard input. Default: KUBECONFIG, else ~/.kube/config."`
	Context    string `placeholder:"NAME" help:"The context. Default: the current one."`
	Namespace  string `placeholder:"NAME" help:"A namespace, in place of the context's."`
	remote
}

func (c *addKubernetes) Run(ctx context.Context) error {
	if c.Kubeconfig == "" && strings.Contains(strings.Trim(os.Getenv("KUBECONFIG"), ":"), ":") {
		return errors.New("KUBECONFIG lists several files: name one with --kubeconfig, or pipe `kubectl config view --flatten` into --kubeconfig -")
	}
	path := inHome(cmp.Or(c.Kubeconfig, strings.Trim(os.Getenv("KUBECONFIG"), ":"), "~/.kube/config"))
	content, err := console.ReadFile(path)
	if err != nil {
		return fmt.Errorf("reading the kubeconfig: %w", err)
	}
	secret, err := credential.ReadKubeconfig(content, c.Context, beside(path))
	if err != nil {
		return err
	}
	secret.Kubernetes.Namespace = cmp.Or(c.Namespace, secret.Kubernetes.Namespace)
	if exec := secret.Kubernetes.Exec; exec != nil {
		note("This context logs in by running %s. The agents need that program, and the workspace its credentials.", console.Literal(exec.Command))
	}
	return c.add(ctx, c.remote, secret)
}

type addOpenStack struct {
	adding
	File   string `placeholder:"FILE" help:"clouds.yaml or an openrc file, or - for standard input. Default: OS_CLIENT_CONFIG_FILE, else ~/.config/openstack/clouds.yaml."`
	Cloud  string `placeholder:"NAME" help:"The cloud, if clouds.yaml has several."`
	Region string `placeholder:"NAME" help:"The region of workspaces that name none, in place of the file's."`
	remote
}

func (c *addOpenStack) Help() string {
	return "If the file has no password, it is asked for, or read from standard input. An openrc file is read, and never run."
}

func (c *addOpenStack) Run(ctx context.Context) error {
	path := inHome(cmp.Or(c.File, os.Getenv("OS_CLIENT_CONFIG_FILE"), "~/.config/openstack/clouds.yaml"))
	content, err := console.ReadFile(path)
	if err != nil {
		return fmt.Errorf("%w: name clouds.yaml or an openrc file with --file", err)
	}
	secret, err := credential.ReadOpenStack(content, c.Cloud, "", beside(path))
	if errors.Is(err, credential.ErrNoPassword) && path != "-" {
		var password []byte
		if password, err = console.Ask("Password or secret", true); err == nil {
			secret, err = credential.ReadOpenStack(content, c.Cloud, string(password), beside(path))
		}
	}
	if errors.Is(err, credential.ErrNoPassword) {
		return fmt.Errorf("%w, on standard input", err)
	} else if err != nil {
		return err
	}
	secret.OpenStack.Region = cmp.Or(c.Region, secret.OpenStack.Region)
	return c.add(ctx, c.remote, secret)
}

type addRegistry struct {
	adding
	URL       string `name:"url" required:"" placeholder:"URL" help:"oci://HOST[/PATH], or a chart repository's https:// address."`
	Username  string `required:"" placeholder:"NAME" help:"The user to log in as."`
	Authority string `name:"registry-ca" type:"path" placeholder:"FILE" help:"The authority of the registry's certificate, if it is a private one."`
	remote
}

func (c *addRegistry) Help() string { return "The password is asked for, or read from standard input." }

func (c *addRegistry) Run(ctx context.Context) (err error) {
	var authority []byte
	if c.Authority != "" {
		if authority, err = console.ReadFile(c.Authority); err != nil {
			return err
		}
	}
	password, err := console.Ask("Password", true)
	if err != nil {
		return err
	} else if len(password) == 0 {
		return errors.New("the password is missing: give it on standard input")
	}
	secret, err := credential.NewRegistry(c.URL, c.Username, string(password), authority)
	if err != nil {
		return err
	}
	return c.add(ctx, c.remote, secret)
}

// beside reads the files that a file refers to, whose relative paths start at its directory.
func beside(file string) credential.ReadFile {
	return func(path string) ([]byte, error) {
		if path = inHome(path); !filepath.IsAbs(path) {
			// Join would clean ./- to the name of standard input.
			path = filepath.Dir(file) + string(filepath.Separator) + path
		}
		return console.ReadFile(path)
	}
}

// inHome expands a leading tilde.
func inHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	return path
}
