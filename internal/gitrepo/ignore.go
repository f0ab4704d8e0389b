package gitrepo

import (
	"context"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/headland-iac/headland/internal/platform/size"
)

const (
	ignoreFile    = ".terraformignore"
	maxIgnoreFile = 64 * size.KB
	defaultRules  = ".terraform/\n!.terraform/modules/\n.git/\n"
)

// ignoreRules decide as go-slug does for the CLIs, which differs from .gitignore
// and can be had from it only for files on disk. A test compares the two.
type ignoreRules []ignoreRule

type ignoreRule struct {
	pattern *regexp.Regexp
	keeps   bool
}

func (t tree) ignoreRules(ctx context.Context, files *blobs) (ignoreRules, error) {
	var saved string
	if file := t.file(ignoreFile); file != nil {
		var err error
		if saved, err = files.read(ctx, file.id, maxIgnoreFile); errors.Is(err, errTooLong) {
			return nil, maxIgnoreFile.Exceeded(ignoreFile)
		} else if err != nil {
			return nil, err
		}
	}
	var rules ignoreRules
	for line := range strings.Lines(defaultRules + norm.NFC.String(plainText(saved))) {
		glob, keeps := strings.CutPrefix(strings.TrimSpace(line), "!")
		if glob == "" || glob[0] == '#' && !keeps {
			continue
		}
		// The CLIs pass over a rule that makes no sense, too.
		if pattern, err := compileGlob(glob); err == nil {
			rules = append(rules, ignoreRule{pattern, keeps})
		}
	}
	return rules, nil
}

var globSyntax = regexp.MustCompile(`\\.|\*\*/?$|\*\*/?|[*?.$]`)

func compileGlob(glob string) (*regexp.Regexp, error) {
	if strings.HasSuffix(glob, "/") {
		glob += "**"
	}
	glob, anchored := strings.CutPrefix(glob, "/")
	if !anchored {
		glob = "**/" + glob
	}
	var expression strings.Builder
	done := 0
	for _, span := range globSyntax.FindAllStringIndex(glob, -1) {
		token := glob[span[0]:span[1]]
		switch deep := strings.HasPrefix(token, "**"); {
		case deep && span[1] == len(glob):
			token = ".*"
		case deep:
			token = "(.*/)?"
		case token == "*":
			token = "[^/]*"
		case token == "?":
			token = "[^/]"
		case len(token) == 1:
			token = regexp.QuoteMeta(token)
		}
		expression.WriteString(glob[done:span[0]] + token)
		done = span[1]
	}
	return regexp.Compile("^" + expression.String() + glob[done:] + "$")
}

// match applies the last rule that matches. An exclusion is final if no later
// rule could bring back something beneath name.
func (rules ignoreRules) match(name string) (excluded, final bool) {
	name, final = norm.NFC.String(name), true
	for _, rule := range slices.Backward(rules) {
		if rule.pattern.MatchString(name) {
			return !rule.keeps, !rule.keeps && final
		}
		final = final && !rule.keeps
	}
	return false, false
}

// dir reports whether a directory is left out, and whether all within it is too.
func (rules ignoreRules) dir(name string) (excluded, final bool) {
	if excluded, _ := rules.match(name); excluded {
		return true, false
	}
	return rules.match(name + "/")
}

// excludes reports whether a file is left out, by its own name or a directory's.
func (rules ignoreRules) excludes(file string) bool {
	excluded, _ := rules.match(file)
	for dir := path.Dir(file); !excluded && dir != "." && dir != "/"; dir = path.Dir(dir) {
		_, excluded = rules.dir(dir)
	}
	return excluded
}
