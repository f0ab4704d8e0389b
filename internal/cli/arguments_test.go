package cli

import (
	"regexp"
	"slices"
	"testing"
)

func TestEveryFlagThatTakesASecretIsBlanked(t *testing.T) {
	parser, err := newParser()
	if err != nil {
		t.Fatal(err)
	}
	secret := regexp.MustCompile(`(token|secret|password|database-url)$`)
	for _, command := range parser.Model.Leaves(false) {
		for _, flag := range command.Flags {
			if secret.MatchString(flag.Name) && !flag.IsBool() && !slices.Contains(secretFlags, flag.Name) {
				t.Errorf("--%s of %s is not in secretFlags", flag.Name, command.FullPath())
			}
		}
	}
}
