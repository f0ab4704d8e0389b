package issuer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/platform/bom"
	"github.com/headland-iac/headland/internal/platform/lazyre"
)

// maxTokens bounds the signing that one job can ask for.
const maxTokens = 100

var (
	switchPattern      = lazyre.New(`^TFC_([A-Z]+)_PROVIDER_AUTH(?:_(.+))?$`)
	audiencePattern    = lazyre.New(`^TFC_WORKLOAD_IDENTITY_AUDIENCE(?:_(.+))?$`)
	vaultBackedPattern = lazyre.New(`^TFC_VAULT_BACKED_(?:AWS|GCP|AZURE)_AUTH(?:_.+)?$`)
	tagPattern         = lazyre.New(`^\w{0,100}$`)
)

// environment is a job's own environment variables. An empty one counts as not set.
type environment map[string]string

// request is one token that a job wants, with what it is for. Its errors name
// variables and never quote them, since any may be sensitive.
type request struct {
	env   environment
	phase agentproto.Phase
	// asker is the variable that asked for it.
	asker string
	// provider is nil for a bare token.
	provider *provider
	// tag is empty for a provider's default configuration.
	tag      string
	audience string
	setUp    setUp
	token    string
	// mistakes are gathered, so that one failed run names them all.
	mistakes []string
}

func (r *request) String() string {
	switch {
	case r.provider == nil:
		return r.tagged(bareToken)
	case r.tag == "":
		return r.provider.title
	default:
		return fmt.Sprintf("%s (%s)", r.provider.title, r.tag)
	}
}

// readRequests returns what the variables ask for, in the order of their names.
func readRequests(variables []agentproto.Variable, phase agentproto.Phase, connections agentproto.Access) ([]*request, error) {
	env := environment{}
	for _, v := range variables {
		if v.Environment {
			env[v.Key] = bom.TrimSpace(v.Value)
		}
	}
	var all []*request
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if r := (&request{env: env, phase: phase, asker: name}); env[name] != "" && r.read() {
			all = append(all, r)
		}
	}
	if len(all) > maxTokens {
		return nil, fmt.Errorf("the variables ask for %d tokens, and a run may have %d", len(all), maxTokens)
	}
	var mistakes []string
	for _, r := range all {
		r.checkRivals(alone(r, all), connections)
		mistakes = append(mistakes, r.mistakes...)
	}
	if len(mistakes) > 0 {
		return nil, errors.New(strings.Join(mistakes, "; "))
	}
	return all, nil
}

// alone reports whether r is its provider's default configuration, and there is no other.
func alone(r *request, all []*request) bool {
	return r.tag == "" && !slices.ContainsFunc(all, func(other *request) bool { return other != r && other.provider == r.provider })
}

// read reports whether the asker asks for anything.
func (r *request) read() bool {
	if match := audiencePattern.FindStringSubmatch(r.asker); match != nil {
		r.audience = r.env[r.asker]
		r.setTag(match[1])
		return true
	}
	match := switchPattern.FindStringSubmatch(r.asker)
	if match == nil && !vaultBackedPattern.MatchString(r.asker) {
		return false
	}
	if match != nil {
		r.provider = providers[match[1]]
	}
	switch value := strings.ToLower(r.env[r.asker]); {
	case value == "false":
		return false
	case value != "true":
		r.refuse("%s must be true or false", r.asker)
	case r.provider == nil:
		r.refuse("%s is not supported: Headland sets up AWS, Azure, GCP, Kubernetes and Vault, and gives a token for anything else with TFC_WORKLOAD_IDENTITY_AUDIENCE", r.asker)
	default:
		r.setTag(match[2])
		r.setUp = r.provider.read(r)
	}
	return true
}

func (r *request) setTag(tag string) {
	if r.tag = tag; tag == "TYPE" || !tagPattern.MatchString(tag) {
		r.refuse("the tag of %s must be up to 100 letters, digits and underscores, and not TYPE", r.asker)
	}
}

// checkRivals refuses what a provider would use in place of the token, without a word.
func (r *request) checkRivals(alone bool, connections agentproto.Access) {
	rivals := []string{r.tagged(bareToken)}
	if r.provider != nil {
		rivals = r.provider.rivals(alone)
	}
	for _, name := range rivals {
		if _, set := r.env[name]; set {
			r.refuse("%s conflicts with %s: remove one of them", name, r.asker)
		} else if slices.ContainsFunc(connections.Environment, func(s agentproto.Setting) bool { return s.Key == name }) {
			r.refuse("%s, which one of the workspace's connections sets, conflicts with %s: detach the connection, or use a tag", name, r.asker)
		}
	}
}

func (r *request) refuse(format string, args ...any) {
	r.mistakes = append(r.mistakes, fmt.Sprintf(format, args...))
}

func (r *request) tagged(name string) string {
	if r.tag == "" {
		return name
	}
	return name + "_" + r.tag
}

// name returns the variable of one of the provider's settings.
func (r *request) name(setting string) string {
	return r.tagged("TFC_" + r.provider.word() + "_" + setting)
}

// get returns the first of the settings that this configuration has, or else the first that has a default.
func (r *request) get(settings ...string) string {
	var own, defaults []string
	for _, setting := range settings {
		own, defaults = append(own, r.name(setting)), append(defaults, "TFC_DEFAULT_"+r.provider.word()+"_"+setting)
	}
	for _, name := range append(own, defaults...) {
		if value := r.env[name]; value != "" {
			// Base64 is often wrapped.
			if !strings.Contains(name, "_ENCODED_") && strings.ContainsFunc(value, unicode.IsControl) {
				r.refuse("%s must be one line of text", name)
			}
			return value
		}
	}
	return ""
}

func (r *request) need(settings ...string) string {
	value := r.get(settings...)
	if value == "" {
		names := make([]string, len(settings))
		for i, setting := range settings {
			names[i] = r.name(setting)
		}
		r.refuse("%s needs the environment variable %s", r.asker, strings.Join(names, " or "))
	}
	return value
}

// forPhase returns a setting that plan and apply may each have their own of.
func (r *request) forPhase(setting string) string {
	return r.need(strings.ToUpper(string(r.phase))+"_"+setting, "RUN_"+setting)
}

func (r *request) setAudience(usual string) { r.audience = cmp.Or(r.get(audienceSetting), usual) }
