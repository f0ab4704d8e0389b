package explain

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/planjson"
)

// finding is short for what rules return. They leave out its rule and severity.
type finding = agentproto.Finding

// failureRule recognizes an error by its text.
type failureRule struct {
	name    string
	pattern string
	// explain is given the pattern's groups. It returns no cause if the rule does not fit after all.
	explain func(e *failure, groups []string) finding
}

// failureRules are tried in order, and an error gets the first explanation.
var failureRules = []failureRule{
	{"lock-hash-mismatch", `[Pp]rovider (\S+) \S+ (?:for \S+ )?matches no hash in`, lockMismatch},
	{"lock-hash-mismatch", `package for (\S+) \S+ (?:\(in \S+ )?does(?:n't| not) match any of the checksums`, lockMismatch},
	{"variable-missing", `^No value for required variable .*?variable "([^"]+)"`, variableMissing},

	{"exec-api-version", `exec plugin: invalid apiVersion "(client\.authentication\.k8s\.io/v1alpha1)"`, execVersionRefused},
	{"exec-command-missing", `getting credentials: exec: (?:executable (\S+) not found|fork/exec (\S+): no such file)`, execCommandMissing},
	{"kubeconfig-from-local-file", noCluster + "|" + noKubeconfig, kubeconfigNotWritten},
	{"kubeconfig-missing", noCluster + "|" + noKubeconfig, kubeconfigMissing},
	{"provider-from-unknown-values", noCluster, providerFromUnknown},
	{"cluster-not-configured", noCluster, clusterNotConfigured},

	{"chart-oci-as-http", badRepository, registryAsRepository},
	{"chart-repository", badRepository, wrongRepository},
	{"chart-repository", `chart.*: repo (\S+) not found`, repositoryByName},
	{"chart-not-found", `chart "([^"]+)"(?: version "([^"]+)")? not found in (\S+) repository`, chartNotInRepository},
	{"chart-not-found", `chart.* (\S+/\S+):(\S+): not found`, chartNotInRegistry},
	{"chart-login", `(?:locate|download) chart.*(?:basic credential not found|no basic auth credentials|401:? Unauthorized|status code 401)`, chartLogin},

	{"lxd-untrusted", `\bnot authorized\b`, lxdUntrusted},
	{"azure-feature-not-registered", `(?:Preview feature |register the feature ')(Microsoft\.\w+)/([\w.-]*\w)(?: not registered|' to use)`, azureFeature},
	{"already-exists", `(?i)already ?exists|AlreadyOwnedByYou|cannot re-?use a name that is still in use|Conflict occurred attempting to store`, alreadyExists},

	{"unknown-ca", `x509: certificate signed by unknown authority`, unknownAuthority},
	{"endpoint-unreachable", `dial tcp[46]?: lookup ([^\s:]+)(?: on \S+)?: `, unknownHost},
	{"endpoint-unreachable", `dial tcp[46]? (\S+:\d+): (?:connect: )?(connection refused|i/o timeout|connection timed out|no route to host|network is unreachable)`, unreachable},
}

// patterns are compiled at the first failure, so that no start of the program pays for them.
var patterns = sync.OnceValue(func() (compiled []*regexp.Regexp) {
	for _, rule := range failureRules {
		compiled = append(compiled, regexp.MustCompile(rule.pattern))
	}
	return compiled
})

// failure is one error, with all that is known around it.
type failure struct {
	agentproto.Diagnostic
	*Configuration
	// text is the summary and the detail on one line, since the engines wrap them.
	text string
	// subject is what the error is about, and provider the block that configures it.
	subject, provider object
	// plan is nil if the engine kept none.
	plan *planjson.Summary
}

// Failure explains those errors that it knows. One with no Command is the agent's
// own. plan is what a failed plan got as far as, or nil.
func Failure(c *Configuration, diagnostics []agentproto.Diagnostic, plan *planjson.Summary) (findings []agentproto.Finding) {
	var broken faults
	for _, d := range diagnostics {
		if d.Severity != agentproto.Error {
			continue
		}
		e := &failure{Diagnostic: d, Configuration: c, text: fold(d), subject: c.subjectOf(d), plan: plan}
		e.provider = providerOf(e.subject)
		// One fault fails every resource of its provider.
		if f := e.explain(&broken); f.Cause != "" && !slices.ContainsFunc(findings, func(earlier finding) bool { return earlier.Cause == f.Cause }) {
			findings = append(findings, f)
		}
	}
	return append(findings, broken...)
}

func (e *failure) explain(broken *faults) finding {
	for i, rule := range failureRules {
		match := patterns()[i].FindStringSubmatch(e.text)
		if match == nil {
			continue
		}
		var f finding
		broken.contain(rule.name, func() { f = rule.explain(e, match[1:]) })
		if f.Cause != "" {
			if f.Rule, f.Severity = rule.name, agentproto.Error; f.File == "" {
				f.Address, f.File, f.Line = e.Address, e.File, e.Line
			}
			return f
		}
	}
	return finding{}
}

func fold(d agentproto.Diagnostic) string {
	return strings.Join(strings.Fields(d.Summary+" "+d.Detail), " ")
}

// subjectOf finds a resource by its address, and a provider by the line that is blamed.
func (c *Configuration) subjectOf(d agentproto.Diagnostic) (subject object) {
	if !strings.Contains(d.Address, `provider["`) {
		return c.find(d.Address)
	}
	for _, o := range c.all("provider") {
		if o.place.Filename == path.Join(c.dir, d.File) && o.place.Start.Line <= d.Line && (subject.setting == nil || o.place.Start.Line > subject.place.Start.Line) {
			subject = o
		}
	}
	return subject
}

// atProvider places a finding at the first of some settings of the provider.
func (e *failure) atProvider(f finding, names ...string) finding {
	return e.at(f, e.provider, e.provider.search(named(names...)))
}

// atSubject places a finding at a setting of the resource, and keeps the instance's address.
func (e *failure) atSubject(f finding, name string) finding {
	f = e.at(f, e.subject, e.subject.get(name))
	f.Address = e.Address
	return f
}

// isOf reports whether the error is that of a resource or data source whose type starts with one of some prefixes.
func (e *failure) isOf(prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(resourceType(e.Address), prefix) })
}
