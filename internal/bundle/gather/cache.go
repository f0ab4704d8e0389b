package gather

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/headland-iac/headland/internal/bundle"
	"github.com/headland-iac/headland/internal/platform/durable"
	"github.com/headland-iac/headland/internal/platform/lazyre"
)

const (
	// cacheLife is how long a download is kept after its last use.
	cacheLife      = 90 * 24 * time.Hour
	scratchLife    = 24 * time.Hour
	scratchPattern = "headland-*.tmp"
)

// The directory may have been given files of the user's own, which no sweep must touch.
var (
	cachedName  = lazyre.New(`^headland-(archive|origin)-[0-9a-f]{64}$`)
	scratchName = lazyre.New(`^headland-[0-9]+\.tmp$`)
)

// Cache keeps archives by their SHA-256, and believes none until it has hashed
// it. Several processes may share one.
type Cache struct{ dir string }

// OpenCache makes the directory if need be, and removes what has long been unused.
func OpenCache(dir string) (*Cache, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			continue
		}
		name, age := entry.Name(), time.Since(info.ModTime())
		if cachedName.MatchString(name) && age > cacheLife || scratchName.MatchString(name) && age > scratchLife {
			os.RemoveAll(filepath.Join(dir, name))
		}
	}
	return &Cache{dir}, err
}

func (c *Cache) archivePath(sum string) string { return filepath.Join(c.dir, "headland-archive-"+sum) }

func (c *Cache) originPath(origin string) string {
	return filepath.Join(c.dir, fmt.Sprintf("headland-origin-%x", sha256.Sum256([]byte(origin))))
}

// Open returns an archive that was gathered.
func (c *Cache) Open(sum string) (io.ReadCloser, error) { return os.Open(c.archivePath(sum)) }

// find reports whether the item's archive is there and sound, and sets its size.
func (c *Cache) find(item *bundle.Item) bool {
	if !bundle.IsSum(item.SHA256) {
		return false
	}
	archive, err := c.Open(item.SHA256)
	if err != nil {
		return false
	}
	defer archive.Close()
	hash := sha256.New()
	item.Size, err = io.Copy(hash, archive)
	touch(c.archivePath(item.SHA256))
	return err == nil && hex.EncodeToString(hash.Sum(nil)) == item.SHA256
}

func touch(path string) {
	_ = os.Chtimes(path, time.Time{}, time.Now()) // at worst it is downloaded again
}

// fill keeps what fetch writes, if the mirror would take it as the item's archive, and sets its checksum and size.
func (c *Cache) fill(item *bundle.Item, fetch func(io.Writer) error) error {
	file, err := os.CreateTemp(c.dir, scratchPattern)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	hash := sha256.New()
	if err := fetch(io.MultiWriter(file, hash)); err != nil {
		return err
	}
	if item.Size, err = file.Seek(0, io.SeekCurrent); err != nil {
		return err
	}
	item.SHA256 = hex.EncodeToString(hash.Sum(nil))
	if _, err := item.ContentHash(io.NewSectionReader(file, 0, item.Size)); err != nil {
		return fmt.Errorf("its archive was refused: %w", err)
	}
	return os.Rename(file.Name(), c.archivePath(item.SHA256)) // find notices what a crash leaves of it
}

func (c *Cache) contentHash(item bundle.Item) (string, error) {
	file, err := os.Open(c.archivePath(item.SHA256))
	if err != nil {
		return "", err
	}
	defer file.Close()
	return item.ContentHash(io.NewSectionReader(file, 0, item.Size))
}

// remember notes which archive came from an origin that has no checksum to go by.
func (c *Cache) remember(origin, sum string) error {
	return durable.WriteFile(c.originPath(origin), []byte(sum), 0o600)
}

// recall returns what remember noted, or "".
func (c *Cache) recall(origin string) string {
	sum, _ := os.ReadFile(c.originPath(origin)) // then it is downloaded
	touch(c.originPath(origin))
	return string(sum)
}
