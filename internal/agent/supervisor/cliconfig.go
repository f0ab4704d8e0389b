package supervisor

import (
	"errors"
	"fmt"
	"slices"

	"github.com/headland-iac/headland/internal/agent/engine"
	"github.com/headland-iac/headland/internal/agent/install"
	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/provider"
)

// networkMethods returns the indexes of the agent's own ways over the network to a provider. A mirror
// that is the server itself has nothing more to give, and its credentials are a user's.
func (j *job) networkMethods(source provider.Source) (indexes []int) {
	for i, m := range j.Installation.Methods {
		isServer := j.isServer(m.Host) || m.Kind == engine.Direct && j.isServer(source.Host)
		if m.Kind != engine.FilesystemMirror && !isServer && m.Covers(j.binary.Engine, source) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func (j *job) isServer(host string) bool {
	return host == agentproto.GenericHost || slices.Contains(j.serverHosts(), host)
}

// configure writes the engine's CLI configuration, by which it finds the choices and nothing else.
func (j *job) configure(choices []install.Choice) error {
	methods := []engine.Method{{Kind: engine.FilesystemMirror, Path: j.dir.join(providersDir)}}
	for i, m := range j.Installation.Methods {
		m.Include, m.Exclude = nil, nil
		for _, choice := range choices {
			if choice.Origin == install.Network && slices.Contains(j.networkMethods(choice.Source), i) {
				m.Include = append(m.Include, choice.Source.String())
			}
		}
		if len(m.Include) > 0 {
			methods = append(methods, m)
			j.masker.Add(m.Token)
		}
	}
	config := engine.CLIConfig(engine.Installation{Overrides: j.Installation.Overrides, Methods: methods}, j.hosts, j.mirrored...)
	if err := errors.Join(install.Lay(j.workdir.Root, providersDir, choices), j.workdir.Root.WriteFile(cliConfigFile, config, 0o600)); err != nil {
		return fmt.Errorf("laying out the providers: %w", err)
	}
	return nil
}
