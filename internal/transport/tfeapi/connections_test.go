package tfeapi

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
)

const aRegistryLogin = `"kind": "registry", "address": "oci://registry.test", "username": "robot", "password": "hunter2-marker"`

func withConnection(w *world) {
	w.create("conn", "organizations/$org/connections", attrs(`"name": "charts", `+aRegistryLogin))
	w.do("POST connections/$conn/attachments", attrs(`"workspace-id": "$ws"`))
}

func TestAConnectionShowsNoSecretAndNoHiddenWorkspace(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newSite(t, database).newWorld()
		withConnection(w)
		w.do("POST connections/$conn/attachments", attrs(`"workspace-id": "$source"`))
		for _, request := range []string{"GET connections/$conn", "GET organizations/$org/connections", "GET workspaces/$ws/connections", "GET organizations/$org/audit-events"} {
			if body := w.do(request, "").Body.String(); strings.Contains(body, "hunter2") || !strings.Contains(body, "oci://registry.test") {
				t.Errorf("%s answered %s", request, body)
			}
		}
		if body := w.as(w.token(wsRead), "GET connections/$conn", "").Body.String(); strings.Contains(body, "hidden") || !strings.Contains(body, `"app"`) {
			t.Errorf("a reader of one workspace sees %s", body)
		}
	})
}

func TestBadConnectionsAreRefusedByTheirCause(t *testing.T) {
	const local = "clusters: [{name: a, cluster: {server: 'https://a.test', certificate-authority: ca.pem}}]\n" +
		"users: [{name: a, user: {token: t}}]\ncontexts: [{name: a, context: {cluster: a, user: a}}]\n"
	const create, attach = "POST organizations/$org/connections", "POST connections/$conn/attachments"
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newSite(t, database).newWorld()
		withConnection(w)
		other := w.newWorld().ids["pool"]
		for _, c := range []struct{ request, attributes, cause string }{
			{create, aRegistryLogin, "name is required"},
			{create, `"name": "CHARTS", ` + aRegistryLogin, "already been taken"},
			{create, `"name": "../x", ` + aRegistryLogin, "letters, digits"},
			{create, `"name": "x", "context": "a", ` + aRegistryLogin, "context is not for a connection of the kind registry"},
			{create, `"name": "x", "agent-pool-id": "` + other + `", ` + aRegistryLogin, "not in this organization"},
			{create, `"name": "x", "kind": "ftp"`, "kind must be"},
			{create, `"name": "x", "kind": "lxd", "text": "hello"`, "not a trust token"},
			{create, `"name": "x", "kind": "kubernetes", "text": ` + string(must.Get(json.Marshal(local))), "ca.pem"},
			{create, `"name": "x", "credential": {"registry": {"url": "oci://a.test"}}`, "user name is missing"},
			{"PATCH connections/$conn", `"kind": "lxd", "address": "lxd.test"`, "cannot change from registry to lxd"},
			{"PATCH connections/$conn", `"address": "oci://elsewhere.test"`, "user name is missing"},
			{attach, `"workspace-id": "$ws", "project-id": "$project"`, "not both"},
			{attach, `"workspace-id": "$project"`, "not in this organization"},
			{attach, `"workspace-id": "$ws", "region": "north"`, "only for OpenStack"},
		} {
			if answer := w.as(w.admin, c.request, attrs(c.attributes)); answer.Code != http.StatusUnprocessableEntity || !strings.Contains(answer.Body.String(), c.cause) {
				t.Errorf("%s with %s answered %d: %s", c.request, c.attributes, answer.Code, answer.Body)
			}
		}
	})
}
