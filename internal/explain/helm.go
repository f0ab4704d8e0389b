package explain

import (
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/statefile"
)

// badRepository has the URL, and what Helm says went wrong with it.
const badRepository = `looks like "([^"]+)" is not a valid chart repository or cannot be reached: (.*)`

// registryHosts serve charts only by OCI.
var registryHosts = []string{
	"ghcr.io", "docker.io", "*.docker.io", "quay.io", "gcr.io", "*.gcr.io", "*-docker.pkg.dev", "public.ecr.aws", "*.dkr.ecr.*.amazonaws.com",
	"*.azurecr.io", "mcr.microsoft.com", "registry.k8s.io", "registry.gitlab.com",
}

// asOCI returns a repository's URL as that of a registry, and whether its host is known to be one.
func asOCI(repository string) (oci string, known bool) {
	address, err := url.Parse(repository)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" {
		return "", false
	}
	known = slices.ContainsFunc(registryHosts, func(pattern string) bool { matches, _ := path.Match(pattern, address.Hostname()); return matches })
	// Azure's registries once had an HTTP repository there.
	known = known && !strings.HasPrefix(address.Path, "/helm/v1/repo")
	return "oci://" + address.Host + strings.TrimSuffix(address.Path, "/"), known
}

// withoutLogin drops a URL's password and signature, which Helm's errors keep. A finding may be read on a forge.
func withoutLogin(repository string) string {
	repository, _, _ = strings.Cut(repository, "?")
	return regexp.MustCompile(`://[^/]*@`).ReplaceAllString(repository, "://")
}

func useOCI(oci string) finding {
	return finding{
		Cause:   fmt.Sprintf("%s is an OCI registry, but is addressed as an HTTP chart repository. A registry has no index.yaml.", strings.TrimPrefix(oci, "oci://")),
		Fix:     "Start the repository with oci://, and leave the chart's own name out of it.",
		Example: fmt.Sprintf("repository = %q", oci),
	}
}

func registryAsRepository(e *failure, groups []string) finding {
	if oci, known := asOCI(groups[0]); known || oci != "" && lacksIndex(groups[1]) && e.usesRegistry(oci) {
		return e.atSubject(useOCI(oci), "repository")
	}
	return finding{}
}

// usesRegistry reports whether a login or another release has the host of an oci:// URL.
func (c *Configuration) usesRegistry(oci string) bool {
	host, _, _ := strings.Cut(strings.TrimPrefix(oci, "oci://"), "/")
	return slices.ContainsFunc(c.all("provider", "helm_release"), func(o object) bool {
		return o.search(func(s *setting) bool { return strings.HasPrefix(o.module.text(s)+"/", "oci://"+host+"/") }) != nil
	})
}

// lacksIndex reports whether Helm got an answer that is no index.
func lacksIndex(reason string) bool {
	signs := []string{": 404", "error converting YAML", "error unmarshaling JSON", "no API version specified"}
	return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(reason, sign) })
}

func registriesAsRepositories(s survey) (findings []finding) {
	for _, release := range s.all("helm_release") {
		if oci, known := asOCI(release.module.text(release.get("repository"))); known {
			findings = append(findings, s.at(useOCI(oci), release, release.get("repository")))
		}
	}
	return findings
}

// wrongRepository leaves a server that did not answer, or wants a login, to other rules.
func wrongRepository(e *failure, groups []string) finding {
	repository := withoutLogin(groups[0])
	if !lacksIndex(groups[1]) {
		return finding{}
	}
	f := finding{
		Cause: fmt.Sprintf("The server answers, but there is no chart repository at %s: it has no index.yaml.", repository),
		Fix:   "Use the URL that the chart's publisher gives for `helm repo add`, not that of its source or its web page.",
	}
	// Any host may be a registry, whose 404 is like any other.
	if oci, _ := asOCI(repository); oci != "" {
		f.Fix += " If the server is an OCI registry, use " + oci + " instead."
	}
	return e.atSubject(f, "repository")
}

func repositoryByName(e *failure, groups []string) finding {
	place := "repository"
	if e.subject.get(place) == nil {
		place = "chart"
	}
	return e.atSubject(finding{
		Cause: fmt.Sprintf("Helm took %q for the name of a repository. Names come from `helm repo add` on your own machine, and a run has none.", groups[0]),
		Fix:   "Set repository to its URL, with https:// or oci://, and chart to the chart's name alone. For a local chart, check that its directory is uploaded.",
	}, place)
}

func chartNotInRepository(e *failure, groups []string) finding {
	chart, version, repository := groups[0], groups[1], withoutLogin(groups[2])
	f := finding{
		Cause: fmt.Sprintf("The repository %s has no chart %q.", repository, chart),
		Fix:   "Check the chart's name and version against the repository's index.yaml. Its publisher may have moved it to an OCI registry.",
	}
	if version == "" {
		return e.atSubject(f, "chart")
	}
	f.Cause = fmt.Sprintf("The repository %s has no chart %q at version %s.", repository, chart, version)
	return e.atSubject(f, "version")
}

func chartNotInRegistry(e *failure, groups []string) finding {
	if !e.isOf("helm_") {
		return finding{}
	}
	return e.atSubject(finding{
		Cause: fmt.Sprintf("The registry has no chart %s at version %s.", groups[0], groups[1]),
		Fix:   "Check the path and the version. The chart's name is added to the repository, so that must not end in it.",
	}, "repository")
}

func chartLogin(e *failure, _ []string) finding {
	return e.atSubject(finding{
		Cause: "The chart's repository wants a login, and the run has none that it accepts.",
		Fix:   "Attach a registry connection to the workspace (`headland connection add registry`). If there is one, test it with `headland connection check`. For an HTTP repository, set repository to the connection's name: Helm sends no stored login to a URL.",
	}, "repository")
}

// vanishedReleases finds what helm provider 3 makes of a cluster that it cannot reach. Provider 2 fails the plan instead.
func vanishedReleases(s survey) []finding {
	if s.plan == nil {
		return nil
	}
	for source, locked := range s.lock {
		if major, _, _ := strings.Cut(locked.Version, "."); source.Namespace == "hashicorp" && source.Type == "helm" && (major == "1" || major == "2") {
			return nil
		}
	}
	var again, forgotten []string
	for _, address := range s.plan.Vanished {
		switch {
		case resourceType(address) != "helm_release":
		case slices.Contains(s.plan.Created, address):
			again = append(again, address)
		default: // in a refresh-only plan, or once it is out of the configuration
			forgotten = append(forgotten, address)
		}
	}
	releases, fate := again, "would create %s again"
	if len(again) == 0 {
		releases, fate = forgotten, "would forget %s without uninstalling"
	}
	if len(releases) == 0 {
		return nil
	}
	const shown = 5
	subject := fmt.Sprintf("%s is in the state, but this plan "+fate+".", releases[0], "it")
	if len(releases) > 1 {
		listed := strings.Join(releases[:min(shown, len(releases))], ", ")
		if len(releases) > shown {
			listed += " and others"
		}
		subject = fmt.Sprintf("%d releases are in the state, but this plan "+fate+": %s.", len(releases), "them", listed)
	}
	f := s.at(finding{
		Cause: subject + " That is how helm provider 3 shows a cluster that it cannot reach, and applying would then drop what is still installed from the state.",
		Fix: "Look with `helm list --all-namespaces`. If the release is there, discard this run and mend the provider's access to the cluster: TF_LOG=debug shows the cause. " +
			"If it was uninstalled, or the cluster is new, confirm the run.",
		HoldsAutoApply: true,
	}, s.find(releases[0]), nil)
	f.Address = releases[0]
	return []finding{f}
}

// resourceType returns that of a resource or a data source.
func resourceType(address string) string {
	parts := strings.Split(statefile.WithoutKeys(address), ".")
	if len(parts) < 2 {
		return ""
	}
	return parts[len(parts)-2]
}
