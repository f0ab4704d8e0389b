package supervisor

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/agent/backend"
	"github.com/headland-iac/headland/internal/agent/engine"
	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/module"
	"github.com/headland-iac/headland/internal/tfconfig"
)

// mirroredHosts sends the modules of other registries through the server.
func (j *job) mirroredHosts(modules *backend.Modules) []engine.MirroredHost {
	var hosts []engine.MirroredHost
	for _, name := range j.moduleHosts() {
		modulesURL, providersURL := modules.StandIn(name)
		hosts = append(hosts, engine.MirroredHost{Name: name, Modules: modulesURL, Providers: providersURL})
	}
	return hosts
}

func (j *job) moduleHosts() []string {
	var hosts, patterns []string
	for _, host := range j.spec.ModuleHosts {
		if strings.Contains(host, "*") {
			patterns = append(patterns, host)
		} else if _, err := module.ParseSource(host + "/a/b/c"); err == nil { // the engines reject a whole configuration over a bad name
			hosts = append(hosts, engine.HostKey(host))
		}
	}
	if len(patterns) > 0 {
		for _, call := range j.moduleCalls(j.workdir.Dir) {
			if slices.ContainsFunc(patterns, func(pattern string) bool { matches, _ := path.Match(pattern, call.source.Host); return matches }) {
				hosts = append(hosts, call.source.Host)
			}
		}
	}
	// The server cannot sign in to a registry, as a run with a token for it does.
	others := slices.Concat(j.serverHosts(), []string{agentproto.GenericHost, agentproto.BackendHost}, j.env.tokenHosts())
	hosts = append(slices.DeleteFunc(hosts, func(host string) bool { return slices.Contains(others, host) }), agentproto.PublicRegistries()...)
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

func (e environment) tokenHosts() (hosts []string) {
	for key := range e {
		if name, ok := strings.CutPrefix(key, "TF_TOKEN_"); ok {
			hosts = append(hosts, engine.HostKey(strings.NewReplacer("__", "-", "_", ".").Replace(name)))
		}
	}
	return hosts
}

type moduleCall struct {
	source     module.Source
	constraint string
}

// moduleCalls returns the calls of registries' modules that can be read in dir and its local modules.
func (j *job) moduleCalls(dir string) (calls []moduleCall) {
	needs, _ := tfconfig.Read(j.workdir.Root.FS(), dir, j.binary.Engine) // the engine says what is wrong with a file
	for _, call := range needs.Calls {
		if source, _, ok := module.ParseAddress(call.Source, tfconfig.RegistryHost(j.binary.Engine)); ok && !call.Computed {
			calls = append(calls, moduleCall{source, call.Version})
		}
	}
	return calls
}

var noSuchVersion = regexp.MustCompile(`no available version of module "([^"]+)" \((.+):\d+\)`)

// explainModules puts the mirror's reasons in the place of an engine's failure that they caused.
func (j *job) explainModules(ctx context.Context, modules *backend.Modules, err error) error {
	if failure, ok := errors.AsType[*engineFailure](err); !ok || failure.killed {
		return err
	}
	var computed []string
	for _, d := range j.outcome.Diagnostics.List {
		match := noSuchVersion.FindStringSubmatch(strings.ReplaceAll(d.Detail, "\n", " "))
		if match == nil {
			continue
		}
		source, _, ok := module.ParseAddress(match[1], tfconfig.RegistryHost(j.binary.Engine))
		if !ok || !slices.ContainsFunc(j.mirrored, func(h engine.MirroredHost) bool { return h.Name == source.Host }) {
			continue
		}
		calls := slices.DeleteFunc(j.moduleCalls(path.Join(j.workdir.Dir, path.Dir(match[2]))), func(c moduleCall) bool { return c.source != source })
		for _, call := range calls {
			modules.Require(ctx, source, call.constraint)
		}
		if len(calls) == 0 {
			computed = append(computed, fmt.Sprintf("the mirror has no version of module %s that %s accepts. To bring one in, name it in a configuration "+
				"on a connected machine and run `headland mirror bundle DIR`, then `headland mirror import FILE`", source, match[2]))
		}
	}
	reasons := slices.Concat(modules.Refusals(), computed)
	if len(reasons) == 0 {
		return err
	}
	for i, reason := range reasons {
		reasons[i] = sentence(reason)
	}
	return errors.New(strings.Join(reasons, "\n"))
}
