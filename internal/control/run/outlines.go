package run

import (
	"slices"
	"sync"

	"github.com/headland-iac/headland/internal/planjson"
)

// These bound the plans that a server keeps at hand. Others are read again.
const (
	maxOutlines     = 32
	maxOutlineBytes = 128 << 20
)

// outlineCache holds the outlines that were last used, by their jobs, whose plans never change.
type outlineCache struct {
	mu sync.Mutex
	// recent ends with the latest.
	recent []*keptOutline
}

type keptOutline struct {
	jobID string
	read  func() (*planjson.Outline, error)
	// size is zero until it is read.
	size int64
}

// get returns a job's outline. Of those who ask at once, one reads it.
func (c *outlineCache) get(jobID string, read func() (*planjson.Outline, error)) (*planjson.Outline, error) {
	kept := &keptOutline{jobID: jobID}
	kept.read = sync.OnceValues(func() (*planjson.Outline, error) {
		outline, err := read()
		c.settle(kept, outline)
		return outline, err
	})
	return c.use(kept).read()
}

// use returns the entry for a job, which is fresh if there was none.
func (c *outlineCache) use(fresh *keptOutline) *keptOutline {
	c.mu.Lock()
	defer c.mu.Unlock()
	kept := fresh
	if i := slices.IndexFunc(c.recent, func(k *keptOutline) bool { return k.jobID == fresh.jobID }); i >= 0 {
		kept = c.recent[i]
		c.recent = slices.Delete(c.recent, i, i+1)
	}
	c.recent = append(c.recent, kept)
	return kept
}

// settle makes room for an outline that has been read, or forgets one that could not be.
func (c *outlineCache) settle(kept *keptOutline, outline *planjson.Outline) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if outline == nil {
		c.recent = slices.DeleteFunc(c.recent, func(k *keptOutline) bool { return k == kept })
		return
	}
	kept.size = outline.Size()
	var total int64
	for _, k := range c.recent {
		total += k.size
	}
	for len(c.recent) > maxOutlines || len(c.recent) > 1 && total > maxOutlineBytes {
		total -= c.recent[0].size
		c.recent = slices.Delete(c.recent, 0, 1)
	}
}
