// Package completion completes command lines in a shell. The scripts know no
// command: they hand the line to the binary, which reads its own grammar.
package completion

import (
	"embed"
	"slices"
	"strings"
	"unicode"

	"github.com/alecthomas/kong"
)

// Subcommand is what the scripts call, with the line up to the cursor.
const Subcommand = "__complete"

//go:embed headland.*
var scripts embed.FS

// Script returns the script for a shell.
func Script(shell string) (string, error) {
	text, err := scripts.ReadFile("headland." + shell)
	return string(text), err
}

// A Lookup returns names for a value that is tagged predict:"kind".
type Lookup func(kind, prefix string) []string

// Complete returns the words that the last of a line can become. If there are
// none, the shell offers files.
func Complete(root *kong.Node, line string, lookup Lookup) []string {
	words := strings.Fields(line)
	if strings.TrimRightFunc(line, unicode.IsSpace) != line {
		words = append(words, "")
	}
	if len(words) < 2 {
		return nil
	}
	last := words[len(words)-1]
	at := cursor{command: root}
	for _, word := range words[1 : len(words)-1] {
		at.pass(word)
	}
	return slices.DeleteFunc(at.candidates(last, lookup), func(word string) bool {
		// A name comes from the server, and lands on a command line unquoted.
		return !strings.HasPrefix(word, last) || strings.ContainsFunc(word, func(r rune) bool {
			return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./=,", r)
		})
	})
}

// cursor is a place in the grammar.
type cursor struct {
	command   *kong.Node
	arguments int        // how many of the command's have been given
	awaiting  *kong.Flag // whose value comes next
}

func (c *cursor) pass(word string) {
	switch child := slices.IndexFunc(c.command.Children, func(n *kong.Node) bool { return n.Name == word }); {
	case c.awaiting != nil:
		c.awaiting = nil
	case len(word) > 1 && word[0] == '-':
		if flag := c.flag(word); flag != nil && !flag.IsBool() {
			c.awaiting = flag
		}
	case child >= 0:
		c.command = c.command.Children[child]
	default:
		c.arguments++
	}
}

func (c *cursor) flags() []*kong.Flag { return slices.Concat(c.command.AllFlags(true)...) }

func (c *cursor) flag(word string) *kong.Flag {
	for _, flag := range c.flags() {
		if word == "--"+flag.Name || word == "-"+string(flag.Short) {
			return flag
		}
	}
	return nil
}

func (c *cursor) candidates(last string, lookup Lookup) (words []string) {
	switch name, value, joined := strings.Cut(last, "="); {
	case c.awaiting != nil:
		return values(c.awaiting.Value, last, lookup)
	case joined && c.flag(name) != nil:
		for _, word := range values(c.flag(name).Value, value, lookup) {
			words = append(words, name+"="+word)
		}
	case strings.HasPrefix(last, "-"):
		for _, flag := range c.flags() {
			if words = append(words, "--"+flag.Name); flag.Tag.Negatable != "" {
				words = append(words, "--no-"+flag.Name)
			}
		}
	case c.arguments < len(c.command.Positional):
		return values(c.command.Positional[c.arguments], last, lookup)
	default:
		for _, child := range c.command.Children {
			if !child.Hidden {
				words = append(words, child.Name)
			}
		}
	}
	return words
}

func values(value *kong.Value, prefix string, lookup Lookup) []string {
	if kind := value.Tag.Get("predict"); kind != "" {
		return lookup(kind, prefix)
	}
	if value.Enum == "" {
		return nil
	}
	return value.EnumSlice()
}
