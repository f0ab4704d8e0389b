package web

import (
	"fmt"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/mirror"
)

func showMirror(v *visit) error {
	list, err := v.Mirror.List(v.ctx, v.caller, v.query.Get("q"), v.page())
	if err != nil {
		return err
	}
	problems, err := v.Mirror.Problems(v.ctx, v.caller)
	if err != nil {
		return err
	}
	return v.show(mirrorPage(v, list, problems))
}

const (
	usesShown     = 3
	maxUsesListed = 100
)

func originOf(a mirror.Artifact) string {
	origin := "Fetched"
	if a.Origin == mirror.Imported {
		origin = "Imported"
	}
	if a.SigningKeyID != "" {
		origin += ", signed by " + a.SigningKeyID
	}
	return origin
}

func removeArtifact(v *visit) (result, error) {
	return result{to: "/mirror", notice: "The package is removed."}, v.Mirror.Remove(v.ctx, v.caller, v.id())
}

// mirrorConfiguration sends a CLI to the mirror for all providers but those that
// are published on this server.
func mirrorConfiguration(site string) string {
	_, host, _ := strings.Cut(site, "://")
	// The engines want a dot in a source's host.
	if name, port, _ := strings.Cut(host, ":"); name == "localhost" {
		host = strings.TrimSuffix("127.0.0.1:"+port, ":")
	}
	own := fmt.Sprintf("%q, %q", host+"/*/*", agentproto.GenericHost+"/*/*")
	return fmt.Sprintf(`provider_installation {
  network_mirror {
    url     = %q
    exclude = [%[2]s]
  }
  direct {
    include = [%[2]s]
  }
}`, site+"/api/v2/mirror/providers/", own)
}

// moduleConfiguration sends a CLI to the mirror for the public registries' modules. It names
// no service of providers, to which the CLI would send the same token.
func moduleConfiguration(site string) string {
	var blocks []string
	for _, host := range agentproto.PublicRegistries() {
		blocks = append(blocks, fmt.Sprintf("host %q {\n  services = { \"modules.v1\" = %q }\n}", host, site+"/api/v2/"+agentproto.MirroredModulesPath+host+"/"))
	}
	return strings.Join(blocks, "\n")
}
