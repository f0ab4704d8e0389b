// Package cli is the command line of the headland binary.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/headland-iac/headland/internal/agent/process"
	"github.com/headland-iac/headland/internal/agent/supervisor"
	"github.com/headland-iac/headland/internal/buildinfo"
	"github.com/headland-iac/headland/internal/cli/completion"
	"github.com/headland-iac/headland/internal/cli/console"
	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/policyset"
	"github.com/headland-iac/headland/internal/policyset/opa"
)

type commands struct {
	Server serverCommand `cmd:"" help:"Run the server, with a built-in agent."`
	Agent  agentCommand  `cmd:"" help:"Run plans and applies for a server, calling out only."`
	Run    runCommand    `cmd:"" help:"Plan and apply a directory in a workspace."`
	Check  checkCommand  `cmd:"" scoped:"" help:"Look for known mistakes in a directory, with no server."`

	Workspace  workspaceCommands  `cmd:"" scoped:"" help:"List, create, change, lock and delete workspaces."`
	Var        varCommands        `cmd:"" scoped:"" help:"List, set, import and delete variables."`
	Runs       runsCommands       `cmd:"" scoped:"" help:"List and watch runs, and decide on them."`
	Rollout    rolloutCommands    `cmd:"" scoped:"" help:"Plan or apply a repository in all of its workspaces."`
	Drift      driftCommands      `cmd:"" scoped:"" help:"Find what has changed outside the engine, and revert or accept it."`
	State      stateCommands      `cmd:"" scoped:"" help:"List, download, compare and restore versions of a state."`
	Pool       poolCommands       `cmd:"" scoped:"" help:"Set up pools of agents."`
	Connection connectionCommands `cmd:"" scoped:"" help:"Give runs the credentials of LXD, Kubernetes, OpenStack and chart registries."`
	Mirror     mirrorCommands     `cmd:"" scoped:"" help:"List, bundle, import and remove engines, providers and modules."`
	Module     moduleCommands     `cmd:"" scoped:"" help:"Publish and list the modules of a private registry."`
	Identity   identityCommands   `cmd:"" scoped:"" help:"List and rotate the keys of workload identity."`
	Migrate    migrateCommand     `cmd:"" scoped:"" help:"Bring in workspaces from HCP Terraform, another server, S3 or a folder."`
	Export     exportCommand      `cmd:"" scoped:"" help:"Write an organization's states and settings as plain files."`
	Policy     policyCommands     `cmd:"" scoped:"" help:"Try, push and list sets of OPA policies."`
	Login      loginCommand       `cmd:"" scoped:"" help:"Sign in to a server, for headland, tofu and terraform."`
	Logout     logoutCommand      `cmd:"" scoped:"" help:"Forget the token for a server."`

	Completion completionCommand `cmd:"" help:"Print the script that completes commands in a shell."`
	Admin      adminCommands     `cmd:"" help:"Look after a server's data, from its host."`
	Version    versionCommand    `cmd:"" help:"Print the version."`
}

// exitCode is an ending that the command has explained already.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// Main runs the command that the process was given, and returns the exit code.
func Main() int {
	err := dispatch(takeArguments()[1:])
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	} else if err != nil {
		fmt.Fprintln(os.Stderr, "headland:", console.Clean(err.Error()))
		return 1
	}
	return 0
}

func dispatch(args []string) error {
	if len(args) == 0 {
		args = []string{"--help"}
	}
	switch name := args[0]; {
	// These two are on the path of a run, and skip the parser. Package sandbox takes its own argument earlier still.
	case name == supervisor.Subcommand:
		return supervisor.Main()
	case name == policyset.Subcommand:
		return opa.Main()
	case os.Getpid() == 1 && (name == "server" || name == "agent"):
		code, err := process.Init(args, supervisor.Subcommand)
		if err != nil {
			return err
		}
		return exitCode(code)
	case name == "--version":
		args = []string{"version"}
	}
	parser, err := newParser()
	if err != nil {
		return err
	}
	dropEmptyVariables(parser.Model.Node)
	if args[0] == completion.Subcommand {
		return complete(parser.Model.Node, strings.Join(args[1:], " "))
	}
	if len(args) == 1 && slices.ContainsFunc(parser.Model.Children, func(n *kong.Node) bool { return n.Name == args[0] && !n.Leaf() }) {
		args = append(args, "--help")
	}
	parsed, err := parser.Parse(withDoubleDashes(parser.Model.Node, args))
	if err != nil {
		return fmt.Errorf("%w; see --help", err)
	}
	err = parsed.Run()
	if client.Refused(err, http.StatusUnauthorized) {
		return fmt.Errorf("%w; get a new token with `headland login`, or check HEADLAND_TOKEN and TFE_TOKEN", err)
	}
	return err
}

//go:generate go test -count=1 -run=Reference . -update

func newParser() (*kong.Kong, error) {
	return kong.New(new(commands), kong.Name("headland"), kong.Description("A self-hosted control plane for OpenTofu and Terraform."),
		kong.PostBuild(scopeVariables), kong.DefaultEnvars("HEADLAND"), kong.ValueFormatter(describeFlag), kong.Vars{"statuses": runStatuses},
		kong.BindFor(context.Background()), kong.ConfigureHelp(kong.HelpOptions{NoExpandSubcommands: true}))
}

// stopSignals returns contexts that end at the first and at the second signal to stop.
func stopSignals() (first, second context.Context) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	first, endFirst := context.WithCancel(context.Background())
	second, endSecond := context.WithCancel(context.Background())
	go func() {
		for _, end := range []context.CancelFunc{endFirst, endSecond} {
			<-signals
			end()
		}
	}()
	return first, second
}

// output is the flag of every command that prints a result.
type output struct {
	JSON bool `name:"json" env:"HEADLAND_JSON" help:"Print the result as JSON."`
}

func printResult[T any](o output, result T, text string) error {
	if o.JSON {
		return json.NewEncoder(os.Stdout).Encode(result)
	}
	_, err := fmt.Println(console.Clean(text))
	return err
}

type versionCommand struct {
	output
}

func (c *versionCommand) Run() error {
	return printResult(c.output, struct {
		Version string `json:"version"`
	}{buildinfo.Version()}, "headland "+buildinfo.Version())
}

// withDoubleDashes lets flags be written with one dash, as those of tfc-agent
// and of the engines are.
func withDoubleDashes(root *kong.Node, args []string) []string {
	args = slices.Clone(args)
	flags := args
	if end := slices.Index(args, "--"); end >= 0 {
		flags = args[:end]
	}
	for _, command := range root.Children {
		for _, flag := range slices.Concat(command.Flags, root.Flags) {
			for i, arg := range flags {
				if name, _, _ := strings.Cut(arg, "="); command.Name == args[0] && name == "-"+flag.Name {
					args[i] = "-" + arg
				}
			}
		}
	}
	return args
}
