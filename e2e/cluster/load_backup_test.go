//go:build linux

package cluster_test

import (
	"path/filepath"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/internal/testpg"
)

// A loadBackup is a backup that was taken under load.
type loadBackup struct {
	t       *testing.T
	cluster *lab.ReplicaSet
	file    string
	// applied counts, by workspace, the runs that had ended before it began.
	applied map[string]int
}

func backUp(t *testing.T, c *lab.ReplicaSet, l *load) *loadBackup {
	t.Helper()
	b := &loadBackup{t: t, cluster: c, file: filepath.Join(lab.TempDir(t), "backup"), applied: map[string]int{}}
	lab.Eventually(t, "a run to have ended", func() bool {
		for _, w := range l.workspaces {
			for i, run := range w.runs {
				if run.Read().Status == tfe.RunApplied {
					b.applied[w.Name] = i + 1
				}
			}
		}
		return len(b.applied) > 0
	})
	c.Admin(c.Storage(), "backup", b.file)
	return b
}

// restores brings it back into another database and prefix, and reads it through a server there.
func (b *loadBackup) restores(l *load) {
	t, c := b.t, b.cluster
	t.Helper()
	c.Admin(c.Storage(), "verify")
	storage := []string{"--database-url", testpg.URL(t), "--blob-url", c.Store.URLOf("restored"), "--master-key-file", c.KeyFile}
	c.Admin(storage, "restore", b.file)
	c.Admin(storage, "verify")

	server := lab.StartServer(t, lab.ServerConfig{Args: storage, Env: c.Store.Env})
	org := &lab.Org{Server: server, API: server.TFE(), Name: l.pool.Org.Name}
	for _, w := range l.workspaces {
		w.isWhole(t, org.Workspace(w.Name), b.applied[w.Name])
	}
}
