package vcs_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headland-iac/headland/internal/control/policy"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/must"
)

func TestAPolicySetFollowsABranchAndOutlastsBadCommits(t *testing.T) {
	eachWorld(t, func(w *world) {
		dir := t.TempDir()
		must.Do(os.Mkdir(filepath.Join(dir, "prod"), 0o700))
		must.Do(os.WriteFile(filepath.Join(dir, "prod/policies.hcl"), []byte(`policy "p" { query = "data.a.deny" }`), 0o600))
		git(t, dir, "init")
		push := func(rule string) {
			must.Do(os.WriteFile(filepath.Join(dir, "prod/a.rego"), []byte("package a\n"+rule), 0o600))
			git(t, dir, "add", ".")
			git(t, dir, "commit", "-m", "Change")
			git(t, dir, "push", strings.Replace(w.host.URL, "://", "://git:"+w.token+"@", 1)+"/"+infra+".git", "HEAD:refs/heads/rules")
			w.exec(`UPDATE repositories SET poll_due_at = 0`)
			w.settle()
		}
		ws := must.Get(w.Workspaces.Create(w.ctx, w.admin, "org", workspace.Settings{Name: new("app")}))
		set := must.Get(w.Policies.CreateSet(w.ctx, w.admin, "org", policy.SetSettings{
			Name: new("rules"), Global: new(true), Path: new("/prod/"),
			Repository: &policy.RepositorySettings{Identifier: new(infra), TokenID: &w.connection.TokenID, Branch: new("rules")},
		}))
		expect := func(verdict, trouble string) {
			t.Helper()
			r := must.Get(w.Policies.Evaluate(w.ctx, ws, func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader("{}")), nil }))[0]
			if got := fmt.Sprint(r.Error, r.Results); !strings.Contains(got, verdict) {
				t.Fatalf("the set says %q, want %q", got, verdict)
			}
			if got := must.Get(w.Policies.Set(w.ctx, w.admin, set.ID)).Trouble; !strings.Contains(got, trouble) || trouble == "" && got != "" {
				t.Fatalf("its trouble is %q, want %q", got, trouble)
			}
		}

		expect("it has not been read yet", "")
		w.settle()
		expect(`no branch "rules"`, `no branch "rules"`)
		push(`deny := ["first"]`)
		expect("[first]", "")
		push(`deny := [`)
		expect("[first]", "a.rego:2: ")
		push(`deny := ["second"]`)
		expect("[second]", "")
		w.refused(w.VCS.Delete(w.ctx, w.admin, w.connection.ID), "the policy set rules")

		must.Get(w.Policies.UpdateSet(w.ctx, w.admin, set.ID, policy.SetSettings{Path: new("other")}))
		w.settle()
		expect("[second]", `no policies.hcl or policies.json in "other"`)

		must.Get(w.Policies.UpdateSet(w.ctx, w.admin, set.ID, policy.SetSettings{Repository: new(policy.RepositorySettings)}))
		w.settle()
		w.equal("repositories", w.count("repositories"), 0)
	})
}
