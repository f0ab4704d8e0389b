package upstream

import (
	"fmt"
	"net/url"

	"github.com/headland-iac/headland/internal/platform/size"
	"github.com/headland-iac/headland/internal/provider"
)

// Flags say what may be fetched and from where. They name their variables, which
// mean the same to the server and to the command that makes a bundle.
type Flags struct {
	MirrorAllow    []provider.Pattern `group:"Mirror" env:"HEADLAND_MIRROR_ALLOW" default:"registry.opentofu.org/*/*,registry.terraform.io/*/*" placeholder:"HOST/NAMESPACE/TYPE" help:"The providers, and the modules by HOST/NAMESPACE/NAME, that may be fetched; * stands for any part (${default})."`
	MirrorUpstream map[string]string  `group:"Mirror" env:"HEADLAND_MIRROR_UPSTREAM" mapsep:"," placeholder:"HOST=URL" help:"Where to ask for a registry's providers and modules, in place of https://HOST."`
	MaxMirrorSize  size.Bytes         `group:"Limits" env:"HEADLAND_MAX_MIRROR_SIZE" default:"1GB" help:"An archive in the mirror."`

	EngineFlags
}

// CheckUpstreams refuses an address or a key that cannot be used.
func (f Flags) CheckUpstreams() error {
	for host, address := range f.MirrorUpstream {
		_, badHost := provider.ParseSource(host + "/namespace/type")
		if u, err := url.Parse(address); badHost != nil || err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
			return fmt.Errorf("--mirror-upstream for %q must be HOST=URL, such as registry.opentofu.org=https://registry.example.com", host)
		}
	}
	_, err := f.Sites()
	return err
}
