package credential

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/headland-iac/headland/internal/varfile"
)

// maxFile is many times a kubeconfig of a hundred clusters.
const maxFile = 4 << 20

// ReadFile reads a file that a credential's file refers to, by the path written
// there. It is nil for pasted text, which must not make a server read its own files.
type ReadFile func(path string) ([]byte, error)

// text reads the file that a setting names. instead says how to do without it.
func (read ReadFile) text(setting, path, instead string) (string, error) {
	if read == nil {
		return "", invalid("%s names the file %s, which is not on the server: %s, or use `headland connection add`, which reads it", setting, quote(path), instead)
	}
	content, err := read(path)
	if err != nil {
		return "", invalid("%s names a file that cannot be read: %v", setting, err)
	}
	return decode(path, content)
}

// decode returns a file's text, however it was saved.
func decode(name string, content []byte) (string, error) {
	if len(content) > maxFile {
		return "", invalid("%s is larger than the limit of %d MB", name, maxFile>>20)
	}
	text, err := varfile.Decode(name, content)
	if err != nil {
		return "", invalid("%v", err)
	}
	return unseen.ReplaceAllString(string(text), ""), nil
}

// unseen is what a terminal does not show: the byte order marks in the middle of
// files that were joined, and the codes with which grep and its like colour text.
var unseen = regexp.MustCompile(`\x{FEFF}|\x1b\[[0-9;]*[mK]`)

var (
	yamlLine = regexp.MustCompile(`line (\d+):`)
	// foreignIndent is what editors and web pages put where YAML wants spaces.
	foreignIndent = regexp.MustCompile(`(?m)^ *[\t\x{A0}][\t\x{A0} ]*[^\s#]`)
	pastedDebris  = regexp.MustCompile("(?m)^```|:\u00A0")
	blankLine     = regexp.MustCompile(`(?m)^[\t\x{A0} ]+$`)
)

// parseYAML words its own errors, because the library's quote the text.
func parseYAML[T any](name, text string) (document T, _ error) {
	text = blankLine.ReplaceAllString(text, "")
	if at := foreignIndent.FindStringIndex(text); at != nil && !strings.HasPrefix(strings.TrimSpace(text), "{") {
		return document, invalid("line %d of %s is indented with a tab or a no-break space: YAML takes only plain spaces", lineAt(text, at[0]), name)
	}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	err := decoder.Decode(&document)
	if errors.Is(err, io.EOF) {
		return document, invalid("%s is empty", name)
	} else if err == nil {
		if next := new(yaml.Node); decoder.Decode(next) == nil && next.Content[0].Tag != "!!null" {
			return document, invalid("a second document starts at line %d of %s: give one file at a time", next.Line, name)
		}
		return document, nil
	}
	if at := pastedDebris.FindStringIndex(text); at != nil {
		return document, invalid("line %d of %s has a no-break space or a Markdown fence, as text from a web page does: remove it", lineAt(text, at[0]), name)
	}
	return document, yamlFault(name, err)
}

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

func yamlFault(name string, err error) error {
	place := name
	if line := yamlLine.FindStringSubmatch(err.Error()); line != nil {
		place = fmt.Sprintf("line %s of %s", line[1], name)
	}
	if strings.Contains(err.Error(), "already defined") {
		return invalid("%s repeats a key: if two files were joined, give one at a time", place)
	} else if _, ok := errors.AsType[*yaml.TypeError](err); ok {
		return invalid("%s does not have the structure of such a file: check that it is the right file, and its indentation", place)
	}
	return invalid("%s is not valid YAML: check the indentation near there, and quote values that hold punctuation", place)
}

// toYAML takes this package's own types, none of which can fail to marshal.
func toYAML[T any](document T) string {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	_ = encoder.Encode(document)
	return text.String()
}

// choose returns the name that was asked for, or else the only one.
func choose(noun, file, wanted string, names []string) (string, error) {
	switch {
	case len(names) == 0:
		return "", invalid("%s has no %ss: check that it is the right file, and whole", file, noun)
	case wanted == "" && len(names) == 1:
		return names[0], nil
	case wanted == "":
		return "", invalid("%s has several %ss: choose one of %s", file, noun, listed(names))
	case !slices.Contains(names, wanted):
		return "", invalid("%s has no %s %s: choose one of %s", file, noun, quote(wanted), listed(names))
	}
	return wanted, nil
}

func listed(names []string) string {
	const most = 20
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, quote(name))
	}
	if len(names) > most {
		shown = append(shown, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(shown, ", ")
}

// quote makes a name from a file safe to show.
func quote(name string) string { return fmt.Sprintf("%.200q", name) }

// unbroken mends what a terminal or a mail has wrapped.
func unbroken(text string) string {
	return strings.Map(func(r rune) rune {
		if invisible(r) {
			return -1
		}
		return r
	}, text)
}

func invisible(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }

func present(texts ...string) []string {
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}

// checkLine refuses what can be in neither a header nor a variable.
func checkLine(what string, texts ...string) error {
	for _, text := range texts {
		if strings.ContainsFunc(text, unicode.IsControl) {
			return invalid("%s has a line break or another control character in it", what)
		}
	}
	return nil
}

// checkURL refuses an address that is not safe to show, and so never quotes it.
func checkURL(what, address string, schemes ...string) error {
	parsed, err := url.Parse(address)
	switch {
	case address == "":
		return invalid("%s is missing", what)
	case err != nil || !slices.Contains(schemes, parsed.Scheme) || parsed.Hostname() == "" || address != unbroken(address):
		return invalid("%s must be a URL that starts with %s://", what, strings.Join(schemes, ":// or "))
	case parsed.User != nil || strings.ContainsAny(address, "?#"):
		return invalid("%s must have no user, password, ? or # in it", what)
	case parsed.Port() != "" && !isPort(parsed.Port()):
		return invalid("the port of %s must be from 1 to 65535", what)
	}
	return nil
}

func isPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return err == nil && port > 0
}
