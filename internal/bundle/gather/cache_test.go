package gather

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestTheCacheSweepsOnlyItsOwnOldFiles(t *testing.T) {
	const day = 24 * time.Hour
	dir := t.TempDir()
	files := map[string]struct {
		age  time.Duration
		kept bool
	}{
		"headland-archive-" + strings.Repeat("a", 64): {89 * day, true},
		"headland-archive-" + strings.Repeat("b", 64): {91 * day, false},
		"headland-1.tmp":     {time.Hour, true},
		"headland-2.tmp":     {2 * day, false},
		"headland-notes.tmp": {400 * day, true},
		"headland.bundle":    {400 * day, true},
	}
	for name, file := range files {
		path := filepath.Join(dir, name)
		if os.WriteFile(path, nil, 0o600) != nil || os.Chtimes(path, time.Time{}, time.Now().Add(-file.age)) != nil {
			t.Fatalf("%s could not be made", path)
		}
	}
	if _, err := OpenCache(dir); err != nil {
		t.Fatal(err)
	}
	for name, file := range files {
		if _, err := os.Stat(filepath.Join(dir, name)); (err == nil) != file.kept {
			t.Errorf("%s: kept is %t", name, err == nil)
		}
	}
}
