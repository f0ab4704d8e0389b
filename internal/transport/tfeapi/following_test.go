package tfeapi

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
)

// plainGit is a connection that calls nothing until a workspace uses it.
const plainGit = `"service-provider": "git", "http-url": "http://127.0.0.1"`

// fromCommit makes a speculative version of an empty commit.
func (w *world) fromCommit(commit string) string {
	ctx := w.t.Context()
	stored := must.Get(w.api.Configurations.StoreCommit(ctx, configuration.Commit{ID: commit}, func(into io.Writer) error {
		packed := gzip.NewWriter(into)
		return errors.Join(tar.NewWriter(packed).Close(), packed.Close())
	}))
	return must.Get(db.Change(ctx, w.api.VCS.DB, func(tx *db.Tx) (*configuration.Version, error) {
		ingress := configuration.Ingress{Commit: commit, Branch: "topic", RequestNumber: 7}
		return configuration.FromCommit(ctx, tx, must.Get(workspace.Acquire(ctx, tx, w.ids["ws"])), stored, ingress, configuration.Options{Speculative: true})
	})).ID
}

func TestAVersionFromACommitHasIngressAttributesAndItsRunsAreFound(t *testing.T) {
	eachWorld(t, func(w *world) {
		ingress := w.do("GET configuration-versions/$commitcv/ingress-attributes", "").one()
		w.equal("the commit", fmt.Sprint(ingress.Attributes["commit-sha"], " ", ingress.Attributes["pull-request-number"]), "c0ffee 7")
		w.equal("an upload's", w.as(w.admin, "GET configuration-versions/$cv/ingress-attributes", "").Code, http.StatusNotFound)

		w.create("planned", "runs", attrs(`"plan-only": true`, "workspace", "$ws", "configuration-version", "$commitcv"))
		found := w.do("GET workspaces/$ws/runs?search[commit]=C0FF&include=configuration_version.ingress_attributes", "")
		w.equal("runs of the commit", len(found.each("status")), 1)
		w.equal("it is included", strings.Contains(found.Body.String(), `"commit-sha":"c0ffee"`), true)
	})
}

func TestWhatARepositoryCannotHaveIsRefusedByName(t *testing.T) {
	eachWorld(t, func(w *world) {
		for attribute, want := range map[string]string{
			`"vcs-repo": {"identifier": "a/b", "github-app-installation-id": "ghain-1"}`: "github-app-installation-id is not supported",
			`"vcs-repo": {"identifier": "a/b"}`:                                          "needs an oauth-token-id",
			`"vcs-repo": {"branch": 1}`:                                                  "branch has a JSON number",
		} {
			if answer := w.as(w.admin, "PATCH workspaces/$ws", attrs(attribute)); answer.Code != http.StatusUnprocessableEntity || !strings.Contains(answer.Body.String(), want) {
				w.t.Errorf("%s answered %d: %s", attribute, answer.Code, answer.Body)
			}
		}
		w.equal("vcs-repo", w.do("PATCH workspaces/$ws", attrs(`"vcs-repo": null`)).one().Attributes["vcs-repo"], nil)
	})
}
