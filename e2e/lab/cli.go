package lab

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// A Backend is a way for a configuration to name the server.
type Backend string

// The backends that speak the HCP Terraform API.
const (
	Cloud  Backend = "cloud"
	Remote Backend = "remote"
)

// A Client is an engine with one of its backends.
type Client struct {
	Engine  Engine
	Backend Backend
}

// Clients returns every combination.
func Clients() []Client {
	return []Client{{Tofu, Cloud}, {Tofu, Remote}, {Terraform, Cloud}, {Terraform, Remote}}
}

func (c Client) String() string { return string(c.Engine) + "-" + string(c.Backend) }

// Block returns the terraform block that points a configuration at the
// organization. workspaces is the body of the block of that name.
func (o *Org) Block(backend Backend, workspaces string) string {
	header := "cloud"
	if backend == Remote {
		header = `backend "remote"`
	}
	return fmt.Sprintf(`terraform {
  %s {
    hostname     = %q
    organization = %q
    workspaces {
      %s
    }
  }
}
`, header, o.Server.Host, o.Name, workspaces)
}

// A CLI is a program in a user's working directory, with the administrator's
// credentials for a server.
type CLI struct {
	t    testing.TB
	path string

	Dir string
	Env []string
}

// CLI returns the engine, in a new directory that holds the files.
func (s *Server) CLI(engine Engine, files Files) *CLI {
	s.t.Helper()
	return s.cli(engine.Path(s.t), files)
}

// Headland returns headland's client commands, in a new directory that holds
// the files. They have the server's address, and find the token where the
// engines do unless the test sets a variable.
func (s *Server) Headland(files Files) *CLI {
	s.t.Helper()
	c := s.cli(Binary(), files)
	c.Env = append(c.Env, "HEADLAND_ADDRESS="+s.URL)
	return c
}

// HeadlandAlone returns headland's commands on a machine that knows no server.
func HeadlandAlone(t testing.TB, files Files, env ...string) *CLI {
	t.Helper()
	c := &CLI{t: t, path: Binary(), Dir: TempDir(t), Env: append(Environment(t, TempDir(t), ""), env...)}
	c.Write(files)
	return c
}

func (s *Server) cli(path string, files Files) *CLI {
	s.t.Helper()
	config := fmt.Sprintf("credentials %q {\n  token = %q\n}\n", s.Host, s.Token)
	if s.plain() {
		// Discovery is always over HTTPS, and a host block takes its place.
		config += fmt.Sprintf("host %q {\n  services = {\n    \"tfe.v2\" = %[2]q\n    \"tfe.v2.1\" = %[2]q\n  }\n}\n", s.Host, s.URL+"/api/v2/")
	}
	home := TempDir(s.t)
	// A user has either the file that `login` writes, or a block of their own.
	Files{
		".terraform.d/credentials.tfrc.json": fmt.Sprintf(`{"credentials": {%q: {"token": %q}}}`, s.Host, s.Token),
	}.Write(s.t, home)

	c := &CLI{t: s.t, path: path, Dir: TempDir(s.t), Env: Environment(s.t, home, config)}
	if !s.plain() {
		c.Env = append(c.Env, "SSL_CERT_FILE="+s.CAFile())
	}
	c.Write(files)
	return c
}

// Init returns a directory with the files, initialized for the named workspace,
// which `init` creates if need be.
func (o *Org) Init(client Client, workspace string, files Files) (*CLI, *Workspace) {
	o.Server.t.Helper()
	c := o.Server.CLI(client.Engine, files)
	c.Write(Files{"backend.tf": o.Block(client.Backend, fmt.Sprintf("name = %q", workspace))})
	c.OK("init").Has("successfully initialized")
	return c, o.Workspace(workspace)
}

// LoggedOut takes away the credentials.
func (c *CLI) LoggedOut() *CLI {
	c.t.Helper()
	home := TempDir(c.t)
	Files{".terraform.d/credentials.tfrc.json": "{}"}.Write(c.t, home)
	// With a configuration file named, the engines would not read the one that `login` writes.
	c.Env = slices.DeleteFunc(append(c.Env, Environment(c.t, home, "")...), func(entry string) bool { return strings.HasPrefix(entry, "TF_CLI_CONFIG_FILE=") })
	// They look for a browser to open, and must not find one.
	c.Env = append(c.Env, "PATH=/nonexistent")
	return c
}

// Write adds files to the directory, or replaces them.
func (c *CLI) Write(files Files) {
	c.t.Helper()
	files.Write(c.t, c.Dir)
}

// Start starts a command, for a test that answers or interrupts it.
func (c *CLI) Start(args ...string) *Process {
	c.t.Helper()
	return Command{Path: c.path, Args: args, Dir: c.Dir, Env: c.Env}.Start(c.t)
}

// Run runs a command to its end.
func (c *CLI) Run(args ...string) Result {
	c.t.Helper()
	return c.Start(args...).Wait()
}

// OK runs a command that must exit with 0.
func (c *CLI) OK(args ...string) Result {
	c.t.Helper()
	return c.Run(args...).Exits(0)
}

// Fails runs a command that must exit with 1.
func (c *CLI) Fails(args ...string) Result {
	c.t.Helper()
	return c.Run(args...).Exits(1)
}
