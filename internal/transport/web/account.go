package web

import (
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/control/signin"
	"github.com/headland-iac/headland/internal/control/team"
)

type account struct {
	user        *identity.User
	password    signin.PasswordStatus
	memberships []team.Membership
	tokens      []identity.Token
}

func showAccount(v *visit) (err error) {
	var a account
	if a.user, err = v.Identity.User(v.ctx, v.caller, v.caller.ID); err != nil {
		return err
	}
	if a.password, err = v.SignIn.PasswordStatus(v.ctx, v.caller, v.session); err != nil {
		return err
	}
	if a.memberships, err = items(v.Teams.OwnMemberships(v.ctx, v.caller, everything)); err != nil {
		return err
	}
	if a.tokens, err = items(v.Identity.Tokens(v.ctx, v.caller, v.caller.ID, everything)); err != nil {
		return err
	}
	return v.show(accountPage(v, a))
}

func updateAccount(v *visit) (result, error) {
	_, err := v.Identity.UpdateUser(v.ctx, v.caller, v.caller.ID, settings[identity.UserSettings](v))
	return result{to: "/account", notice: "Your profile is saved."}, err
}

func changePassword(v *visit) (result, error) {
	err := v.SignIn.ChangePassword(v.ctx, v.caller, v.session, settings[signin.PasswordChange](v))
	return result{to: "/account", notice: "Your password is set, and your other browsers are signed out."}, err
}

func createOwnToken(v *visit) (result, error) {
	return v.revealToken(v.Identity.CreateToken(v.ctx, v.caller, v.caller.ID, v.tokenOptions()))
}

func acceptInvitation(v *visit) (result, error) {
	m, err := v.Teams.Accept(v.ctx, v.caller, v.id())
	if err != nil {
		return result{}, err
	}
	return result{to: orgURL(m.Organization), notice: "You have joined " + m.Organization + "."}, nil
}

func leaveOrganization(v *visit) (result, error) {
	return result{to: "/account", notice: "You have left the organization."}, v.Teams.Remove(v.ctx, v.caller, v.id())
}
