package web

import (
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/team"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/web/ui"
)

// showStart skips the list of organizations for someone who has only one.
func showStart(v *visit) error {
	list, err := v.Organizations.List(v.ctx, v.caller, "", db.Page{Number: 1, Size: 1})
	if err != nil {
		return err
	}
	if list.Total == 1 {
		return v.redirect(orgURL(list.Items[0].Name))
	}
	return v.redirect("/organizations")
}

func showOrganizations(v *visit) error {
	list, err := v.Organizations.List(v.ctx, v.caller, "", v.page())
	if err != nil {
		return err
	}
	memberships, err := items(v.Teams.OwnMemberships(v.ctx, v.caller, everything))
	if err != nil {
		return err
	}
	var invitations []team.Membership
	for _, m := range memberships {
		if m.Status == team.Invited {
			invitations = append(invitations, m)
		}
	}
	return v.show(organizationsPage(v, list, invitations))
}

func createOrganization(v *visit) (result, error) {
	o, err := v.Organizations.Create(v.ctx, v.caller, settings[org.Settings](v))
	if err != nil {
		return result{}, err
	}
	return result{to: orgURL(o.Name)}, nil
}

func showOrganizationSettings(v *visit) error {
	executions, err := v.executionOptions("")
	if err != nil {
		return err
	}
	return v.show(organizationSettingsPage(v, executions))
}

func updateOrganization(v *visit) (result, error) {
	s := settings[org.Settings](v)
	s.Mode, s.PoolID, _ = v.execution()
	o, err := v.Organizations.Update(v.ctx, v.caller, v.org.Name, s)
	if err != nil {
		return result{}, err
	}
	return result{to: orgURL(o.Name, "settings"), notice: "The settings are saved."}, nil
}

func deleteOrganization(v *visit) (result, error) {
	if err := v.confirmed(v.org.Name); err != nil {
		return result{}, err
	}
	return result{to: "/organizations", notice: v.org.Name + " is deleted."}, v.Organizations.Delete(v.ctx, v.caller, v.org.Name)
}

// organizationToken is one of the two that an organization can have.
type organizationToken struct {
	title, intro, path string
	auditOnly          bool
	held               []identity.Token
}

func showOrganizationTokens(v *visit) error {
	kinds := []organizationToken{
		{title: "Organization token", intro: "It may do what owners may, except start or apply runs and write state. A new one replaces it.", path: "tokens"},
		{title: "Audit token", intro: "It can only read the audit trail. A new one replaces it.", path: "audit/tokens", auditOnly: true},
	}
	for i, kind := range kinds {
		token, err := v.Teams.Token(v.ctx, v.caller, team.Holder{Organization: v.org.Name, AuditOnly: kind.auditOnly})
		if err == nil {
			kinds[i].held = []identity.Token{*token}
		} else if !errs.Is(err, errs.NotFound) {
			return err
		}
	}
	return v.show(organizationTokensPage(v, kinds))
}

func createOrganizationToken(auditOnly bool) deed {
	return func(v *visit) (result, error) {
		token, err := v.Teams.CreateToken(v.ctx, v.caller, team.Holder{Organization: v.org.Name, AuditOnly: auditOnly}, v.tokenOptions())
		if err != nil {
			return result{}, err
		}
		return result{secret: &ui.Secret{Title: "The organization's new token", Value: token.Secret}}, nil
	}
}

func revokeOrganizationToken(v *visit) (result, error) {
	done, err := revokeToken(v)
	done.to = v.settingsURL("api")
	return done, err
}
