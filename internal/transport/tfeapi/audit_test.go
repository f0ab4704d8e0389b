package tfeapi

import (
	"crypto/md5"
	"fmt"
	"os"
	"strings"
	"testing"
)

// audited checks the newest entry of an action.
func (w *world) audited(action, want string) {
	w.t.Helper()
	entries := w.do("GET admin/audit-events?filter[action]="+action, "")
	want = os.Expand(want, func(name string) string { return w.ids[name] })
	if detail := entries.each("detail")[0].(string); !strings.HasSuffix(detail, want) {
		w.t.Errorf("the detail of %s is %q, want it to end in %q", action, detail, want)
	}
	w.equal("the address of "+action, entries.each("ip-address")[0], "192.0.2.1")
}

func TestAuditEntriesSayWhatChanged(t *testing.T) {
	eachWorld(t, func(w *world) {
		for _, c := range []struct{ request, body, action, want string }{
			{"PATCH workspaces/$ws", attrs(`"name": "app", "auto-apply": true, "plan-timeout": "90m", "trigger-prefixes": []`), "workspace.update", "app: auto-apply false -> true, plan-timeout 0s -> 1h30m0s"},
			{"PATCH projects/$project", attrs(`"auto-destroy-activity-duration": "1d"`), "project.update", `project: auto-destroy-activity-duration "" -> "1d"`},
			{"PATCH workspaces/$source", attrs(`"auto-destroy-at": "2090-01-02T03:04:05Z"`), "workspace.update", `auto-destroy-at null -> "2090-01-02T03:04:05.000Z"`},
			{"PATCH workspaces/$ws/tag-bindings", `{"data": [{"attributes": {"key": "env", "value": "live"}}]}`, "workspace.tags.*", `app: tags [] -> ["env=live"]`},
			{"PATCH organizations/$org", attrs(`"session-timeout": 30`), "organization.update", ": session-timeout 0 -> 30"},
			{"PATCH teams/$team", attrs(`"sso-team-id": "ops", "organization-access": {"manage-teams": true}`), "team.update", `bystanders: sso-team-id "" -> "ops", manage-teams false -> true`},
			{"POST varsets/$set/relationships/workspaces", `{"data": [{"id": "$ws"}]}`, "variable-set.workspaces.add", `set: workspaces [] -> ["$ws"]`},
			{"PATCH varsets/$set", attrs(`"priority": true`), "variable-set.update", "set: priority false -> true"},
			{"PATCH agent-pools/$pool", `{"data": {"relationships": {"allowed-projects": {"data": [{"id": "$project"}]}}}}`, "agent-pool.update", `pool: allowed-projects [] -> ["$project"]`},
			{"PATCH admin/users/$user", attrs(`"email": "new@example.com"`), "user.update", `: email "$unique@example.com" -> "new@example.com"`},
			{"POST users/$user/authentication-tokens", attrs(`"description": "laptop"`), "token.create", "of $user: laptop"},
			{"DELETE authentication-tokens/$teamtoken", "", "token.revoke", "of $team"},
		} {
			w.do(c.request, c.body)
			w.audited(c.action, c.want)
		}
	})
}

func TestAuditEntriesOfUploadsSayFromWhere(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.do("POST workspaces/$ws/actions/lock", "")
		const file = `{"version": 4, "serial": 2}`
		pending := w.do("POST workspaces/$ws/state-versions", attrs(fmt.Sprintf(`"serial": 2, "md5": "%x"`, md5.Sum([]byte(file))))).one()
		w.expect(200, "", "PUT "+pending.Attributes["hosted-state-upload-url"].(string), file)
		w.audited("state-version.create", "serial 2, finalized")
		w.do("PATCH workspaces/$ws/state-versions", attrs("", "rollback-state-version", "$sv"))
		w.audited("state-version.create", "a rollback to $sv")
		w.upload(w.admin, "")
		w.audited("run.create", "app")
	})
}
