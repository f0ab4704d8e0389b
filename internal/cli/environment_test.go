package cli

import (
	"regexp"
	"testing"
)

func TestEveryVariableCanBeSetInAShell(t *testing.T) {
	parser, err := newParser()
	if err != nil {
		t.Fatal(err)
	}
	valid := regexp.MustCompile(`^[A-Z0-9_]+$`)
	for _, command := range parser.Model.Leaves(false) {
		for _, flag := range command.Flags {
			for _, name := range flag.Envs {
				if !valid.MatchString(name) {
					t.Errorf("--%s of %s has the variable %s", flag.Name, command.FullPath(), name)
				}
			}
		}
	}
}
