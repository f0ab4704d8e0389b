package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/statefile"
)

const splitWorkspaces = "For good, move what the provider manages to a workspace of its own, which runs after this one."

// HasDependentProviders reports whether any provider is configured from a managed resource.
// Only then does a failed plan tell Failure anything.
func (c *Configuration) HasDependentProviders() bool {
	return slices.ContainsFunc(c.all("provider"), func(p object) bool { return len(p.module.trace(p.setting).resources) > 0 })
}

// dependency returns the first of some instances that a provider is configured from, and the setting that says so.
func (c *Configuration) dependency(provider object, instances []string) (instance string, through *setting) {
	for _, part := range provider.members() {
		for _, from := range provider.module.trace(part).resources {
			for _, instance := range instances {
				if strings.Contains(instance, from.local) && statefile.WithoutKeys(instance) == from.address() && from.includes(instance) {
					return instance, part
				}
			}
		}
	}
	return "", nil
}

func applyFirst(instance string) string {
	return "headland run --target '" + strings.ReplaceAll(instance, "'", `'\''`) + "'"
}

func providerFromUnknown(e *failure, _ []string) finding {
	if e.Command != "plan" || e.provider.setting == nil {
		return finding{}
	}
	var instance, verb string
	var through *setting
	if e.plan == nil {
		// Older engines keep nothing of a plan that failed.
		if from := e.provider.module.trace(e.provider.setting).resources; len(from) > 0 {
			instance, verb = from[0].address(), "seems to create or replace"
		}
	} else if instance, through = e.dependency(e.provider, replacedIn(e.plan)); instance != "" {
		verb = "replaces"
	} else if instance, through = e.dependency(e.provider, e.plan.Created); instance != "" {
		verb = "has yet to create"
	} else if instance, through = e.dependency(e.provider, e.plan.Updated); instance != "" {
		verb = "changes"
	}
	if instance == "" {
		return finding{}
	}
	return e.at(finding{
		Cause:   fmt.Sprintf("The provider is configured from %s, which this plan %s. Its values are unknown until the apply, so the provider was left with no cluster to call.", instance, verb),
		Fix:     "If that is meant, apply that resource alone first, and then the rest. " + splitWorkspaces,
		Example: applyFirst(instance),
	}, e.provider, through)
}

func providersOfReplaced(s survey) (findings []finding) {
	replaced := replacedIn(s.plan)
	if len(replaced) == 0 {
		return nil
	}
	for _, p := range s.all("provider") {
		if instance, through := s.dependency(p, replaced); instance != "" {
			findings = append(findings, s.at(finding{
				Cause: fmt.Sprintf("The provider is configured from %s, which this plan replaces. "+
					"What the plan says of the provider's resources may not hold for the replacement, and they may be lost with the old one.", instance),
				Fix:     "Check that the replacement is meant. If so, apply it alone first, and then plan the rest. " + splitWorkspaces,
				Example: applyFirst(instance),
			}, p, through))
		}
	}
	return findings
}
