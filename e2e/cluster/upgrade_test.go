//go:build linux

package cluster_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/testpg"
)

var writeFixture = flag.Bool("write-fixture", false, "add this version's data directory to testdata")

// A fixture is a data directory as a release left it, with a backup that the release took.
func TestEveryEarlierDataDirectoryAndBackupOpensWhole(t *testing.T) {
	t.Parallel()
	if *writeFixture {
		s := lab.StartServer(t, lab.ServerConfig{})
		furnish(t, s)
		onHost(t, s, "backup", filepath.Join(s.DataDir, "backup.tar")).Exits(0)
		s.Stop()
		lab.Check(t, os.MkdirAll("testdata", 0o755))
		tar(t, "-czf", fmt.Sprintf("testdata/schema-%d.tar.gz", db.Latest()), "-C", s.DataDir, "headland.db", "blobs", "master.key", "backup.tar")
	}
	fixtures, _ := filepath.Glob("testdata/schema-*.tar.gz")
	if len(fixtures) == 0 {
		t.Fatal("testdata has no fixture")
	}
	lab.Each(t, fixtures, func(t *testing.T, fixture string) {
		s := lab.StartServer(t, lab.ServerConfig{})
		s.Stop()
		tar(t, "-xzf", fixture, "-C", s.DataDir)
		onHost(t, s, "verify").Exits(0)
		s.Start()
		isFurnished(t, s)

		storage := []string{"--database-url", testpg.URL(t), "--blob-url", "file://" + lab.TempDir(t), "--master-key-file", filepath.Join(s.DataDir, "master.key")}
		onHost(t, s, append([]string{"restore", filepath.Join(s.DataDir, "backup.tar")}, storage...)...).Exits(0)
		isFurnished(t, lab.StartServer(t, lab.ServerConfig{Args: storage}))
	})
}

func tar(t *testing.T, args ...string) {
	t.Helper()
	if output, err := exec.CommandContext(t.Context(), "tar", args...).CombinedOutput(); err != nil {
		t.Fatalf("tar: %v\n%s", err, output)
	}
}

func TestANewerDatabaseIsRefusedAndLeftAsItIs(t *testing.T) {
	t.Parallel()
	s := lab.StartServer(t, lab.ServerConfig{})
	s.Stop()
	alter(t, s, `INSERT INTO goose_db_version (version_id, is_applied) VALUES ($1, 1)`, db.Latest()+1)
	before := lab.ReadFile(t, s.DataDir, "headland.db")
	refusesToStart(t, s).Has("run the newer Headland")
	onHost(t, s, "backup", filepath.Join(lab.TempDir(t), "backup.tar")).Exits(1).Has("run the newer Headland")
	if lab.ReadFile(t, s.DataDir, "headland.db") != before {
		t.Error("the database was written to")
	}
}
