package tfeapi

import (
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
)

// serveRepository returns the URL beneath which "infra" is a repository of one empty commit.
func serveRepository(t *testing.T) string {
	root, git := t.TempDir(), must.Get(exec.LookPath("git"))
	for _, args := range [][]string{
		{"init", "--initial-branch=main", "infra"},
		{"-C", filepath.Join(root, "infra"), "-c", "user.name=Ada", "-c", "user.email=ada@example.com", "commit", "--allow-empty", "--message=Begin"},
	} {
		command := exec.CommandContext(t.Context(), git, args...)
		command.Dir, command.Env = root, []string{"HOME=" + root}
		must.Get(command.Output())
	}
	server := httptest.NewServer(&cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}})
	t.Cleanup(server.Close)
	return server.URL
}

// follow ties workspaces to a new repository.
func (w *world) follow(workspaces ...string) {
	w.create("git", "organizations/$org/oauth-clients", attrs(fmt.Sprintf(`"service-provider": "git", "name": "git", "http-url": %q`, serveRepository(w.t))))
	tokenID := must.Get(db.Get[string](w.t.Context(), w.api.VCS.DB, `SELECT token_id FROM vcs_connections WHERE id = $1`, w.ids["git"]))
	for _, workspace := range workspaces {
		w.do("PATCH workspaces/"+workspace, attrs(fmt.Sprintf(`"vcs-repo": {"identifier": "infra", "oauth-token-id": %q}`, tokenID)))
	}
}

func steps(r resource) []map[string]any {
	var all []map[string]any
	for _, step := range r.Attributes["steps"].([]any) {
		all = append(all, step.(map[string]any))
	}
	return all
}

// halt makes $rollout, an apply whose first run is canceled.
func (w *world) halt() {
	w.ids["part"] = steps(w.create("rollout", "organizations/$org/rollouts", attrs(`"kind": "apply", "repository": "infra"`)))[0]["run-id"].(string)
	w.do("POST runs/$part/actions/cancel", "")
}

func withHaltedRollout(w *world) {
	w.follow("$ws")
	w.halt()
}

func TestARolloutShowsOnlyTheStepsThatTheCallerMaySee(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newSite(t, database).newWorld()
		w.follow("$ws", "$source")
		w.halt()

		whole := w.do("GET rollouts/$rollout", "").one()
		first, second := steps(whole)[0], steps(whole)[1]
		got := []any{whole.Attributes["status"], whole.Attributes["is-resumable"], first["state"], second["reason"], second["source-workspace-ids"], second["run-id"]}
		if diff := cmp.Diff([]any{"halted", true, "discarded", "Not started, because hidden did not apply.", []any{w.ids["source"]}, nil}, got); diff != "" {
			t.Error(diff)
		}

		part := w.as(w.token(wsWrite), "GET rollouts/$rollout", "").one()
		only := steps(part)[0]
		got = []any{part.Attributes["hidden-steps"], part.Attributes["is-resumable"], only["workspace-name"], only["reason"], only["source-workspace-ids"]}
		if diff := cmp.Diff([]any{1.0, false, "app", "Not started, because a workspace that you cannot see did not apply.", []any{}}, got); diff != "" {
			t.Error(diff)
		}
		if answer := w.as(w.token(wsWrite), "POST rollouts/$rollout/actions/resume", ""); answer.Code != http.StatusForbidden {
			t.Errorf("resuming a step that one cannot see answered %d: %s", answer.Code, answer.Body)
		}

		for query, want := range map[string]int{
			"filter[repository]=INFRA&filter[kind]=apply&filter[workspace][id]=$ws": 1, "filter[kind]=plan": 0, "filter[status]=succeeded": 0,
			"filter[commit]=" + whole.Attributes["commit-sha"].(string)[:7]: 1, "filter[commit]=none": 0,
		} {
			if found := w.do("GET organizations/$org/rollouts?"+query, "").each("kind"); len(found) != want {
				t.Errorf("%s finds %d rollouts, want %d", query, len(found), want)
			}
		}

		resumed := w.do("POST rollouts/$rollout/actions/resume", "").one()
		if again := steps(resumed)[0]["run-id"]; resumed.Attributes["status"] != "running" || again == first["run-id"] || resumed.Attributes["revision"] == whole.Attributes["revision"] {
			t.Errorf("after a resume it is %v", resumed.Attributes)
		}
	})
}
