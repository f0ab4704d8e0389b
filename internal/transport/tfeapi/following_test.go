package tfeapi

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"

	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
)

// plainGit is a connection that calls nothing until a workspace uses it.
const plainGit = `"service-provider": "git", "http-url": "http://127.0.0.1"`

// fromCommit makes a speculative version of an empty commit.
func (w *world) fromCommit(commit string) string {
	ctx := w.t.Context()
	stored := must(w.api.Configurations.StoreCommit(ctx, configuration.Commit{ID: commit}, func(into io.Writer) error {
		packed := gzip.NewWriter(into)
		return errors.Join(tar.NewWriter(packed).Close(), packed.Close())
	}))
	return must(db.Change(ctx, w.api.VCS.DB, func(tx *db.Tx) (*configuration.Version, error) {
		ingress := configuration.Ingress{Commit: commit, Branch: "topic", RequestNumber: 7}
		return configuration.FromCommit(ctx, tx, must(workspace.Acquire(ctx, tx, w.ids["ws"])), stored, ingress, configuration.Options{Speculative: true})
	})).ID
}
