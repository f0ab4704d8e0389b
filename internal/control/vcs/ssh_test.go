package vcs_test

import (
	"compress/gzip"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/vcs"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/gitrepo/sshtest"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/outbound"
)

func TestAWorkspaceLinkedOverSSHGetsItsFirstFetch(t *testing.T) {
	const source = `output "by" { value = "ssh" }`
	root := t.TempDir()
	dir := filepath.Join(root, infra)
	git(t, root, "init", "--initial-branch=trunk", dir)
	must.Do(os.WriteFile(filepath.Join(dir, "main.tf"), []byte(source), 0o600))
	git(t, dir, "add", ".")
	git(t, dir, "commit", "-m", "First")
	key, user := sshtest.NewKey(t)
	host := sshtest.Start(t, user.PublicKey())

	eachWorld(t, func(w *world) {
		// The world's own server only counts its syncs.
		w.Services = w.newServer(outbound.Guard{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}})
		w.connection = must.Get(w.VCS.Create(w.ctx, w.admin, "org", vcs.Settings{
			Provider: new(vcs.Git), HTTPURL: new("ssh://git@" + host.Address + root), SSHKey: &key, KnownHosts: new(host.KnownHosts()),
		}))
		ws := w.follow("app")
		w.settle()

		w.equal("commit", must.Get(workspace.Followers(w.ctx, w.db, string(ws.RepositoryID)))[0].Seen, git(w.t, dir, "rev-parse", "HEAD"))
		packed := must.Get(w.Configurations.Download(w.ctx, w.admin, must.Get(configuration.Current(w.ctx, w.db, ws.ID)).ID))
		defer packed.Close()
		w.equal("the archive has the file", strings.Contains(string(must.Get(io.ReadAll(must.Get(gzip.NewReader(packed))))), source), true)
	})
}
