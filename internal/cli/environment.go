package cli

import (
	"os"
	"strings"

	"github.com/alecthomas/kong"
)

// scopeVariables names the variables of a command tagged "scoped" after the whole
// command, as in HEADLAND_WORKSPACE_DELETE_FORCE. Otherwise a HEADLAND_FORCE meant
// for a cancel would delete state, and an agent's HEADLAND_NAME rename a workspace.
// A flag that means the same everywhere names its own variable.
func scopeVariables(parser *kong.Kong) error {
	for _, command := range parser.Model.Leaves(false) {
		for _, flag := range command.Flags {
			if isScoped(command) && len(flag.Envs) == 0 {
				flag.Envs = []string{variableName(commandName(command), flag.Name)}
				flag.Tag.Envs = flag.Envs
			}
		}
	}
	return nil
}

func isScoped(node *kong.Node) bool {
	return node.Parent != nil && (node.Tag.Has("scoped") || isScoped(node.Parent))
}

// commandName is Node.FullPath without the aliases that it adds in brackets.
func commandName(node *kong.Node) string {
	if node.Parent == nil {
		return node.Name
	}
	return commandName(node.Parent) + " " + node.Name
}

func variableName(command, flag string) string {
	return strings.ToUpper(strings.NewReplacer(" ", "_", "-", "_").Replace(command + " " + flag))
}

// describeFlag leaves scoped variables out of the help, which they would drown.
func describeFlag(value *kong.Value) string {
	if envs := value.Tag.Envs; len(envs) == 1 && !value.Tag.Has("env") && envs[0] != variableName("headland", value.Name) {
		return value.Help
	}
	return kong.DefaultHelpValueFormatter(value)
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

// typed reports whether a flag is on the command line, and not just in a variable.
func typed(parsed *kong.Context, name string) bool {
	for _, step := range parsed.Path {
		if step.Flag != nil && step.Flag.Name == name {
			return true
		}
	}
	return false
}
