package web

import (
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/transport/web/ui"
)

func showUsers(v *visit) error {
	list, err := v.Identity.Users(v.ctx, v.caller, v.query.Get("q"), v.page())
	if err != nil {
		return err
	}
	return v.show(usersPage(v, list))
}

func createUser(v *visit) (result, error) {
	u, err := v.Identity.CreateUser(v.ctx, v.caller, settings[identity.UserSettings](v))
	if err != nil {
		return result{}, err
	}
	return result{to: "/admin/users/" + u.ID, notice: "The user is created. An organization can now invite them by their email."}, nil
}

func showUser(v *visit) error {
	if err := v.caller.Check(access.ManageUsers, access.Scope{}); err != nil {
		return err
	}
	u, err := v.Identity.User(v.ctx, v.caller, v.id())
	if err != nil {
		return err
	}
	tokens, err := items(v.Identity.Tokens(v.ctx, v.caller, u.ID, everything))
	if err != nil {
		return err
	}
	return v.show(userPage(v, u, tokens))
}

func updateUser(v *visit) (result, error) {
	_, err := v.Identity.UpdateUser(v.ctx, v.caller, v.id(), settings[identity.UserSettings](v))
	return result{to: "/admin/users/" + v.id(), notice: "The user is saved."}, err
}

func deleteUser(v *visit) (result, error) {
	return result{to: "/admin/users", notice: "The user is deleted."}, v.Identity.DeleteUser(v.ctx, v.caller, v.id())
}

func createUserToken(v *visit) (result, error) {
	return v.revealToken(v.Identity.CreateToken(v.ctx, v.caller, v.id(), v.tokenOptions()))
}

func createSignInLink(v *visit) (result, error) {
	link, err := v.SignIn.CreateLink(v.ctx, v.caller, v.id())
	if err != nil {
		return result{}, err
	}
	return result{secret: &ui.Secret{Title: "A sign-in link that works once, within a week", Value: v.site() + link.Path}}, nil
}
