package explain

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/planjson"
	"github.com/headland-iac/headland/internal/provider"
	"github.com/headland-iac/headland/internal/tfconfig"
)

// acceptance starts a comment that names the rules whose warnings are not wanted on its line, or on the next.
const acceptance = "headland:ignore"

// warningRules are listed gravest first.
var warningRules = []struct {
	name string
	find func(survey) []finding
}{
	{"helm-release-recreated", vanishedReleases},
	{"provider-depends-on-replaced", providersOfReplaced},
	{"exec-api-version", removedExecVersions},
	{"kubeconfig-from-local-file", kubeconfigsFromFiles},
	{"chart-oci-as-http", registriesAsRepositories},
	{"timestamp-forces-replacement", timestampReplacements},
	{"provider-unpinned", unpinnedProviders},
}

// Pins are what holds providers to their versions, besides constraints.
type Pins struct {
	// Lock is the lock file as it was before init completed it.
	Lock tfconfig.Lock
	// Supplied are the providers that came with the configuration.
	Supplied map[provider.Source]bool
}

// survey is what warnings are drawn from.
type survey struct {
	*Configuration
	Pins
	// plan is nil if there is none.
	plan *planjson.Summary
}

// Check returns the warnings that need no plan.
func (c *Configuration) Check() []agentproto.Finding {
	return survey{Configuration: c, Pins: Pins{Lock: c.lock}}.warnings()
}

// Plan returns the warnings about a plan that succeeded.
func Plan(c *Configuration, plan planjson.Summary, pins Pins) []agentproto.Finding {
	return survey{c, pins, &plan}.warnings()
}

func (s survey) warnings() (findings []finding) {
	var broken faults
	for _, rule := range warningRules {
		broken.contain(rule.name, func() { findings = append(findings, s.wanted(rule.name, rule.find(s))...) })
	}
	return append(findings, broken...)
}

// wanted names what a rule has found, and leaves out what is repeated or accepted.
func (s survey) wanted(rule string, found []finding) (findings []finding) {
	for _, f := range found {
		f.Rule, f.Severity = rule, agentproto.Warning
		// One line may be in many calls of its module.
		repeats := func(earlier finding) bool { return earlier.File == f.File && earlier.Line == f.Line }
		if !slices.ContainsFunc(findings, repeats) && (f.HoldsAutoApply || !s.accepts(f)) {
			findings = append(findings, f)
		}
	}
	return findings
}

// accepts looks at the finding's line and, since an installed module cannot be edited, at the calls that lead to it.
func (c *Configuration) accepts(f finding) bool {
	accepted := c.acceptsAt(path.Join(c.dir, f.File), f.Line, f.Rule)
	for m := c.find(f.Address).module; !accepted && m != nil && m.call != nil; m = m.parent {
		accepted = c.acceptsAt(m.call.place.Filename, m.call.place.Start.Line, f.Rule)
	}
	return accepted
}

func (c *Configuration) acceptsAt(file string, at int, rule string) bool {
	content, _ := tfconfig.ReadFile(c.files, file)
	if !bytes.Contains(content, []byte(acceptance)) {
		return false
	}
	number := 0
	for line := range strings.Lines(string(content)) {
		number++
		code, rules, _ := strings.Cut(line, acceptance)
		applies := number == at || number == at-1 && strings.Trim(code, " \t#/") == ""
		if applies && slices.Contains(strings.Fields(strings.ReplaceAll(rules, ",", " ")), rule) {
			return true
		}
	}
	return false
}

func replacedIn(plan *planjson.Summary) (addresses []string) {
	if plan != nil {
		for _, r := range plan.Replaced {
			addresses = append(addresses, r.Address)
		}
	}
	return addresses
}
