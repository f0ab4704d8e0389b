package tfeapi

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/must"
)

// attributes reads some attributes of one resource.
func (w *world) attributes(path string, names ...string) []any {
	w.t.Helper()
	all, values := w.do("GET "+path, "").one().Attributes, make([]any, len(names))
	for i, name := range names {
		values[i] = all[name]
	}
	return values
}

func (w *world) refused(status int, request, body, phrase string) {
	w.t.Helper()
	if answer := w.expect(status, w.admin, request, body); !strings.Contains(answer.Body.String(), phrase) {
		w.t.Errorf("%s answered %s, want %q in it", request, answer.Body, phrase)
	}
}

func TestExecutionModePassesDownToWhatInheritsIt(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.create("heir", "organizations/$org/workspaces", attrs(`"name": "heir", "operations": true`, "project", "$project"))
		w.create("own", "organizations/$org/workspaces", attrs(`"name": "own", "execution-mode": "remote"`, "project", "$project"))
		w.create("fleet", "organizations/$org/agent-pools", attrs(`"name": "fleet", "organization-scoped": false`))
		modes := func() []any {
			return slices.Concat(w.attributes("workspaces/$heir", "execution-mode"), w.attributes("workspaces/$own", "execution-mode"))
		}

		onFleet := attrs(`"default-execution-mode": "agent"`, "default-agent-pool", "$fleet")
		w.refused(422, "PATCH organizations/$org", onFleet, "unless the pool allows it")
		w.equal("the modes after a refusal", modes(), []any{"remote", "remote"})
		w.do("PATCH agent-pools/$fleet", attrs(`"organization-scoped": true`))
		w.do("PATCH organizations/$org", onFleet)
		w.equal("the organization's mode", modes(), []any{"agent", "remote"})

		w.do("PATCH projects/$project", attrs(`"default-execution-mode": "local"`))
		w.equal("the project's mode", modes(), []any{"local", "remote"})
		w.do("PATCH projects/$project", attrs(`"setting-overwrites": {"default-execution-mode": false}`))
		w.do("PATCH workspaces/$own", attrs(`"setting-overwrites": {"execution-mode": false, "agent-pool": false}`))
		w.equal("the modes once all inherit", modes(), []any{"agent", "agent"})

		w.do("PATCH workspaces/$ws", attrs(`"setting-overwrites": {"execution-mode": false}`))
		w.refused(422, "PATCH organizations/$org", attrs(`"default-execution-mode": "local"`), w.ids["run"])
		w.do("DELETE organizations/$org", "")
	})
}

func TestDefaultPoolMustBeTheOrganizationsAndCannotBeDeleted(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.create("other", "organizations", attrs(`"name": "$unique-other"`))
		w.create("theirs", "organizations/$other/agent-pools", attrs(`"name": "theirs"`))
		onTheirs := attrs(`"default-execution-mode": "agent"`, "default-agent-pool", "$theirs")
		w.refused(422, "PATCH organizations/$org", onTheirs, "not in this organization")
		w.refused(422, "PATCH projects/$project", onTheirs, "not in this organization")
		w.do("PATCH organizations/$other", onTheirs)
		w.refused(422, "DELETE agent-pools/$theirs", "", "is the default of organization")
	})
}

func TestProjectTagsCountForItsWorkspaces(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.do("PATCH projects/$project/relationships/tag-bindings", `{"data": [{"attributes": {"key": "env", "value": "test"}}, {"attributes": {"key": "team"}}]}`)
		w.create("heir", "organizations/$org/workspaces", attrs(`"name": "heir"`, "project", "$project"))
		w.do("PATCH workspaces/$ws/tag-bindings", `{"data": [{"attributes": {"key": "env", "value": "live"}}]}`)
		w.equal("the effective values", w.do("GET workspaces/$ws/effective-tag-bindings", "").each("value"), []any{"live", ""})
		for query, want := range map[string][]any{
			"filter[tagged][0][key]=env&filter[tagged][0][value]=test": {"heir"},
			"filter[tagged][0][key]=env&filter[tagged][0][value]=live": {"app"},
			"search[tags]=team":         {"app", "heir"},
			"search[exclude-tags]=team": {"hidden"},
		} {
			w.equal(query, w.do("GET organizations/$org/workspaces?sort=name&"+query, "").each("name"), want)
		}
	})
}

func TestAutoDestroySettingsReplaceOneAnother(t *testing.T) {
	eachWorld(t, func(w *world) {
		const fixed = "2090-01-02T03:04:05.000Z"
		w.do("PATCH projects/$project", attrs(`"auto-destroy-activity-duration": "14d"`))
		for _, step := range []struct {
			change string
			want   []any
		}{
			{`"auto-destroy-at": null, "auto-destroy-activity-duration": null`, []any{"in 336h", "14d", true}},
			{`"auto-destroy-activity-duration": "2h"`, []any{"in 2h", "2h", false}},
			{`"auto-destroy-at": null`, []any{"in 2h", "2h", false}},
			{`"auto-destroy-at": "` + fixed + `"`, []any{fixed, nil, false}},
			{`"auto-destroy-activity-duration": null`, []any{fixed, nil, false}},
			{`"auto-destroy-at": null`, []any{nil, nil, false}},
			{`"inherits-project-auto-destroy": true`, []any{"in 336h", "14d", true}},
			{`"inherits-project-auto-destroy": false`, []any{nil, nil, false}},
		} {
			w.do("PATCH workspaces/$ws", attrs(step.change))
			got := w.attributes("workspaces/$ws", "auto-destroy-at", "auto-destroy-activity-duration", "inherits-project-auto-destroy")
			if got[1] != nil {
				got[0] = "in " + strings.TrimSuffix(time.Until(must.Get(time.Parse(time.RFC3339, got[0].(string)))).Round(time.Hour).String(), "0m0s")
			}
			w.equal(step.change, got, step.want)
		}
		w.do("PATCH workspaces/$ws", attrs(`"inherits-project-auto-destroy": true`))
		w.do("PATCH projects/$project", attrs(`"auto-destroy-activity-duration": null`))
		w.equal("the time once the project has none", w.attributes("workspaces/$ws", "auto-destroy-at"), []any{nil})

		w.refused(422, "PATCH workspaces/$ws", attrs(`"auto-destroy-activity-duration": "20m"`), "days or hours")
		w.refused(422, "PATCH workspaces/$ws", attrs(`"auto-destroy-activity-duration": "1d", "auto-destroy-at": "`+fixed+`"`), "choose one")
		w.refused(422, "PATCH workspaces/$ws", attrs(`"auto-destroy-at": "0001-01-01T00:00:00Z"`), "auto-destroy-at")
	})
}

func TestRightToRenameAProjectIsNoRightToDestroyItsWorkspaces(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.do("POST team-projects", attrs(`"access": "custom", "project-access": {"settings": "update"}`, "team", w.create("renamers", "organizations/$org/teams", attrs(`"name": "renamers"`)).ID, "project", "$project"))
		token := w.do("POST teams/$renamers/authentication-token", "").one().Attributes["token"].(string)
		w.expect(200, token, "PATCH projects/$project", attrs(`"name": "renamed"`))
		w.expect(403, token, "PATCH projects/$project", attrs(`"auto-destroy-activity-duration": "1h"`))
		w.expect(403, token, "PATCH projects/$project", attrs(`"default-execution-mode": "agent"`, "default-agent-pool", "$pool"))
	})
}

func TestRightToMoveMovesAndChangesNothingElse(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.create("movers", "organizations/$org/teams", attrs(`"name": "movers"`))
		w.create("heir", "organizations/$org/workspaces", attrs(`"name": "heir", "tag-names": ["web"]`, "project", "$project"))
		for name, settings := range map[string]string{"plain": "", "closed": "", "fleeting": `, "auto-destroy-activity-duration": "1h"`, "local": `, "default-execution-mode": "local"`} {
			w.create(name, "organizations/$org/projects", attrs(`"name": "`+name+`"`+settings))
		}
		for _, project := range []string{"$project", "$plain", "$fleeting", "$local"} {
			w.do("POST team-projects", attrs(`"access": "custom", "workspace-access": {"move": true}`, "team", "$movers", "project", project))
		}
		token := w.do("POST teams/$movers/authentication-token", "").one().Attributes["token"].(string)
		for _, body := range []string{
			attrs("", "project", "$closed"), attrs("", "project", "$fleeting"), attrs("", "project", "$local"),
			attrs(`"auto-apply": true`, "project", "$plain"), attrs(`"tag-names": []`, "project", "$plain"), attrs(`"auto-apply": true`, "project", "$project"),
		} {
			w.expect(403, token, "PATCH workspaces/$heir", body)
		}
		// The tfe provider sends every setting, changed or not.
		w.expect(200, token, "PATCH workspaces/$heir", attrs(`"name": "heir", "auto-apply": false, "trigger-prefixes": []`, "project", "$plain"))
		w.equal("what was moved", w.do("GET organizations/$org/workspaces?filter[project][id]=$plain", "").each("name"), []any{"heir"})
	})
}

// includedTypes returns the types of an answer's included resources, each once.
func (r reply) includedTypes() []string {
	var document struct{ Included []struct{ Type string } }
	must.Do(json.Unmarshal(r.Body.Bytes(), &document))
	var types []string
	for _, resource := range document.Included {
		types = append(types, resource.Type)
	}
	slices.Sort(types)
	return slices.Compact(types)
}

func TestIncludesHoldOnlyWhatTheCallerMaySee(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.do("POST runs", attrs("", "workspace", "$ws"))
		const all = "organizations/$org/workspaces?include=current_run.plan,current-state-version,current_configuration_version,project,organization,unheard_of"
		for r, want := range map[role][]string{
			wsRead:          {"configuration-versions", "organizations", "plans", "projects", "runs", "state-versions"},
			wsCustom:        {"configuration-versions", "organizations", "plans", "projects", "runs"},
			readsWorkspaces: {"configuration-versions", "organizations", "plans", "runs", "state-versions"},
		} {
			w.equal(string(r), w.expect(200, w.token(r), "GET "+all, "").includedTypes(), want)
		}
		w.equal("a pool's workspaces", w.expect(200, w.token(wsRead), "GET agent-pools/$pool?include=workspaces", "").includedTypes(), []string{"workspaces"})
		w.equal("those of a pool, to an outsider", w.expect(200, w.token(member), "GET agent-pools/$pool?include=workspaces", "").includedTypes(), []string(nil))
		w.equal("a set's", w.do("GET varsets/$set?include=vars", "").includedTypes(), []string{"vars"})
	})
}

func TestRunsAreFoundByUserAndYear(t *testing.T) {
	eachWorld(t, func(w *world) {
		for query, want := range map[string]int{
			"search[user]=ADM": 1, "search[user]=nobody": 0, "search[commit]=abc": 0,
			"filter[timeframe]=year": 1, "filter[timeframe]=1999": 0, "filter[timeframe]=" + w.attributes("runs/$run", "created-at")[0].(string)[:4]: 1,
		} {
			w.equal(query, len(w.do("GET organizations/$org/runs?"+query, "").each("status")), want)
		}
		w.refused(400, "GET organizations/$org/runs?filter[timeframe]=soon", "", "must be a year")
	})
}

func TestOnlyAnUnusedConfigurationIsArchived(t *testing.T) {
	eachWorld(t, func(w *world) {
		const archive = "POST configuration-versions/$cv/actions/archive"
		w.refused(409, archive, "", "it is current")
		w.upload(w.admin, `"auto-queue-runs": false`)
		w.refused(409, archive, "", w.ids["run"])
		w.do("POST runs/$run/actions/discard", "")
		w.do(archive, "")
		w.refused(404, "GET configuration-versions/$cv/download", "", "archived")
		w.refused(422, "POST runs", attrs("", "workspace", "$ws", "configuration-version", "$cv"), "archived")
	})
}

func TestAuditTokenLivesBesideTheOrganizationsOwn(t *testing.T) {
	eachWorld(t, func(w *world) {
		reader := w.token(auditToken)
		var trail struct{ Data []trailEvent }
		must.Do(json.Unmarshal(w.expect(200, reader, "GET organization/audit-trail?page[size]=1", "").Body.Bytes(), &trail))
		w.equal("the newest entry", []string{trail.Data[0].Resource.Type, trail.Data[0].Resource.Action}, []string{"token", "create"})
		w.do("DELETE organizations/$org/authentication-token?token=audit-trails", "")
		w.expect(401, reader, "GET organization/audit-trail", "")
		w.expect(200, w.token(orgToken), "GET organizations/$org", "")
		w.refused(422, "POST teams/$team/authentication-token?token=audit-trails", "", "for an organization")
	})
}
