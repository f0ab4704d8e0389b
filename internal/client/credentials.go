package client

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"github.com/headland-iac/headland/internal/agent/engine"
	"github.com/headland-iac/headland/internal/platform/bom"
	"github.com/headland-iac/headland/internal/platform/durable"
)

// Credentials is the file in which both CLIs keep what `login` gave them. All
// that Headland does not know of it is kept as it is.
type Credentials struct {
	Path  string
	file  members
	hosts map[string]members
}

type members map[string]json.RawMessage

// OpenCredentials reads the user's file, which need not exist.
func OpenCredentials() (*Credentials, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil, fmt.Errorf("finding the credentials file: %w", err)
	}
	c := &Credentials{Path: filepath.Join(home, ".terraform.d", "credentials.tfrc.json")}
	text, err := os.ReadFile(c.Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if text = bytes.TrimSpace(bom.Trim(text)); len(text) == 0 {
		return c, nil
	}
	if err = json.Unmarshal(text, &c.file); err == nil && c.file["credentials"] != nil {
		err = json.Unmarshal(c.file["credentials"], &c.hosts)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a credentials file (%w): mend it, or move it away", c.Path, err)
	}
	return c, nil
}

// Store saves the token for a host.
func (c *Credentials) Store(host, token string) (err error) {
	entry, _ := c.take(host)
	if entry["token"], err = json.Marshal(token); err != nil {
		return err
	}
	if c.hosts == nil {
		c.hosts = map[string]members{}
	}
	c.hosts[engine.HostKey(host)] = entry
	return c.save()
}

// Forget removes a host, and reports whether it was there.
func (c *Credentials) Forget(host string) (bool, error) {
	if _, found := c.take(host); !found {
		return false, nil
	}
	return true, c.save()
}

// take removes a host's entry, however its name is spelled, and returns it.
func (c *Credentials) take(host string) (entry members, found bool) {
	entry = members{}
	for name, stored := range c.hosts {
		if engine.HostKey(name) == engine.HostKey(host) {
			maps.Copy(entry, stored)
			delete(c.hosts, name)
			found = true
		}
	}
	return entry, found
}

func (c *Credentials) save() (err error) {
	file := members{}
	maps.Copy(file, c.file)
	if file["credentials"], err = json.Marshal(c.hosts); err != nil {
		return err
	}
	text, err := json.MarshalIndent(file, "", "  ")
	if err != nil {
		return err
	}
	path := c.Path
	// A link into someone's dotfiles stays a link.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return durable.WriteFile(path, append(text, '\n'), 0o600)
}
