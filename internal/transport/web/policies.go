package web

import (
	"cmp"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/policy"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/policyset"
	"github.com/headland-iac/headland/internal/transport/web/ui"
)

const (
	shownPolicyVersions = 10
	shownPolicyCode     = 20_000
)

func showPolicySets(v *visit) error {
	list, err := v.Policies.Sets(v.ctx, v.caller, v.org.Name, "", v.page())
	if err != nil {
		return err
	}
	connections, err := v.sharedConnections(access.ManagePolicies)
	if err != nil {
		return err
	}
	return v.show(policySetsPage(v, list, connections))
}

func createPolicySet(v *visit) (result, error) {
	s := settings[policy.SetSettings](v)
	if token := v.field("connection"); token != "" {
		s.Repository = &policy.RepositorySettings{TokenID: &token, Identifier: new(strings.TrimSpace(v.field("vcs-repo"))), Branch: new(strings.TrimSpace(v.field("branch")))}
	}
	set, err := v.Policies.CreateSet(v.ctx, v.caller, v.org.Name, s)
	if err != nil {
		return result{}, err
	}
	return result{to: v.settingsURL("policies", set.ID), notice: "The set is created. Say where it applies."}, nil
}

type policySetDetails struct {
	*policy.Set
	content policyset.Bundle
	// incomplete is why it cannot be evaluated.
	incomplete           error
	versions             []policy.Version
	projects             []ui.Option
	workspaces, excluded workspaceChoice
}

func showPolicySet(v *visit) (err error) {
	var s policySetDetails
	if s.Set, err = v.Policies.Set(v.ctx, v.caller, v.id()); err != nil {
		return err
	}
	if err := v.belongs("policy set", s.OrganizationID); err != nil {
		return err
	}
	if s.content, s.incomplete = v.Policies.Content(v.ctx, v.caller, s.ID); s.incomplete != nil && !errs.IsRefusal(s.incomplete) {
		return s.incomplete
	}
	if s.versions, err = items(v.Policies.Versions(v.ctx, v.caller, s.ID, db.Page{Number: 1, Size: shownPolicyVersions})); err != nil {
		return err
	}
	if s.projects, err = v.projectOptions(); err != nil {
		return err
	}
	if s.workspaces, err = v.workspaceChoice(s.Workspaces); err != nil {
		return err
	}
	if s.excluded, err = v.workspaceChoice(s.ExcludedWorkspaces); err != nil {
		return err
	}
	return v.show(policySetPage(v, s, v.can(access.ManagePolicies)))
}

func updatePolicySet(v *visit) (result, error) {
	now, err := v.Policies.Set(v.ctx, v.caller, v.id())
	if err != nil {
		return result{}, err
	}
	s := settings[policy.SetSettings](v)
	if now.RepositoryID != "" && v.edited("branch") {
		s.Repository = &policy.RepositorySettings{Branch: new(strings.TrimSpace(v.field("branch")))}
	}
	s.Members = map[policy.Relation][]string{}
	for _, relation := range []policy.Relation{policy.Projects, policy.ExcludedProjects, policy.Workspaces, policy.ExcludedWorkspaces} {
		// No project is added by name, so one reader does for both kinds.
		ids, err := v.chosenWorkspaces(string(relation), now.Members(relation))
		if err != nil {
			return result{}, err
		}
		if ids != nil {
			s.Members[relation] = *ids
		}
	}
	_, err = v.Policies.UpdateSet(v.ctx, v.caller, v.id(), s)
	return result{to: v.settingsURL("policies", v.id()), notice: "The set is saved."}, err
}

func deletePolicySet(v *visit) (result, error) {
	return result{to: v.settingsURL("policies"), notice: "The set is deleted."}, v.Policies.DeleteSet(v.ctx, v.caller, v.id())
}

func policySource(s *policy.Set) string {
	switch {
	case s.Versioned():
		return cmp.Or(s.Repository, "Uploads")
	case len(s.Policies) > 0:
		return "Single policies"
	}
	return "Nothing yet"
}
