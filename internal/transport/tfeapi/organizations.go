package tfeapi

import (
	"cmp"
	"net/http"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

// passwordPolicy is the collaborator-auth-policy that demands no second factor.
const passwordPolicy = "password"

func (c *call) organizationSettings() (org.Settings, error) {
	type attributes struct {
		org.Settings
		// Clients send these two unasked. They have no effect.
		CostEstimation bool `json:"cost-estimation-enabled"`
		Stacks         bool `json:"stacks-enabled"`
		// This is accepted only as it always is.
		AuthPolicy string `json:"collaborator-auth-policy"`
	}
	request, relations, err := jsonapi.Read[attributes](c.body(), "default-agent-pool")
	request.PoolID = cmp.Or(orNull(relations.ID("default-agent-pool")), request.PoolID)
	if err == nil && request.AuthPolicy != "" && request.AuthPolicy != passwordPolicy {
		err = errs.Field("collaborator-auth-policy", "can only be %q: Headland leaves second factors to the identity provider", passwordPolicy)
	}
	return request.Settings, err
}

func (c *call) renderOrganization(o *org.Organization) jsonapi.Resource {
	type permissions struct {
		Update             bool `json:"can-update"`
		Destroy            bool `json:"can-destroy"`
		CreateWorkspace    bool `json:"can-create-workspace"`
		CreateProject      bool `json:"can-create-project"`
		CreateTeam         bool `json:"can-create-team"`
		UpdateToken        bool `json:"can-update-api-token"`
		Traverse           bool `json:"can-traverse"`
		ManageAuditing     bool `json:"can-manage-auditing"`
		ManageUsers        bool `json:"can-manage-users"`
		ManageVariableSets bool `json:"can-manage-varsets"`
		ReadVariableSets   bool `json:"can-read-varsets"`
		UpdateAgentPools   bool `json:"can-update-agent-pools"`
		UpdateSSHKeys      bool `json:"can-update-ssh-keys"`
	}
	can := func(p access.Permission) bool { return c.caller.Can(p, o.Scope()) }
	return jsonapi.New("organizations", o.Name, struct {
		Name             string            `json:"name"`
		ExternalID       string            `json:"external-id"`
		Email            string            `json:"email"`
		DefaultEngine    agentproto.Engine `json:"default-engine"`
		DefaultMode      org.Mode          `json:"default-execution-mode"`
		AllowForceDelete bool              `json:"allow-force-delete-workspaces"`
		CreatedAt        db.Time           `json:"created-at"`
		Permissions      permissions       `json:"permissions"`
		AuthPolicy       string            `json:"collaborator-auth-policy"`
		UserTokens       bool              `json:"user-tokens-enabled"`
		SessionTimeout   *org.Minutes      `json:"session-timeout"`
		SessionRemember  *org.Minutes      `json:"session-remember"`

		AggregateStatuses   bool `json:"aggregated-commit-status-enabled"`
		PassUntriggered     bool `json:"send-passing-statuses-for-untriggered-speculative-plans"`
		CancelOutdatedPlans bool `json:"speculative-plan-management-enabled"`
		AssessmentsEnforced bool `json:"assessments-enforced"`
	}{
		Name: o.Name, ExternalID: o.ID, Email: o.Email, DefaultEngine: o.DefaultEngine, DefaultMode: o.Mode,
		AllowForceDelete: o.AllowForceDelete, CreatedAt: o.CreatedAt, AuthPolicy: passwordPolicy, AssessmentsEnforced: o.AssessmentsEnforced,
		UserTokens: o.UserTokens, SessionTimeout: orNull(o.SessionTimeout), SessionRemember: orNull(o.SessionRemember),
		AggregateStatuses: o.AggregateStatuses, PassUntriggered: o.PassUntriggered, CancelOutdatedPlans: o.CancelOutdatedPlans,
		Permissions: permissions{
			Update: can(access.ManageOrganization), Destroy: can(access.ManageOrganization),
			CreateWorkspace: can(access.CreateWorkspace) || c.caller.Can(access.CreateWorkspace, access.Scope{ProjectID: o.DefaultProjectID}),
			CreateTeam:      can(access.ManageTeams), UpdateToken: can(access.ManageOrganization),
			CreateProject: can(access.CreateProject), Traverse: can(access.BrowseOrganization),
			ManageAuditing: can(access.ReadAudit), ManageUsers: can(access.ManageMembership), ManageVariableSets: can(access.ManageVariableSets),
			ReadVariableSets: can(access.ReadVariableSets), UpdateAgentPools: can(access.ManageAgents), UpdateSSHKeys: can(access.ManageSSHKeys),
		},
	}, jsonapi.Relationships{
		"default-project":    jsonapi.ToOne("projects", o.DefaultProjectID),
		"default-agent-pool": jsonapi.ToOne("agent-pools", o.PoolID),
	})
}

func (a *API) listOrganizations(c *call) error {
	search := cmp.Or(c.query.Get("q"), c.query.Get("q[name]"), c.query.Get("q[email]"))
	return answerPage(c, c.renderOrganization, func(page db.Page) (db.List[org.Organization], error) {
		return a.Organizations.List(c.ctx, c.caller, search, page)
	})
}

func (a *API) createOrganization(c *call) error {
	settings, err := c.organizationSettings()
	if err != nil {
		return err
	}
	return answer(c, http.StatusCreated, c.renderOrganization)(a.Organizations.Create(c.ctx, c.caller, settings))
}

func (a *API) getOrganization(c *call) error {
	o, err := a.Organizations.Get(c.ctx, c.caller, c.organization())
	if err != nil {
		return err
	}
	_, err = follow(c, "default_project", []org.Organization{*o},
		func(o *org.Organization) []string { return []string{o.DefaultProjectID} }, a.Organizations.ProjectsAmong, c.renderProject)
	return answer(c, http.StatusOK, c.renderOrganization)(o, err)
}

func (a *API) updateOrganization(c *call) error {
	settings, err := c.organizationSettings()
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, c.renderOrganization)(a.Organizations.Update(c.ctx, c.caller, c.organization(), settings))
}

func (a *API) deleteOrganization(c *call) error {
	return c.done(http.StatusNoContent, a.Organizations.Delete(c.ctx, c.caller, c.organization()))
}

func (a *API) getEntitlements(c *call) error {
	return answer(c, http.StatusOK, func(o *org.Organization) jsonapi.Resource {
		return jsonapi.New("entitlement-sets", o.ID, struct {
			Operations     bool `json:"operations"`
			StateStorage   bool `json:"state-storage"`
			Agents         bool `json:"agents"`
			Teams          bool `json:"teams"`
			AuditLogging   bool `json:"audit-logging"`
			SSO            bool `json:"sso"`
			VCS            bool `json:"vcs-integrations"`
			Registry       bool `json:"private-module-registry"`
			Assessments    bool `json:"assessments"`
			Policies       bool `json:"policy-enforcement"`
			PolicyVersions bool `json:"versioned-policy-set"`
		}{true, true, true, true, true, true, true, true, true, true, true}, nil)
	})(a.Organizations.Get(c.ctx, c.caller, c.organization()))
}
