package tfeapi

import (
	"bytes"
	"io"
	"net/http"
	"time"

	"github.com/headland-iac/headland/internal/control/policy"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

var uploadPolicySet = grant{"policy-set", time.Hour}

func (a *API) policyRoutes() map[string]handler {
	routes := map[string]handler{
		"GET organizations/{org}/policies":  a.listPolicies,
		"POST organizations/{org}/policies": a.createPolicy,
		"GET policies/{id}":                 a.getPolicy,
		"PATCH policies/{id}":               a.updatePolicy,
		"DELETE policies/{id}":              a.deletePolicy,
		"PUT policies/{id}/upload":          a.uploadPolicy,
		"GET policies/{id}/download":        a.downloadPolicy,

		"GET organizations/{org}/policy-sets":  a.listPolicySets,
		"POST organizations/{org}/policy-sets": a.createPolicySet,
		"GET policy-sets/{id}":                 a.getPolicySet,
		"PATCH policy-sets/{id}":               a.updatePolicySet,
		"DELETE policy-sets/{id}":              a.deletePolicySet,
		"POST policy-sets/{id}/versions":       a.createPolicySetVersion,
		"GET policy-set-versions/{id}":         a.getPolicySetVersion,
	}
	for _, relation := range policy.Relations() {
		routes["POST policy-sets/{id}/relationships/"+string(relation)] = a.relatePolicySet(relation, workspace.Add)
		routes["DELETE policy-sets/{id}/relationships/"+string(relation)] = a.relatePolicySet(relation, workspace.Remove)
	}
	return routes
}

// enforcement is the older way to give a policy's level.
type enforcement struct {
	Path string       `json:"path"`
	Mode policy.Level `json:"mode"`
}

func renderPolicy(p *policy.Policy) jsonapi.Resource {
	resource := jsonapi.New("policies", p.ID, struct {
		Name        string        `json:"name"`
		Kind        string        `json:"kind"`
		Description string        `json:"description"`
		Query       string        `json:"query"`
		Level       policy.Level  `json:"enforcement-level"`
		Enforce     []enforcement `json:"enforce"`
		SetCount    int           `json:"policy-set-count"`
		UpdatedAt   db.Time       `json:"updated-at"`
	}{p.Name, policy.Kind, p.Description, p.Query, p.Level, []enforcement{{p.File(), p.Level}}, p.SetCount, p.UpdatedAt},
		jsonapi.Relationships{"organization": jsonapi.ToOne("organizations", p.Organization)})
	self := basePath + "policies/" + p.ID
	resource.Links = map[string]string{"self": self, "upload": self + "/upload", "download": self + "/download"}
	return resource
}

func (c *call) policySettings() (policy.Settings, error) {
	request, _, err := jsonapi.Read[struct {
		policy.Settings
		Enforce []enforcement `json:"enforce"`
	}](c.body())
	for _, e := range request.Enforce {
		if request.Level != nil && *request.Level != e.Mode {
			return request.Settings, errs.Field("enforce", "gives the policy a second level: send only enforcement-level")
		}
		request.Level = &e.Mode
	}
	return request.Settings, err
}

// ofKind empties a list that was asked for another kind of policy than there is.
func ofKind[T any](c *call, list db.List[T]) db.List[T] {
	if kind := c.query.Get("filter[kind]"); kind != "" && kind != policy.Kind {
		return db.List[T]{}
	}
	return list
}

func (a *API) listPolicies(c *call) error {
	return answerPage(c, renderPolicy, func(page db.Page) (db.List[policy.Policy], error) {
		list, err := a.Policies.List(c.ctx, c.caller, c.organization(), c.query.Get("search[name]"), page)
		return ofKind(c, list), err
	})
}

func (a *API) createPolicy(c *call) error {
	settings, err := c.policySettings()
	if err != nil {
		return err
	}
	return answer(c, http.StatusCreated, renderPolicy)(a.Policies.Create(c.ctx, c.caller, c.organization(), settings))
}

func (a *API) getPolicy(c *call) error {
	return answer(c, http.StatusOK, renderPolicy)(a.Policies.Get(c.ctx, c.caller, c.id()))
}

func (a *API) updatePolicy(c *call) error {
	settings, err := c.policySettings()
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, renderPolicy)(a.Policies.Update(c.ctx, c.caller, c.id(), settings))
}

func (a *API) deletePolicy(c *call) error {
	return c.done(http.StatusNoContent, a.Policies.Delete(c.ctx, c.caller, c.id()))
}

func (a *API) uploadPolicy(c *call) error {
	return c.done(http.StatusOK, a.Policies.Upload(c.ctx, c.caller, c.id(), c.body()))
}

func (a *API) downloadPolicy(c *call) error {
	code, err := a.Policies.Code(c.ctx, c.caller, c.id())
	return c.stream("application/octet-stream")(io.NopCloser(bytes.NewReader(code)), err)
}
