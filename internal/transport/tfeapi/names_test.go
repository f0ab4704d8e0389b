package tfeapi

import (
	"strings"
	"testing"

	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
)

func TestUsernameCannotPassForAnIdentifierOrTheServer(t *testing.T) {
	eachWorld(t, func(w *world) {
		for _, name := range []string{"$membership", "$user", "$team", strings.ToUpper(w.ids["membership"]), "Headland", "anonymous", "SYSTEM"} {
			w.expect(422, w.token(member), "PATCH account/update", attrs(`"username": "`+name+`"`))
			w.expect(422, w.admin, "POST admin/users", attrs(`"username": "`+name+`"`))
		}
		for _, email := range []string{"user@a.example", "user@b.example", "$membership@a.example", "headland@a.example"} {
			w.do("POST organizations/$org/organization-memberships", attrs(`"email": "`+email+`"`))
		}
		for _, name := range w.do("GET admin/users", "").each("username") {
			if identity.IsIdentifier(name.(string)) || name == "headland" {
				w.t.Errorf("an invitation made the user %s", name)
			}
		}
	})
}

func TestIdentifierBeatsAnOlderUsernameOfItsShape(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newSite(t, database).newWorld()
		w.token(member)
		must.Do(database.Write(t.Context(), func(tx *db.Tx) error {
			return tx.Exec(t.Context(), `UPDATE users SET username = $1 WHERE id = $2`, w.ids["last"], w.ids["user"])
		}))
		const add, body = "POST teams/$team/relationships/organization-memberships", `{"data": [{"id": "$last"}]}`
		w.do(add, body)
		w.equal("the team", must.Get(db.Select[string](t.Context(), database, `SELECT membership_id FROM team_members WHERE team_id = $1`, w.ids["team"])), []string{w.ids["last"]})
		w.do("DELETE organization-memberships/$last", "")
		w.refused(422, add, body, "is not a member")
		w.do("POST admin/users/$user/actions/suspend", "")
	})
}

func TestCycleOfTriggersNamesOnlyWhatTheCallerMaySee(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.create("first", "organizations/$org/workspaces", attrs(`"name": "first"`, "project", "$project"))
		w.do("POST workspaces/$source/run-triggers", attrs("", "sourceable", "$first"))
		refusal := w.expect(422, w.token(projectAdmin), "POST workspaces/$first/run-triggers", attrs("", "sourceable", "$ws")).Body.String()
		if !strings.Contains(strings.ReplaceAll(refusal, `\u003e`, ">"), "app -> first -> (hidden) -> app") {
			w.t.Errorf("the refusal is %s", refusal)
		}
	})
}
