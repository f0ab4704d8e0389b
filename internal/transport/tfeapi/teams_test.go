package tfeapi

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
	"github.com/headland-iac/headland/internal/platform/throttle"
)

func eachWorld(t *testing.T, test func(*world)) {
	t.Helper()
	dbtest.Each(t, func(t *testing.T, database *db.DB) { test(newSite(t, database).newWorld()) })
}

func (w *world) expect(status int, token, request, body string) reply {
	w.t.Helper()
	answer := w.as(token, request, body)
	if answer.Code != status {
		w.t.Errorf("%s answered %d, want %d: %s", request, answer.Code, status, answer.Body)
	}
	return answer
}

func (w *world) equal(what string, got, want any) {
	w.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		w.t.Errorf("%s:\n%s", what, diff)
	}
}

func TestListsShowOnlyWhatTheCallerMaySee(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.do("POST runs", attrs("", "workspace", "$ws"))
		w.token(stranger)
		for r, want := range map[role][][]any{
			member:          {{}, {}, {}, {"bystanders"}},
			wsCustom:        {{"app"}, {"project"}, {"plan_queued"}, {"bystanders", "workspace-custom"}},
			projectRead:     {{"app"}, {"project"}, {"plan_queued"}, {"bystanders", "project-read"}},
			readsWorkspaces: {{"hidden", "app"}, {}, {"plan_queued"}, {"bystanders", "organization-read-workspaces"}},
		} {
			list := func(path, attribute string) []any { return w.expect(200, w.token(r), "GET "+path, "").each(attribute) }
			w.equal(string(r), [][]any{
				list("organizations/$org/workspaces", "name"), list("organizations/$org/projects", "name"),
				list("organizations/$org/runs?filter[status]=plan_queued", "status"), list("organizations/$org/teams", "name"),
			}, want)
			w.equal("the queue", list("organizations/$org/runs/queue", "status"), want[2])
			w.equal("the organizations", list("organizations", "name"), []any{w.ids["org"]})
		}
	})
}

func TestWhoMayOnlyPlanGetsNothingApplied(t *testing.T) {
	eachWorld(t, func(w *world) {
		planner := w.token(wsPlan)
		w.do("PATCH workspaces/$ws", attrs(`"auto-apply": true`))
		w.expect(403, planner, "POST runs", attrs(`"auto-apply": true`, "workspace", "$ws"))

		w.upload(planner, `"auto-queue-runs": true`)
		w.plan()
		w.ids["own"] = w.expect(201, planner, "POST runs", attrs("", "workspace", "$ws")).one().ID
		w.equal("auto-apply", w.do("GET workspaces/$ws/runs", "").each("auto-apply"), []any{false, false, false})
		w.expect(202, planner, "POST runs/$own/actions/discard", "")

		if next := w.do("POST runs", attrs("", "workspace", "$ws")); !strings.Contains(next.Body.String(), w.ids["cv"]) {
			w.t.Errorf("another's run took the planner's configuration: %s", next.Body)
		}
	})
}

func TestSensitiveOutputsAreForThoseWhoReadState(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.do("DELETE team-projects/$tprj", "")
		token := w.do("POST teams/$team/authentication-token", "").one().Attributes["token"].(string)
		for grade, want := range map[string]any{"read-outputs": nil, "read": "marker"} {
			w.do("PATCH team-workspaces/$tws", attrs(fmt.Sprintf(`"access": "custom", "state-versions": %q`, grade)))
			w.equal(grade, w.expect(200, token, "GET state-version-outputs/$output", "").one().Attributes["value"], want)
			w.equal(grade, w.expect(200, token, "GET state-versions/$sv/outputs", "").each("value"), []any{want})
		}
	})
}

func TestAccessEndsWithTheNextRequest(t *testing.T) {
	eachWorld(t, func(w *world) {
		removed := w.token(owner)
		w.expect(200, removed, "GET workspaces/$ws", "")
		w.do("DELETE organization-memberships/$last", "")
		w.expect(404, removed, "GET workspaces/$ws", "")

		suspended := w.do("POST users/$user/authentication-tokens", "").one().Attributes["token"].(string)
		w.do("POST admin/users/$user/actions/suspend", "")
		w.expect(401, suspended, "GET account/details", "")

		replaced := w.token(orgToken)
		expiry := time.Now().Add(time.Second).Format(time.RFC3339Nano)
		expiring := w.do("POST organizations/$org/authentication-token", attrs(fmt.Sprintf(`"expired-at": %q`, expiry))).one().Attributes["token"].(string)
		w.expect(401, replaced, "GET workspaces/$ws", "")
		for deadline := time.Now().Add(time.Minute); w.as(expiring, "GET organizations/$org", "").Code == 200 && time.Now().Before(deadline); {
			continue
		}
		if answer := w.expect(401, expiring, "GET organizations/$org", ""); !strings.Contains(answer.Body.String(), "expired") {
			w.t.Error(answer.Body)
		}
	})
}

func TestNobodyRaisesTheirOwnRights(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.ids["owners"] = w.teamID(w.ids["org"], "owners")
		w.do("PATCH teams/$owners", attrs(`"visibility": "organization"`))
		w.token(owner)
		w.expect(403, w.token(managesTeams), "POST teams/$owners/relationships/users", aUser)
		w.expect(403, w.token(managesTeams), "POST teams/$owners/authentication-token", "")
		w.expect(403, w.token(managesTeams), "DELETE organization-memberships/$last", "")
		w.expect(403, w.token(managesTeams), "PATCH teams/$team", attrs(`"organization-access": {"manage-teams": true}`))
		w.expect(422, w.token(managesTeams), "PATCH teams/$team", attrs(`"name": "Owners"`))
		granter := w.token("organization:manage-organization-access")
		w.expect(403, granter, "PATCH teams/$team", attrs(`"organization-access": {"manage-workspaces": true}`))
		w.expect(200, granter, "PATCH teams/$team", attrs(`"organization-access": {"manage-teams": true}`))

		w.expect(403, w.token(member), "PATCH account/update", attrs(`"is-admin": true`))
		w.expect(403, w.token(member), "PATCH account/update", attrs(`"email": "someone-invited@example.com"`))

		w.create("elsewhere", "organizations/$org/projects", attrs(`"name": "elsewhere"`))
		w.expect(403, w.token(projectAdmin), "PATCH workspaces/$ws", attrs("", "project", "$elsewhere"))

		w.do("POST workspaces/$ws/actions/lock", "")
		w.expect(403, w.token(wsAdmin), "DELETE workspaces/$ws", "")
		w.do("PATCH organizations/$org", attrs(`"allow-force-delete-workspaces": true`))
		w.expect(204, w.token(wsAdmin), "DELETE workspaces/$ws", "")
	})
}

func TestOrganizationAndSiteKeepAnOwner(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.ids["owners"], w.ids["me"] = w.teamID(w.ids["org"], "owners"), w.do("GET account/details", "").one().ID
		w.token(invited)
		w.expect(422, w.admin, "DELETE teams/$owners", "")
		w.expect(422, w.admin, "DELETE teams/$owners/relationships/users", `{"data": [{"id": "admin"}]}`)
		w.expect(422, w.admin, "POST admin/users/$me/actions/revoke_admin", "")
		w.token(owner)
		w.expect(204, w.admin, "DELETE teams/$owners/relationships/users", `{"data": [{"id": "admin"}]}`)
	})
}

func TestIdentifierFromAnotherOrganizationIsRefused(t *testing.T) {
	eachWorld(t, func(w *world) {
		other := w.newWorld().ids
		for request, body := range map[string]string{
			"POST team-workspaces": attrs(`"access": "read"`, "team", other["team"], "workspace", "$ws"),
			"POST team-projects":   attrs(`"access": "read"`, "team", "$team", "project", other["project"]),
			"POST teams/$team/relationships/organization-memberships":  fmt.Sprintf(`{"data": [{"id": %q}]}`, other["membership"]),
			"POST organizations/$org/organization-memberships":         attrs(`"email": "new@example.com"`, "teams", other["team"]),
			"POST organizations/$org/workspaces":                       attrs(`"name": "new"`, "project", other["project"]),
			"PATCH organizations/$org/workspaces/app":                  attrs("", "project", other["project"]),
			"PATCH workspaces/$ws":                                     attrs(fmt.Sprintf(`"agent-pool-id": %q`, other["pool"])),
			"PATCH agent-pools/$pool":                                  attrs("", "allowed-workspaces", other["ws"]),
			"POST workspaces/$ws/relationships/remote-state-consumers": fmt.Sprintf(`{"data": [{"id": %q}]}`, other["ws"]),
			"POST organizations/$org/varsets":                          attrs(`"name": "new"`, "parent", other["project"]),
			"PATCH varsets/$set":                                       attrs("", "workspaces", other["ws"]),
			"POST workspaces/$ws/run-triggers":                         attrs("", "sourceable", other["ws"]),
			"PATCH workspaces/$ws/state-versions":                      attrs("", "rollback-state-version", other["sv"]),
			"PATCH workspaces/$ws/relationships/ssh-key":               attrs(fmt.Sprintf(`"id": %q`, other["sshkey"])),
			"POST runs": attrs("", "workspace", "$ws", "configuration-version", other["cv"]),
		} {
			w.expect(422, w.admin, request, body)
		}
	})
}

func TestTrailHasReadsAndRefusalsWithTheirAddress(t *testing.T) {
	eachWorld(t, func(w *world) {
		reader, outsider := w.token(wsRead), w.token(stranger)
		w.ids["since"] = time.Now().UTC().Format(time.RFC3339Nano)
		w.expect(200, reader, "GET state-versions/$sv/download", "")
		w.expect(403, reader, "POST workspaces/$ws/actions/lock", "")
		w.expect(404, outsider, "GET workspaces/$ws", "")
		w.expect(404, reader, "GET workspaces/ws-none", "")
		w.expect(401, "wrong", "GET workspaces/$ws", "")

		var got []string
		for line := range strings.Lines(w.do("GET organizations/$org/audit-events/export?filter[since]=$since", "").Body.String()) {
			var event map[string]string
			must.Do(json.Unmarshal([]byte(line), &event))
			got = append(got, event["action"]+" from "+event["ip-address"]+": "+event["detail"])
		}
		w.equal("the export", got, []string{
			"state-version.read from 192.0.2.1: app",
			"request.refuse from 192.0.2.1: POST /api/v2/workspaces/" + w.ids["ws"] + "/actions/lock: may not lock or unlock the workspace",
			"request.refuse from 192.0.2.1: GET /api/v2/workspaces/" + w.ids["ws"] + ": may not see the workspace",
		})
		w.equal("the reader's refusals", w.do("GET organizations/$org/audit-events?filter[action]=*.refuse&filter[actor]=team+workspace-read", "").each("resource-id"), []any{w.ids["ws"]})
		w.equal("the site's", w.do("GET admin/audit-events?filter[actor]=anonymous", "").each("action"), []any{"request.refuse"})
	})
}

func TestLimitsAnswerAsClientsExpectAndSpareOthers(t *testing.T) {
	eachWorld(t, func(w *world) {
		busy, quiet := w.token(wsRead), w.token(wsPlan)
		w.api.Requests, w.api.Failures = throttle.New(0.001, 1), throttle.New(0.001, 1)
		for token, first := range map[string]int{busy: http.StatusOK, "wrong": http.StatusUnauthorized} {
			w.expect(first, token, "GET workspaces/$ws", "")
			reset := w.expect(429, token, "GET workspaces/$ws", "").Header().Get("X-RateLimit-Reset")
			if seconds, err := strconv.ParseFloat(reset, 64); seconds <= 0 {
				w.t.Errorf("X-RateLimit-Reset is %q: %v", reset, err)
			}
		}
		w.expect(200, quiet, "GET workspaces/$ws", "")
	})
}
