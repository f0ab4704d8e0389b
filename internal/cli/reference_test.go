package cli

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

var update = flag.Bool("update", false, "write docs/reference.md")

func TestTheReferenceIsThatOfTheCommands(t *testing.T) {
	const path = "../../docs/reference.md"
	parser, err := newParser()
	if err != nil {
		t.Fatal(err)
	}
	want := reference(parser.Model.Node)
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); string(got) != want {
		t.Errorf("docs/reference.md is out of date (%v): run `go generate ./internal/cli`", err)
	}
}

// reference lists once the flags that many commands share.
func reference(root *kong.Node) string {
	const header, many = "| Argument or flag | Variable | Default | Meaning |\n|---|---|---|---|\n", 12
	commands, uses := root.Leaves(true), map[string]int{}
	var page, shared strings.Builder
	for _, command := range commands {
		for _, f := range command.Flags {
			if uses[flagRow(f)]++; uses[flagRow(f)] == many {
				shared.WriteString(flagRow(f))
			}
		}
	}
	fmt.Fprintf(&page, "# Reference\n\nEvery command and setting, generated from the binary's own help. [Commands](commands.md) and [Server](server.md) explain them.\n\n## Shared flags\n\n%s%s", header, &shared)
	for _, command := range commands {
		var rows, also []string
		for _, argument := range command.Positional {
			rows = append(rows, row(argument.Summary(), nil, argument))
		}
		for _, f := range command.Flags {
			switch {
			case f.Hidden:
			case uses[flagRow(f)] >= many:
				also = append(also, code("--"+f.Name))
			default:
				rows = append(rows, flagRow(f))
			}
		}
		fmt.Fprintf(&page, "\n## %s\n\n%s", command.FullPath(), command.Help)
		if len(also) > 0 {
			fmt.Fprintf(&page, " It shares %s.", strings.Join(also, ", "))
		}
		if page.WriteString("\n"); len(rows) > 0 {
			page.WriteString("\n" + header + strings.Join(rows, ""))
		}
	}
	return page.String()
}

func flagRow(f *kong.Flag) string {
	name := "--" + f.Name
	if f.Tag.Negatable != "" {
		name = "--[no-]" + f.Name
	}
	if f.Short != 0 {
		name = fmt.Sprintf("-%c, %s", f.Short, name)
	}
	if f.PlaceHolder != "" {
		name += " " + f.PlaceHolder
	}
	return row(name, f.Envs, f.Value)
}

func row(name string, variables []string, value *kong.Value) string {
	cells := []string{code(name), code(strings.Join(variables, "`, `")), code(value.Default), strings.ReplaceAll(value.Help, "<", "&lt;")}
	for i, cell := range cells {
		cells[i] = strings.ReplaceAll(cell, "|", `\|`)
	}
	return "| " + strings.Join(cells, " | ") + " |\n"
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}
