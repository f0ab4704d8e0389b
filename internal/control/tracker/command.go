package tracker

import (
	"fmt"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/plancomment"
	"github.com/headland-iac/headland/internal/platform/bom"
)

const usage = "Comment `headland plan`, `headland apply` or `headland unlock`, each with any number of `-w NAME`, or `headland allow COMMIT`."

// command is what a comment asks for.
type command struct {
	verb       string
	workspaces []string
	// commit is the argument of allow.
	commit string
}

// refusal is an answer, in Markdown, to a command that is not carried out.
type refusal string

func (r refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }

// parseCommand reads the first line of a comment. It returns nil if that is not
// meant for Headland, such as a sentence that begins with its name.
func parseCommand(body string) (*command, error) {
	line, _, _ := strings.Cut(bom.TrimSpace(body), "\n")
	words := strings.Fields(strings.Trim(strings.TrimSpace(line), "`"))
	if len(words) < 2 || !strings.EqualFold(strings.TrimPrefix(words[0], "/"), "headland") {
		return nil, nil
	}
	c, rest := &command{verb: strings.ToLower(words[1])}, words[2:]
	switch {
	case c.verb == "allow" && len(rest) == 1:
		c.commit = strings.ToLower(rest[0])
		return c, nil
	case slices.Contains([]string{"plan", "apply", "unlock"}, c.verb):
		return c, c.readOptions(rest)
	case c.verb == "allow", len(rest) == 0, strings.HasPrefix(rest[0], "-"):
		return c, refuse("%s is no command. %s", plancomment.Code(strings.Join(words, " ")), usage)
	}
	return nil, nil
}

func (c *command) readOptions(words []string) error {
	for len(words) > 0 {
		option, name, joined := strings.Cut(words[0], "=")
		if option != "-w" && option != "--workspace" {
			return refuse("%s was not understood. %s", plancomment.Code(words[0]), usage)
		}
		if words = words[1:]; !joined && len(words) > 0 {
			name, words = words[0], words[1:]
		}
		if name == "" {
			return refuse("%s needs the name of a workspace.", plancomment.Code(option))
		}
		c.workspaces = append(c.workspaces, name)
	}
	return nil
}
