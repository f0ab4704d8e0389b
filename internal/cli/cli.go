// Package cli is the command line of the headland binary.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/headland-iac/headland/internal/agent/process"
	"github.com/headland-iac/headland/internal/agent/sandbox"
	"github.com/headland-iac/headland/internal/agent/supervisor"
	"github.com/headland-iac/headland/internal/buildinfo"
)

type commands struct {
	Server  serverCommand  `cmd:"" help:"Run the server, with a built-in agent."`
	Agent   agentCommand   `cmd:"" help:"Run plans and applies for a server, calling out only."`
	Run     runCommand     `cmd:"" help:"Plan and apply a directory in a workspace."`
	Admin   adminCommands  `cmd:"" help:"Look after a server's data, from its host."`
	Version versionCommand `cmd:"" help:"Print the version."`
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
		fmt.Fprintln(os.Stderr, "headland:", err)
		return 1
	}
	return 0
}

func dispatch(args []string) error {
	if len(args) == 0 {
		args = []string{"--help"}
	}
	switch name := args[0]; {
	// These two are on the path of every run, and skip the parser.
	case name == sandbox.Subcommand:
		return sandbox.Main()
	case name == supervisor.Subcommand:
		return supervisor.Main()
	case os.Getpid() == 1 && (name == "server" || name == "agent"):
		code, err := process.Init(args, supervisor.Subcommand)
		if err != nil {
			return err
		}
		return exitCode(code)
	case name == "--version":
		args = []string{"version"}
	}
	parser, err := kong.New(new(commands), kong.Name("headland"), kong.Description("A self-hosted control plane for OpenTofu and Terraform."),
		kong.DefaultEnvars("HEADLAND"), kong.ConfigureHelp(kong.HelpOptions{NoExpandSubcommands: true}))
	if err != nil {
		return err
	}
	dropEmptyVariables(parser.Model.Node)
	parsed, err := parser.Parse(withDoubleDashes(parser.Model.Node, args))
	if err != nil {
		return fmt.Errorf("%w; see --help", err)
	}
	return parsed.Run()
}

// dropEmptyVariables makes a variable that is set to nothing count as not set,
// which is what a template with a missing value means by it.
func dropEmptyVariables(node *kong.Node) {
	for _, flag := range node.Flags {
		for _, name := range flag.Envs {
			if os.Getenv(name) == "" {
				_ = os.Unsetenv(name) // it cannot fail on Unix
			}
		}
	}
	for _, child := range node.Children {
		dropEmptyVariables(child)
	}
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
	JSON bool `name:"json" help:"Print the result as JSON."`
}

func printResult[T any](o output, result T, text string) error {
	if o.JSON {
		return json.NewEncoder(os.Stdout).Encode(result)
	}
	_, err := fmt.Println(text)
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
	for _, command := range root.Children {
		for _, flag := range slices.Concat(command.Flags, root.Flags) {
			for i, arg := range args {
				if name, _, _ := strings.Cut(arg, "="); command.Name == args[0] && name == "-"+flag.Name {
					args[i] = "-" + arg
				}
			}
		}
	}
	return args
}
