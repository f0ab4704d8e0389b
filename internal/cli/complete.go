package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/headland-iac/headland/internal/cli/completion"
	"github.com/headland-iac/headland/internal/client"
)

// lookupPatience is how long a key press may wait for the server.
const lookupPatience = 2 * time.Second

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (c *completionCommand) Help() string {
	return "Add one of these to the shell's start-up file:\n\n" +
		"  source <(headland completion bash)\n  source <(headland completion zsh)\n  headland completion fish | source"
}

func (c *completionCommand) Run() error {
	script, err := completion.Script(c.Shell)
	if err == nil {
		_, err = fmt.Print(script)
	}
	return err
}

// complete prints what can come next on a command line.
func complete(root *kong.Node, line string) error {
	for _, word := range completion.Complete(root, line, lookUpNames) {
		fmt.Println(word)
	}
	return nil
}

// lookUpNames asks the server that the environment names. A failure only means
// that there is nothing to offer.
func lookUpNames(kind, prefix string) (names []string) {
	ctx, cancel := context.WithTimeout(context.Background(), lookupPatience)
	defer cancel()
	var connection client.Connection
	if _, err := kong.Must(&connection).Parse(nil); err != nil {
		return nil
	}
	server, err := client.New(ctx, connection)
	if err != nil {
		return nil
	}
	organization, start, chosen := strings.Cut(prefix, "/")
	if !chosen {
		names, _ = organizationNames(ctx, server)
		var matching []string
		for _, name := range names {
			if strings.HasPrefix(name, prefix) {
				matching = append(matching, name+when(kind != "organization", "/"))
			}
		}
		if kind == "organization" || len(matching) != 1 {
			return matching
		}
		organization, names = strings.TrimSuffix(matching[0], "/"), nil
	}
	if kind == "connection" {
		all, _ := server.Connections(ctx, organization)
		for _, c := range all {
			names = append(names, organization+"/"+c.Name)
		}
		return names
	}
	if kind == "pool" {
		pools, _ := server.Pools(ctx, organization)
		for _, pool := range pools {
			names = append(names, organization+"/"+pool.Name)
		}
		return names
	}
	workspaces, _ := server.Workspaces(ctx, organization, client.WorkspaceFilter{Search: start + "*"})
	for _, w := range workspaces {
		names = append(names, w.Slug().String())
	}
	return names
}
