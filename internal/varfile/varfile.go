// Package varfile reads files of variables: .tfvars, .tfvars.json and .env. They
// hold secrets, so an error gives a file and a line, and quotes no value.
package varfile

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Format is the syntax of a file.
type Format string

// The formats. Only Env holds environment variables.
const (
	TFVars Format = "tfvars"
	JSON   Format = "json"
	Env    Format = "env"
)

// FormatOf tells a file's format from its name, or returns "".
func FormatOf(path string) Format {
	parts := strings.Split(strings.ToLower(filepath.Base(path)), ".")
	extension := func(name string) bool { return slices.Contains(parts[1:], name) }
	switch {
	case extension("tfvars") && extension("json"):
		return JSON
	case extension("tfvars"):
		return TFVars
	case extension("env") && extension("json"):
		return ""
	case extension("env"), extension("envrc"):
		return Env
	case extension("json"):
		return JSON
	}
	return ""
}

// Entry is one variable.
type Entry struct {
	Key, Value string
	// HCL says that Value is an HCL constant, and not a string as it is.
	HCL  bool
	Line int
}

// File is what a file sets, in its order and with no key twice.
type File struct {
	Entries []Entry
	// Warnings point at what was read one way, and may have been meant another.
	Warnings []string
}

// Parse reads a file, whose name is for messages.
func Parse(name string, format Format, content []byte) (File, error) {
	text, err := Decode(name, content)
	switch {
	case err != nil:
		return File{}, err
	case format == Env:
		return parseEnv(name, string(text))
	}
	return parseTFVars(name, format, text)
}

// Decode returns UTF-8 with Unix line ends, so that a value of several lines is
// the same whichever system saved it.
func Decode(name string, content []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	lineEnd := "\r\n"
	if !bytes.ContainsRune(text, '\n') {
		lineEnd = "\r"
	}
	text = bytes.ReplaceAll(text, []byte(lineEnd), []byte("\n"))
	for i, line := range bytes.Split(text, []byte("\n")) {
		if !utf8.Valid(line) || bytes.ContainsRune(line, 0) {
			return nil, fmt.Errorf("%s:%d: this is not UTF-8 text: save the file as UTF-8", name, i+1)
		}
	}
	return text, nil
}
