package supervisor

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/headland-iac/headland/internal/agent/cache"
	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/archive"
	"github.com/headland-iac/headland/internal/platform/size"
)

const alteredEntry = "The agent's copy of %s had been altered on its disk, and is replaced."

// holdings are the entries of the agent's cache that a job uses.
type holdings struct {
	mu      sync.Mutex
	entries []*cache.Entry
}

func (h *holdings) add(entry *cache.Entry) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.entries = append(h.entries, entry)
}

func (h *holdings) release() {
	for _, entry := range h.entries {
		entry.Release()
	}
}

// hold returns a supply unpacked and checked, and keeps it in the agent's cache
// until the job ends. It may be called for several at once.
func (j *job) hold(ctx context.Context, what string, supply agentproto.Supply) (*cache.Entry, error) {
	store := cache.Cache{Dir: j.Home.cache(), Limit: j.CacheSize}
	entry, err := store.Hold(ctx, supply.SHA256, func(content, scratch string) (string, error) {
		if supply.Size > 0 {
			j.say("Downloading %s (%s) from the server...", what, size.Rough(supply.Size))
		} else {
			j.say("Downloading %s from the server...", what)
		}
		name := filepath.Join(scratch, "archive.zip")
		if err := j.server.Download(ctx, agentproto.RouteSupply, name, supply.ID); err != nil {
			return "", err
		}
		return unpackSupply(name, supply, content)
	})
	if err != nil {
		return nil, fmt.Errorf("installing %s on the agent: %w", what, err)
	}
	if entry.Mended {
		j.say(alteredEntry, what)
	}
	j.holdings.add(entry)
	return entry, nil
}

func unpackSupply(name string, supply agentproto.Supply, dir string) (h1 string, _ error) {
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	length, err := io.Copy(hash, file)
	if err != nil {
		return "", err
	}
	if sum := hex.EncodeToString(hash.Sum(nil)); sum != supply.SHA256 {
		return "", fmt.Errorf("its archive was altered on the way: the checksum is %s, but the server recorded %s", sum, supply.SHA256)
	}
	files, err := archive.OpenZip(file, length)
	if err != nil {
		return "", err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	h1, err = files.Unpack(root)
	if err == nil && supply.ContentHash != "" && h1 != supply.ContentHash {
		return "", fmt.Errorf("its files have the hash %s, but the server recorded %s", h1, supply.ContentHash)
	}
	return h1, err
}
