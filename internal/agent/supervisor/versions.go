package supervisor

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/provider"
	"github.com/headland-iac/headland/internal/tfconfig"
)

// userInfo matches the credentials that a module's source may have in it.
var userInfo = regexp.MustCompile(`://[^/@]*@`)

// noteVersions records what the job was made with, as far as it got.
func (j *job) noteVersions() {
	if j.binary.Version == "" || j.workdir.Root == nil {
		return
	}
	all := componentsIn(j.workdir.Root.FS(), j.workdir.Dir, j.binary.Build)
	for _, c := range all[:min(len(all), agentproto.MaxComponents)] {
		c.Version = j.masker.String(c.Version)
		j.outcome.Components = append(j.outcome.Components, c.Bounded())
	}
}

// componentsIn leaves out what cannot be read, which the engine has then complained of.
func componentsIn(files fs.FS, dir string, build agentproto.Build) []agentproto.Component {
	all := []agentproto.Component{{Name: "engine", Version: build.String()}}
	lock, _ := tfconfig.ReadLock(files, dir)
	for _, source := range slices.SortedFunc(maps.Keys(lock), provider.Source.Compare) {
		name := source.String()
		if slices.Contains(agentproto.PublicRegistries(), source.Host) {
			name = source.Namespace + "/" + source.Type // the same under either engine
		}
		all = append(all, agentproto.Component{Name: "provider " + name, Version: lock[source].Version})
	}
	modules, _ := tfconfig.ReadInstalled(files, dir, build.Engine)
	for _, m := range modules {
		if strings.HasPrefix(m.Source, "./") || strings.HasPrefix(m.Source, "../") || strings.HasPrefix(m.Key, "test.") {
			continue
		}
		// A branch moves with no change to the source, so a clone is known by its commit.
		source, query, _ := strings.Cut(userInfo.ReplaceAllString(m.Source, "://"), "?")
		version := cmp.Or(m.Version, cloneVersion(m.Commit(files, dir), query), source)
		all = append(all, agentproto.Component{Name: "module." + strings.ReplaceAll(m.Key, ".", ".module."), Version: version})
	}
	return all
}

// cloneVersion is such as "main (1a2b3c4d)", or "" without a commit.
func cloneVersion(commit, query string) string {
	if options, _ := url.ParseQuery(query); commit != "" && !strings.HasPrefix(commit, options.Get("ref")) {
		return fmt.Sprintf("%s (%.8s)", options.Get("ref"), commit)
	}
	return fmt.Sprintf("%.8s", commit)
}

// versionsChanged says what differs from the last good run. That need not be why this one failed, and the text does not claim it.
func versionsChanged(baseline agentproto.Baseline, now []agentproto.Component) []agentproto.Finding {
	const most = 10
	before := map[string]string{}
	for _, c := range baseline.Components {
		before[c.Name] = c.Version
	}
	var changes []string
	for _, c := range now {
		if was, known := before[c.Name]; known && was != c.Version {
			changes = append(changes, fmt.Sprintf("%s from %s to %s", c.Name, was, c.Version))
		}
	}
	if len(changes) == 0 {
		return nil
	}
	if more := len(changes) - most; more > 0 {
		changes = append(changes[:most], fmt.Sprintf("and %d more", more))
	}
	return []agentproto.Finding{{
		Rule: "versions-changed", Severity: agentproto.Error,
		Cause: fmt.Sprintf("Versions have changed since the last good run, %s: %s.", baseline.RunID, strings.Join(changes, "; ")),
		Fix: "If the error comes from one of them, follow its upgrade guide, or go back to the earlier version: " +
			"by a version constraint and " + tfconfig.LockFile + ", a module's version or ref, or the workspace's terraform-version.",
	}}
}
