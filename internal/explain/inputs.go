package explain

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/headland-iac/headland/internal/provider"
	"github.com/headland-iac/headland/internal/tfconfig"
)

func variableMissing(e *failure, groups []string) finding {
	name := groups[0]
	variable := e.find("var." + name)
	command := "headland var set " + name + " VALUE"
	if variable.get("sensitive").literal() == "true" {
		command = "headland var set " + name + " --sensitive"
	}
	return e.at(finding{
		Cause:   fmt.Sprintf("The variable %q has no default, and the run has no value for it.", name),
		Fix:     "Set it in the workspace or in a variable set, or give it a default. Of the files of variables, a run reads only terraform.tfvars and *.auto.tfvars.",
		Example: command,
	}, variable, nil)
}

func lockMismatch(e *failure, groups []string) finding {
	f := finding{
		Cause: fmt.Sprintf("The agent's package of %s has none of the hashes in %s. Either the file was made on another platform, or this is not the package that was locked.",
			groups[0], tfconfig.LockFile),
		Fix:     "Record the hashes for the agents' platforms from the provider's registry, and commit the file. If it still does not match, find out why before you trust the package.",
		Example: string(e.engine) + " providers lock -platform=linux_amd64 -platform=linux_arm64",
		Address: groups[0], File: tfconfig.LockFile,
	}
	entries, _ := tfconfig.ReadBlocks(e.files, path.Join(e.dir, tfconfig.LockFile), hcl.BlockHeaderSchema{Type: "provider", LabelNames: []string{"source"}})
	for _, entry := range entries {
		if entry.Labels[0] == groups[0] {
			f.Line = entry.DefRange.Start.Line
		}
	}
	return f
}

// unpinnedProviders finds those that neither a constraint nor the lock file holds to any version.
func unpinnedProviders(s survey) (findings []finding) {
	// What could not be read may have the constraint.
	if len(s.Unread)+len(s.Missing) > 0 {
		return nil
	}
	pinned, first := map[provider.Source]bool{}, map[provider.Source]object{}
	var used []provider.Source
	for _, o := range s.allOnce() {
		name, constraint := o.name, o.get("version")
		switch o.kind() {
		case "var", "local", "output", "module":
			continue
		case "required_providers":
			if o.value != nil {
				constraint = o.setting
			}
		case "provider":
		default:
			name, _, _ = strings.Cut(providerName(o), ".")
			constraint = nil
		}
		written := cmp.Or(o.module.declared["required_providers."+name].get("source").literal(), name)
		source, builtIn, err := tfconfig.ProviderSource(s.engine, written)
		if err != nil || builtIn {
			continue
		}
		pinned[source] = pinned[source] || constraint != nil || s.Lock.Version(source) != "" || s.Supplied[source]
		if earlier, seen := first[source]; !seen {
			used, first[source] = append(used, source), o
		} else if o.kind() == "required_providers" && earlier.module == o.module {
			first[source] = o
		}
	}
	for _, source := range used {
		if pinned[source] {
			continue
		}
		o, name := first[source], source.Type
		if o.kind() == "required_providers" {
			name = o.name
		}
		short := strings.TrimPrefix(source.String(), tfconfig.RegistryHost(s.engine)+"/")
		f := s.at(finding{
			Cause: fmt.Sprintf("The provider %s has no version constraint and no entry in %s, so any run may get a new major version.", short, tfconfig.LockFile),
			Fix:   fmt.Sprintf("Add a constraint to required_providers, and commit the lock file that `%s init` writes.", s.engine),
		}, o, nil)
		f.Address = "provider." + name
		if parts := strings.Split(s.lock.Version(source), "."); len(parts) > 2 {
			f.Example = fmt.Sprintf("%s = { source = %q, version = \"~> %s.%s\" }", name, short, parts[0], parts[1])
		}
		findings = append(findings, f)
	}
	return findings
}
