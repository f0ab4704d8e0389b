package credential

import (
	"path"
	"slices"

	"github.com/headland-iac/headland/internal/platform/errs"
)

// lxcConfig is the config.yml of lxc and of incus.
type lxcConfig struct {
	Default string               `yaml:"default-remote"`
	Remotes map[string]lxcRemote `yaml:"remotes"`
}

type lxcRemote struct {
	Address  string `yaml:"addr"`
	AuthType string `yaml:"auth_type,omitempty"`
	Project  string `yaml:"project,omitempty"`
	Protocol string `yaml:"protocol"`
	Public   bool   `yaml:"public"`
}

// lxcFlavor is what differs between the two clients.
type lxcFlavor struct {
	protocol string
	// images is a remote that a client has only until it has a config.yml.
	images string
}

const (
	lxcDir   = ".config/lxc"
	incusDir = ".config/incus"
	// snapDir is where the provider looks on a host that has LXD's snap.
	snapDir = "snap/lxd/common/config"
)

// layLXD writes the clients' configuration directories. lxc shows one certificate
// to all of its remotes, so each connection also has a directory to itself. Incus
// can have a certificate for each remote.
func layLXD(h *home, all []Attached) error {
	lxd := lxcFlavor{"lxd", "https://images.lxd.canonical.com"}
	incus := lxcFlavor{"incus", "https://images.linuxcontainers.org"}
	for _, a := range all {
		l := a.Credential.LXD
		if l.ServerCertificate == "" {
			return errs.New(errs.Conflict, "connection %s is not enrolled with its server yet: check it, on its page or with `headland connection check`", quote(a.Name))
		}
		lxd.lay(h, path.Join(lxcDir, "connections", a.Name), a)
		h.write(path.Join(incusDir, "clientcerts", remoteName(a.Name)+".crt"), l.ClientCertificate)
		h.write(path.Join(incusDir, "clientcerts", remoteName(a.Name)+".key"), l.ClientKey)
	}
	lxd.lay(h, lxcDir, all[0])
	lxd.lay(h, snapDir, all[0])
	incus.lay(h, incusDir, all...)
	h.point("LXD_CONF", lxcDir)
	h.point("INCUS_CONF", incusDir)
	return nil
}

func (f lxcFlavor) lay(h *home, dir string, all ...Attached) {
	config := lxcConfig{Default: remoteName(all[0].Name), Remotes: map[string]lxcRemote{
		"images": {Address: f.images, Protocol: "simplestreams", Public: true},
	}}
	for _, a := range all {
		l, name := a.Credential.LXD, remoteName(a.Name)
		config.Remotes[name] = lxcRemote{Address: "https://" + l.Addresses[0], AuthType: "tls", Project: l.Project, Protocol: f.protocol}
		h.write(path.Join(dir, "servercerts", name+".crt"), l.ServerCertificate)
	}
	h.write(path.Join(dir, "config.yml"), toYAML(config))
	h.write(path.Join(dir, "client.crt"), all[0].Credential.LXD.ClientCertificate)
	h.write(path.Join(dir, "client.key"), all[0].Credential.LXD.ClientKey)
}

// remoteName avoids the names that the clients keep for themselves. A remote
// named local would be the agent's own host, whatever the file said.
func remoteName(connection string) string {
	if slices.Contains([]string{"local", "images", "ubuntu", "ubuntu-daily", "ubuntu-minimal", "ubuntu-minimal-daily"}, connection) {
		return connection + ".headland"
	}
	return connection
}
