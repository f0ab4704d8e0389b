package server

import (
	"fmt"
	"net/url"

	"github.com/headland-iac/headland/internal/control/mirror"
	"github.com/headland-iac/headland/internal/platform/size"
	"github.com/headland-iac/headland/internal/provider"
	"github.com/headland-iac/headland/internal/upstream"
)

// Mirror is the settings of the mirror.
type Mirror struct {
	MirrorAllow    []provider.Pattern `group:"Mirror" default:"registry.opentofu.org/*/*,registry.terraform.io/*/*" placeholder:"HOST/NAMESPACE/TYPE" help:"The providers, and the modules by HOST/NAMESPACE/NAME, that the mirror may fetch; * stands for any part (${default})."`
	MirrorUpstream map[string]string  `group:"Mirror" mapsep:"," placeholder:"HOST=URL" help:"Where to ask for a registry's providers and modules, in place of https://HOST."`
	MirrorCapacity size.Bytes         `group:"Limits" default:"200GB" help:"All archives in the mirror, past which it fetches no more."`
	MaxMirrorSize  size.Bytes         `group:"Limits" default:"1GB" help:"An archive in the mirror."`

	upstream.EngineFlags
}

func (m Mirror) check() error {
	for host, address := range m.MirrorUpstream {
		_, badHost := provider.ParseSource(host + "/namespace/type")
		if u, err := url.Parse(address); badHost != nil || err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
			return fmt.Errorf("--mirror-upstream for %q must be HOST=URL, such as registry.opentofu.org=https://registry.example.com", host)
		}
	}
	_, err := m.Sites()
	return err
}

func (c *Config) mirrorConfig() (mirror.Config, error) {
	sites, err := c.Sites()
	return mirror.Config{
		Offline: c.Offline, Allow: c.MirrorAllow, Upstreams: c.MirrorUpstream, Engines: sites,
		MaxArchive: c.MaxMirrorSize, Capacity: c.MirrorCapacity, ScratchDir: c.DataDir,
	}, err
}
