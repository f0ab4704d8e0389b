package server

import (
	"github.com/headland-iac/headland/internal/control/mirror"
	"github.com/headland-iac/headland/internal/platform/size"
	"github.com/headland-iac/headland/internal/upstream"
)

// Mirror is the settings of the mirror.
type Mirror struct {
	MirrorCapacity size.Bytes `group:"Limits" default:"200GB" help:"All archives in the mirror, past which it fetches no more."`

	upstream.Flags
}

func (c *Config) mirrorConfig() (mirror.Config, error) {
	sites, err := c.Sites()
	return mirror.Config{
		Offline: c.Offline, Allow: c.MirrorAllow, Upstreams: c.MirrorUpstream, Engines: sites,
		MaxArchive: c.MaxMirrorSize, Capacity: c.MirrorCapacity, ScratchDir: c.DataDir,
	}, err
}
