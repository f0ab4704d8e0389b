package web

import "github.com/headland-iac/headland/internal/control/signin"

// openRoutes are for those who are not signed in yet.
func openRoutes() map[string]handler {
	return map[string]handler{
		"GET /sign-in":                         showSignIn,
		"POST /sign-in":                        action(showSignIn, signInWithPassword),
		"GET /sign-in/provider":                departToProvider,
		"GET " + signin.CallbackPath:           action(showSignIn, returnFromProvider),
		"GET " + signin.LinkPath + "{secret}":  openLink,
		"POST " + signin.LinkPath + "{secret}": action(showSignIn, signInWithLink),
		"POST " + signin.CLITokenPath:          issueCLIToken,
	}
}

func routes() map[string]handler {
	return map[string]handler{
		"GET /{$}":                        func(v *visit) error { return v.redirect("/account") },
		"POST /sign-out":                  action(showAccount, signOut),
		"GET " + signin.CLIAuthorizePath:  showCLIApproval,
		"POST " + signin.CLIAuthorizePath: action(showCLIApproval, approveCLI),

		"GET /account":                     showAccount,
		"POST /account":                    action(showAccount, updateAccount),
		"POST /account/password":           action(showAccount, changePassword),
		"POST /account/tokens":             action(showAccount, createOwnToken),
		"POST /account/tokens/{id}/revoke": action(showAccount, revokeToken),
		"POST /invitations/{id}/accept":    action(showAccount, acceptInvitation),
		"POST /invitations/{id}/leave":     action(showAccount, leaveOrganization),
	}
}
