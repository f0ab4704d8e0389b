// Package install works out which providers a run needs and which of them are at
// hand, and lays out the chosen packages for the engine. It calls no server.
package install

import (
	"runtime"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/provider"
	"github.com/headland-iac/headland/internal/tfconfig"
)

// Platform is that of the packages that can run here.
const Platform = runtime.GOOS + "_" + runtime.GOARCH

// Want is a provider that init will look for.
type Want struct {
	provider.Want
	// Doubtful means that init has something else to object to, which a lack must not hide.
	Doubtful bool
	// Demands are the constraints, with their files.
	Demands []tfconfig.Constraint
}

// Impossible reports whether the constraints rule out every version, so that none is worth bringing in.
func (w Want) Impossible() bool { return StandInVersion(w.Want) == "" }

// Wants returns what a configuration needs, in the versions of a lock file.
func Wants(needs *tfconfig.Needs, lock tfconfig.Lock) []Want {
	var wants []Want
	for _, source := range needs.Sources() {
		w := Want{Want: provider.Want{Source: source, Constraints: tfconfig.Texts(needs.Providers[source]), Platform: Platform}}
		w.Doubtful, w.Demands = w.Check() != nil, needs.Providers[source]
		if locked := lock.Version(source); locked != "" {
			fits := w.Choose([]string{locked}) != ""
			if _, own := lock[source]; fits || own {
				w.Version, w.Doubtful = locked, !fits
			}
		}
		wants = append(wants, w)
	}
	return wants
}

// Require adds a provider by its address as an engine prints it, and reports whether it is new.
func Require(needs *tfconfig.Needs, engine agentproto.Engine, address string) bool {
	source, builtIn, err := tfconfig.ProviderSource(engine, address)
	if _, known := needs.Providers[source]; known || builtIn || err != nil {
		return false
	}
	needs.Providers[source] = nil
	return true
}

// RequireOfState adds the providers that only a state names. OpenTofu takes those of
// Terraform's registry for its own, unless the configuration says otherwise.
func RequireOfState(needs *tfconfig.Needs, engine agentproto.Engine, addresses []string) {
	for _, address := range addresses {
		source, _, _ := tfconfig.ProviderSource(engine, address)
		if _, configured := needs.Providers[source]; !configured {
			Require(needs, engine, strings.TrimPrefix(address, tfconfig.RegistryHost(agentproto.Terraform)+"/"))
		}
	}
}

// Flags are those of init's that decide what it installs.
type Flags struct {
	// Upgrade sets aside the lock file's versions.
	Upgrade bool
	// PluginDir makes init look in the directories that it names, and nowhere else.
	PluginDir bool
}

// ParseFlags reads TF_CLI_ARGS_init.
func ParseFlags(arguments string) (flags Flags) {
	for word := range strings.FieldsSeq(strings.NewReplacer(`"`, "", "'", "").Replace(arguments)) {
		switch name, value, _ := strings.Cut(word, "="); name {
		case "-upgrade", "--upgrade":
			flags.Upgrade = !slices.Contains([]string{"false", "f", "0"}, strings.ToLower(value))
		case "-plugin-dir", "--plugin-dir":
			flags.PluginDir = true
		}
	}
	return flags
}
