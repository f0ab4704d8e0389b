package tfeapi

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/policy"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
)

const denyAll = "package a\n\ndeny contains \"no\" if input.plan\n"

func withPolicies(w *world) {
	w.create("policy", "organizations/$org/policies", attrs(`"name": "one", "query": "data.a.deny", "enforcement-level": "mandatory"`))
	w.create("policyset", "organizations/$org/policy-sets", attrs(`"name": "rules"`))
	w.create("policyversion", "policy-sets/$policyset/versions", "")
}

func withPolicyCode(w *world) {
	withPolicies(w)
	w.do("PUT policies/$policy/upload", denyAll)
}

// judged words what the policies make of a plan in the world's workspace.
func (w *world) judged(database *db.DB) string {
	ws := must.Get(workspace.Authorize(w.t.Context(), database, &access.Caller{SiteAdmin: true}, w.ids["ws"], access.SeeWorkspace))
	sets := must.Get(w.api.Policies.Evaluate(w.t.Context(), ws, func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(`{"plan": {}}`)), nil }))
	if applies := must.Get(policy.Applies(w.t.Context(), database, ws)); applies != (len(sets) > 0) {
		w.t.Errorf("Applies says %v of %d sets", applies, len(sets))
	}
	var said string
	for _, set := range sets {
		said += set.Error
		for _, r := range set.Results {
			said += fmt.Sprint(r.Policy, " ", r.Status, " ", r.Messages)
		}
	}
	return said
}

func TestWherePolicySetsApply(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newSite(t, database).newWorld()
		withPolicies(w)
		const relate, failed = " policy-sets/$policyset/relationships/", "one failed [no]"
		member := func(name string) string { return `{"data": [{"id": "$` + name + `"}]}` }
		for _, step := range []struct{ request, body, want string }{
			{"POST" + relate + "workspaces", member("ws"), ""},
			{"POST" + relate + "policies", member("policy"), `the code of the policy "one" has not been uploaded`},
			{"PUT policies/$policy/upload", denyAll, failed},
			{"DELETE" + relate + "workspaces", member("ws"), ""},
			{"POST" + relate + "projects", member("project"), failed},
			{"POST" + relate + "workspace-exclusions", member("ws"), ""},
			{"PATCH policy-sets/$policyset", `{"data": {"attributes": {"global": true}, "relationships": {"projects": {"data": []}}}}`, ""},
			{"DELETE" + relate + "workspace-exclusions", member("ws"), failed},
			{"POST" + relate + "project-exclusions", member("project"), ""},
			{"DELETE" + relate + "project-exclusions", member("project"), failed},
			{"DELETE policies/$policy", "", ""},
		} {
			if w.do(step.request, step.body); w.judged(database) != step.want {
				t.Fatalf("after %s the plan is judged %q, want %q", step.request, w.judged(database), step.want)
			}
		}
	})
}

func TestWhatPoliciesRefuse(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newSite(t, database).newWorld()
		withPolicyCode(w)
		w.do("POST policy-sets/$policyset/relationships/policies", `{"data": [{"id": "$policy"}]}`)
		for _, c := range []struct{ request, body, want string }{
			{"POST organizations/$org/policies", attrs(`"name": "s", "kind": "sentinel"`), "sentinel"},
			{"POST organizations/$org/policies", attrs(`"name": "s"`), "is required"},
			{"PATCH policies/$policy", attrs(`"enforce": [{"mode": "hard-mandatory"}]`), "hard-mandatory"},
			{"PUT policies/$policy/upload", "package a\n\ndeny contains", "one.rego:3: "},
			{"POST organizations/$org/policy-sets", attrs(`"name": "RULES"`), "taken"},
			{"PATCH policy-sets/$policyset", attrs(`"policies-path": "../x"`), "must be a directory within"},
			{"PATCH policy-sets/$policyset", attrs(`"policy-tool-version": "0.44.0"`), "cannot be chosen"},
			{"POST policy-sets/$policyset/versions", "", "holds single policies"},
		} {
			if answer := w.as(w.token("organization:manage-policies"), c.request, c.body); answer.Code != http.StatusUnprocessableEntity || !strings.Contains(answer.Body.String(), c.want) {
				t.Errorf("%s with %s answered %d: %s", c.request, c.body, answer.Code, answer.Body)
			}
		}
		if code := w.do("GET policies/$policy/download", "").Body.String(); code != denyAll {
			t.Errorf("the code has become %q", code)
		}
	})
}
