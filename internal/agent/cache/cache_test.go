package cache

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func newCache(t *testing.T) Cache {
	c := Cache{Dir: filepath.Join(t.TempDir(), "cache"), Limit: 10}
	t.Cleanup(func() { _ = RemoveTree(c.Dir) })
	return c
}

func fourBytes(content, _ string) (string, error) {
	return "its hash", os.WriteFile(filepath.Join(content, "file"), []byte("four"), 0o755)
}

func hold(t *testing.T, c Cache, key string) *Entry {
	t.Helper()
	entry, err := c.Hold(t.Context(), key, fourBytes)
	if err != nil {
		t.Fatal(err)
	}
	return entry
}

func expectKeys(t *testing.T, c Cache, want ...string) {
	t.Helper()
	entries, _ := os.ReadDir(c.Dir)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if !slices.Equal(got, want) {
		t.Errorf("the cache has %v, want %v", got, want)
	}
}

func TestManyWhoAskShareOneFillEvenAfterAFailure(t *testing.T) {
	c, cut := newCache(t), errors.New("cut short")
	var fills, failures atomic.Int32
	var askers sync.WaitGroup
	for range 20 {
		askers.Go(func() {
			entry, err := c.Hold(t.Context(), "a", func(content, scratch string) (string, error) {
				if fills.Add(1) == 1 {
					return "", errors.Join(os.WriteFile(filepath.Join(content, "half"), nil, 0o600), cut)
				}
				return fourBytes(content, scratch)
			})
			if errors.Is(err, cut) {
				failures.Add(1)
				return
			} else if err != nil {
				t.Error(err)
				return
			}
			defer entry.Release()
			files, _ := os.ReadDir(entry.Path)
			if info, err := os.Stat(filepath.Join(entry.Path, "file")); err != nil || info.Mode() != 0o555 || len(files) != 1 {
				t.Errorf("the entry has %v: %v, %v", files, info, err)
			}
		})
	}
	askers.Wait()
	if fills.Load() != 2 || failures.Load() != 1 {
		t.Errorf("%d fills and %d failures, want 2 and 1", fills.Load(), failures.Load())
	}
}

func TestEvictionSparesWhatIsHeldOrWasUsedLast(t *testing.T) {
	c := newCache(t)
	held := hold(t, c, "held")
	hold(t, c, "old").Release()
	hold(t, c, "new").Release()
	expectKeys(t, c, "held", "new")

	held.Release()
	if err := os.Chtimes(filepath.Join(c.Dir, "new"), time.Time{}, time.Now().Add(-time.Hour)); err != nil {
		t.Fatal(err)
	}
	hold(t, c, "held").Release()
	hold(t, c, "newer").Release()
	expectKeys(t, c, "held", "newer")
}

func TestWhatADeadProcessLeftIsCleared(t *testing.T) {
	c := newCache(t)
	for _, left := range []string{".fill-a/content/half", ".fill-b/content/half", ".gone-c"} {
		if err := os.MkdirAll(filepath.Join(c.Dir, left), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	entry := hold(t, c, "a")
	expectKeys(t, c, "a")
	expectKeys(t, Cache{Dir: entry.Path}, "file")

	if err := entry.Discard(); err != nil {
		t.Fatal(err)
	}
	if !hold(t, c, "a").Filled {
		t.Error("a discarded entry was not filled again")
	}
}

func TestAnEntryThatWasTouchedIsFilledAgain(t *testing.T) {
	c := newCache(t)
	for how, touch := range map[string]func(file string) error{
		"mode": func(file string) error { return os.Chmod(file, 0o444) },
		"time": func(file string) error { return os.Chtimes(file, time.Time{}, time.Unix(1, 0)) },
		"gone": func(file string) error { return RemoveTree(filepath.Dir(file)) },
	} {
		first := hold(t, c, how)
		if again := hold(t, c, how); again.Filled || again.Hash != "its hash" || !first.Untouched() {
			t.Errorf("%s: a sound entry is %+v", how, again)
		}
		if err := touch(filepath.Join(first.Path, "file")); err != nil {
			t.Fatal(err)
		}
		if mended := hold(t, c, how); !mended.Mended || !mended.Untouched() || first.Untouched() {
			t.Errorf("%s: a touched entry is %+v", how, mended)
		}
	}
}

func TestAWaitEndsWithItsContext(t *testing.T) {
	c := newCache(t)
	_, err := c.Hold(t.Context(), "a", func(string, string) (string, error) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		_, err := c.Hold(ctx, "a", fourBytes)
		return "", err
	})
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
