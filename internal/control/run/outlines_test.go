package run

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/headland-iac/headland/internal/planjson"
)

func TestAnOutlineIsReadOnceAndKeptWhileThereIsRoom(t *testing.T) {
	var cache outlineCache
	var reads atomic.Int32
	half := &planjson.Outline{Resources: []planjson.Entry{{Address: strings.Repeat("a", maxOutlineBytes/2)}}}
	get := func(jobID string) {
		if outline, err := cache.get(jobID, func() (*planjson.Outline, error) { reads.Add(1); return half, nil }); outline != half {
			t.Errorf("got no outline of %s: %v", jobID, err)
		}
	}
	if _, err := cache.get("first", func() (*planjson.Outline, error) { return nil, errors.ErrUnsupported }); err == nil {
		t.Error("a failure was not passed on")
	}
	var visitors sync.WaitGroup
	for range 20 {
		visitors.Go(func() { get("first") })
	}
	visitors.Wait()
	get("second")
	if reads.Load() != 2 || len(cache.recent) != 1 {
		t.Errorf("%d reads and %d kept, want 2 and 1", reads.Load(), len(cache.recent))
	}
}
