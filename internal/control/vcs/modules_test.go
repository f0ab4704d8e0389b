package vcs_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headland-iac/headland/internal/archive"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/registry"
	"github.com/headland-iac/headland/internal/control/vcs"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
)

func (w *world) addModule() *registry.Module {
	return must.Get(w.Registry.CreateModule(w.ctx, w.admin, "org", registry.ModuleSettings{Name: "net", Provider: "aws", Repository: infra, TokenID: w.connection.TokenID}))
}

func moduleDir(t *testing.T) string {
	dir := t.TempDir()
	must.Do(os.WriteFile(filepath.Join(dir, "main.tf"), nil, 0o600))
	return dir
}

func TestALongHistoryIsPublishedInPassesAndNoRequestIsRead(t *testing.T) {
	eachWorld(t, func(w *world) {
		dir := moduleDir(t)
		git(t, dir, "init")
		git(t, dir, "add", ".")
		git(t, dir, "commit", "-m", "Release")
		push := []string{"push", strings.Replace(w.host.URL, "://", "://git:"+w.token+"@", 1) + "/" + infra + ".git"}
		for i := range 21 {
			push = append(push, fmt.Sprintf("HEAD:refs/tags/v1.%d.0", i))
		}
		git(t, dir, push...)

		m := w.addModule()
		w.settle()
		m = must.Get(w.Registry.ModuleByID(w.ctx, w.admin, m.ID))
		w.equal("versions, and whether that is all", fmt.Sprint(len(m.Published()), m.Synced), "21 true")

		w.exec(`UPDATE repositories SET poll_due_at = 0`)
		w.settle()
		w.equal("syncs of workspaces, which list the requests", w.syncs.Load(), 0)
	})
}

func TestAModulesTroubleIsNotItsWorkspacesNorEveryMembers(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.VCS.OnModuleSync(func(context.Context, *vcs.Link) error { return errors.New("a tag is too slow") })
		m, ws := w.addModule(), w.follow("app")
		w.workUntil(`queued_jobs WHERE leased OR last_error = ''`)
		w.exec(`UPDATE queued_jobs SET due_at = due_at + 3600000000`)
		before := w.syncs.Load()
		w.exec(`UPDATE repositories SET poll_due_at = 0`)
		must.Do(w.VCS.Upkeep(w.ctx))
		w.workUntil(`queued_jobs WHERE kind = 'repository-sync'`)
		w.equal("syncs of workspaces while the module waits", w.syncs.Load(), before+1)
		w.equal("the workspace's trouble", must.Get(workspace.Load(w.ctx, w.db, ws.ID)).RepositoryTrouble, "")

		told := func(caller *access.Caller) (views []string) {
			listed := must.Get(w.Registry.Modules(w.ctx, caller, "org", registry.ModuleFilter{}, db.Page{Number: 1, Size: 1})).Pointers()
			for _, m := range append(listed, must.Get(w.Registry.Module(w.ctx, caller, m.Address())), must.Get(w.Registry.ModuleByID(w.ctx, caller, m.ID))) {
				views = append(views, fmt.Sprint(m.Repository != "", m.RepositoryURL != "", m.TokenID != "", m.Trouble != ""))
			}
			return views
		}
		const all, none = "true true true true", "false false false false"
		w.equal("what an owner is told", told(w.admin), []string{all, all, all})
		w.equal("what a run is told", told(&access.Caller{Run: &access.RunGrant{OrganizationID: m.OrganizationID}}), []string{none, none, none})
	})
}

func TestAConnectionThatAModuleUsesCannotBeNarrowed(t *testing.T) {
	eachWorld(t, func(w *world) {
		m := w.addModule()
		narrow := func() error {
			_, err := w.VCS.Update(w.ctx, w.admin, w.connection.ID, vcs.Settings{OrganizationScoped: new(false)})
			return err
		}
		w.refused(narrow(), "module net/aws")
		must.Do(w.Registry.DeleteModule(w.ctx, w.admin, m.Address()))
		must.Do(narrow())
	})
}

// leaving is a client that hangs up as soon as all of its upload is read.
type leaving struct{ hangUp func() }

func (l leaving) Read([]byte) (int, error) {
	l.hangUp()
	return 0, io.EOF
}

func TestAnUploadWhoseClientLeavesStrandsNoBlob(t *testing.T) {
	eachWorld(t, func(w *world) {
		m := must.Get(w.Registry.CreateModule(w.ctx, w.admin, "org", registry.ModuleSettings{Name: "net", Provider: "aws"}))
		// Whether the leaving is noticed before the commit is up to chance.
		for i := range 10 {
			v := must.Get(w.Registry.CreateVersion(w.ctx, w.admin, m.Address(), fmt.Sprintf("1.%d.0", i)))
			ctx, hangUp := context.WithCancel(w.ctx)
			_ = archive.Pipe(func(into io.Writer) error { return archive.PackConfiguration(moduleDir(t), into) }, func(packed io.Reader) error {
				return w.Registry.Upload(ctx, v.ID, "", io.MultiReader(packed, leaving{hangUp}))
			})
			hangUp()
		}
		stored := must.Get(filepath.Glob(filepath.Join(w.blobDir, m.OrganizationID, "*")))
		w.equal("blobs", len(stored), w.count(`module_versions WHERE archive_blob <> ''`))
	})
}
