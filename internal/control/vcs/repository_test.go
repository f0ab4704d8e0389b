package vcs_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/vcs"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/forge/forgetest"
	"github.com/headland-iac/headland/internal/gitrepo"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/seal"
)

func TestARepositoryHasOneHookUntilItsLastWorkspaceLeaves(t *testing.T) {
	for way, leave := range map[string]func(*world, *workspace.Workspace) error{
		"disconnect": func(w *world, ws *workspace.Workspace) error {
			return w.update(ws, workspace.Settings{Repository: &workspace.RepositorySettings{}})
		},
		"delete": func(w *world, ws *workspace.Workspace) error { return w.Workspaces.Delete(w.ctx, w.admin, ws.ID) },
		"delete the connection at once": func(w *world, ws *workspace.Workspace) error {
			return errors.Join(w.Workspaces.Delete(w.ctx, w.admin, ws.ID), w.VCS.Delete(w.ctx, w.admin, w.connection.ID))
		},
		"delete the organization": func(w *world, _ *workspace.Workspace) error { return w.Organizations.Delete(w.ctx, w.admin, "org") },
	} {
		t.Run(way, func(t *testing.T) {
			eachWorld(t, func(w *world) {
				all := make([]*workspace.Workspace, 5)
				var linking sync.WaitGroup
				for i := range all {
					linking.Go(func() { all[i] = w.follow(fmt.Sprint("app-", i)) })
				}
				linking.Wait()
				for _, ws := range all[1:] {
					w.equal("repository", ws.RepositoryID, all[0].RepositoryID)
					must.Do(w.Workspaces.Delete(w.ctx, w.admin, ws.ID))
				}
				w.settle()
				w.equal("hooks", w.hooks(), 1)
				w.equal("syncs", w.syncs.Load(), 1)

				must.Do(leave(w, all[0]))
				w.settle()
				w.equal("hooks", w.hooks(), 0)
				w.equal("rows left", w.count(`repositories`)+w.count(`vcs_connections WHERE organization_id IS NULL`), 0)
			})
		})
	}
}

func TestOnlyASignedDeliveryOrAPollWakesARepository(t *testing.T) {
	eachWorld(t, func(w *world) {
		ws := w.follow("app")
		w.settle()
		r := must.Get(vcs.LoadRepository(w.ctx, w.db, string(ws.RepositoryID)))
		deliver := func(repositoryID, secret string, length int64) int {
			const body = "not even JSON"
			signature := hmac.New(sha256.New, []byte(secret))
			signature.Write([]byte(body))
			request, answer := httptest.NewRequest(http.MethodPost, vcs.HookPath+repositoryID, strings.NewReader(body)), httptest.NewRecorder()
			request.Header.Set("X-Hub-Signature-256", "sha256="+hex.EncodeToString(signature.Sum(nil)))
			request.ContentLength = length
			w.mux.ServeHTTP(answer, request)
			return answer.Code
		}
		secret := must.Get(seal.Open[string](w.VCS.Keys, r.ID, r.SealedSecret))
		w.equal("another secret", deliver(r.ID, "other", -1), http.StatusUnauthorized)
		w.equal("another repository", deliver("repo-none", secret, -1), http.StatusNotFound)
		w.equal("too large", deliver(r.ID, secret, 26<<20), http.StatusRequestEntityTooLarge)
		w.settle()
		w.equal("syncs", w.syncs.Load(), 1)

		for range 3 {
			w.equal("signed", deliver(r.ID, secret, -1), http.StatusAccepted)
		}
		w.settle()
		w.equal("syncs after three deliveries", w.syncs.Load(), 2)

		w.exec(`UPDATE repositories SET poll_due_at = 0`)
		var servers sync.WaitGroup
		for range 4 {
			servers.Go(func() { must.Do(w.VCS.Upkeep(w.ctx)) })
		}
		servers.Wait()
		w.equal("polls queued", w.count(`queued_jobs`), 1)
	})
}

func TestAWakeHastensARetryUnlessTheForgeThrottles(t *testing.T) {
	for failure, hastened := range map[error]bool{errors.New("the forge is down"): true, &forge.Throttled{Wait: time.Hour}: false} {
		t.Run(fmt.Sprint(hastened), func(t *testing.T) {
			eachWorld(t, func(w *world) {
				w.VCS.OnSync(func(context.Context, *vcs.Link) error { return failure })
				ws := w.follow("app")
				w.workUntil(`queued_jobs WHERE leased OR last_error = ''`)
				w.equal("trouble", must.Get(workspace.Load(w.ctx, w.db, ws.ID)).RepositoryTrouble, failure.Error())

				w.exec(`UPDATE queued_jobs SET due_at = due_at + 3600000000`)
				w.VCS.OnSync(func(context.Context, *vcs.Link) error { return nil })
				must.Do(w.db.Write(w.ctx, func(tx *db.Tx) error { return w.VCS.Wake(w.ctx, tx, string(ws.RepositoryID)) }))
				if w.equal("hastened", w.count(fmt.Sprint(`queued_jobs WHERE due_at > `, w.db.Now())) == 0, hastened); hastened {
					w.settle()
					w.equal("trouble", must.Get(workspace.Load(w.ctx, w.db, ws.ID)).RepositoryTrouble, "")
				}
			})
		})
	}
}

func TestAHookThatCannotBeMadeIsShownAndMadeLater(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.grant(w.token, forgetest.Write)
		ws := w.follow("app")
		w.settle()
		state := func() string {
			return fmt.Sprint(w.hooks(), must.Get(vcs.LoadRepository(w.ctx, w.db, string(ws.RepositoryID))).HookTrouble != "", w.syncs.Load())
		}
		w.equal("hooks, trouble and syncs", state(), "0 true 1")
		w.equal("the connection's trouble", w.reread().Trouble(), "")

		w.grant(w.token, forgetest.Admin)
		w.exec(`UPDATE repositories SET hook_due_at = 0`)
		w.settle()
		w.equal("hooks, trouble and syncs", state(), "1 false 1")
	})
}

func TestACommitIsStoredOnceAndLastsWhileAVersionNamesIt(t *testing.T) {
	eachWorld(t, func(w *world) {
		plain := must.Get(w.VCS.Create(w.ctx, w.admin, "org", vcs.Settings{Provider: new(vcs.Git), HTTPURL: &w.host.URL, Token: w.token}))
		through := &workspace.RepositorySettings{TokenID: &plain.TokenID, Identifier: new(infra + ".git")}
		var both [2]*workspace.Workspace
		for i := range both {
			both[i] = must.Get(w.Workspaces.Create(w.ctx, w.admin, "org", workspace.Settings{Name: new(fmt.Sprint("app-", i)), Repository: through}))
		}
		_, err := w.VCS.Update(w.ctx, w.admin, plain.ID, vcs.Settings{Token: "wrong"})
		w.refused(err, "refused the connection's credentials")

		link := must.Get(w.VCS.Link(w.ctx, string(both[0].RepositoryID)))
		commit := must.Get(link.Git.Refs(w.ctx)).Branches[link.DefaultBranch]
		must.Do(link.Git.Fetch(w.ctx, gitrepo.Want{Commit: commit}))
		stored := must.Get(w.VCS.Store(w.ctx, link, commit, false))
		if _, err := w.VCS.Store(w.ctx, link, strings.Repeat("0", 40), false); !errors.Is(err, gitrepo.ErrGone) {
			w.t.Errorf("storing an unknown commit gave %v", err)
		}
		version := func(ws *workspace.Workspace) (*configuration.Version, error) {
			return db.Change(w.ctx, w.db, func(tx *db.Tx) (*configuration.Version, error) {
				return configuration.FromCommit(w.ctx, tx, ws, stored, configuration.Ingress{Commit: commit}, configuration.Options{Speculative: true})
			})
		}
		age := func() { w.exec(`UPDATE commit_archives SET wanted_at = 0`) }
		lasts := func() bool {
			must.Do(errors.Join(w.Configurations.TrashCommits(w.ctx), w.blobs.EmptyTrash(w.ctx, w.db)))
			content, err := w.blobs.Open(w.ctx, stored.Archive)
			return err == nil && content.Close() == nil
		}
		age()
		w.equal("the archive", must.Get(w.VCS.Store(w.ctx, link, commit, false)), stored)
		w.equal("it lasts for the version about to be made", lasts(), true)

		first, second := must.Get(version(both[0])), must.Get(version(both[1]))
		must.Do(w.Configurations.Archive(w.ctx, w.admin, first.ID))
		must.Do(w.Workspaces.Delete(w.ctx, w.admin, both[0].ID))
		must.Do(w.update(both[1], workspace.Settings{Repository: &workspace.RepositorySettings{}}))
		age()
		w.equal("it lasts for the other workspace", lasts(), true)

		must.Do(w.Configurations.Archive(w.ctx, w.admin, second.ID))
		w.equal("it lasts for nobody", lasts(), false)
		_, err = version(both[1])
		w.refused(err, "is no longer stored")
		must.Do(w.VCS.Prune(w.ctx))
		w.equal("clones", len(must.Get(os.ReadDir(w.clones))), 0)
	})
}
