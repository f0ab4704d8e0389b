package web

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"time"

	"github.com/headland-iac/headland/internal/control/signin"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/edge"
)

func signInURL(next string) string {
	if next == "/" {
		return "/sign-in"
	}
	return "/sign-in?next=" + url.QueryEscape(next)
}

func (v *visit) next() string { return local(cmp.Or(v.field("next"), v.query.Get("next"))) }

func showSignIn(v *visit) error {
	return v.show(signInPage(v.frame("Sign in"), v.SignIn.HasProvider(), v.next()))
}

// enter gives the browser its session, unless err says that there is none.
func (v *visit) enter(session *signin.Session, next string, err error) (result, error) {
	if err == nil {
		v.setCookie(sessionCookie, session.Secret, time.Until(session.ExpiresAt.Time()))
	}
	return result{to: local(next)}, err
}

func signInWithPassword(v *visit) (result, error) {
	session, err := v.SignIn.WithPassword(v.ctx, v.field("login"), v.field("password"), edge.Address(v.r))
	return v.enter(session, v.next(), err)
}

// openLink asks for a click, unless no scanner can have got hold of the link.
func openLink(v *visit) error {
	if signin.Printed.Made(v.path("secret")) && v.r.Method == http.MethodGet {
		return action(showSignIn, signInWithLink)(v)
	}
	return v.show(linkPage(v.frame("Sign in"), v.r.URL.Path))
}

func signInWithLink(v *visit) (result, error) {
	next := v.next()
	if signin.Sent.Made(v.path("secret")) {
		next = "/account" // to choose a password
	}
	session, err := v.SignIn.WithLink(v.ctx, v.path("secret"), edge.Address(v.r))
	return v.enter(session, next, err)
}

func departToProvider(v *visit) error {
	return action(showSignIn, func(v *visit) (result, error) {
		to, memo, err := v.SignIn.Depart(v.ctx, v.site(), v.next())
		v.setCookie(detourCookie, memo, signin.DetourLifetime)
		return result{to: to}, err
	})(v)
}

func returnFromProvider(v *visit) (result, error) {
	return v.enter(v.SignIn.Return(v.ctx, signin.Callback{
		Memo: v.takeCookie(detourCookie), State: v.query.Get("state"), Code: v.query.Get("code"),
		Problem: cmp.Or(v.query.Get("error_description"), v.query.Get("error")), Address: edge.Address(v.r),
	}))
}

func signOut(v *visit) (result, error) {
	v.takeCookie(sessionCookie)
	return result{to: "/sign-in", notice: "You are signed out."}, v.SignIn.SignOut(v.ctx, v.caller, v.session)
}

func (v *visit) cliRequest() signin.CLIRequest {
	return signin.CLIRequest{
		Client: v.query.Get("client_id"), ResponseType: v.query.Get("response_type"), RedirectURI: v.query.Get("redirect_uri"),
		Challenge: v.query.Get("code_challenge"), ChallengeMethod: v.query.Get("code_challenge_method"),
	}
}

func showCLIApproval(v *visit) error {
	request := v.cliRequest()
	if err := request.Check(); err != nil {
		return err
	}
	// Browsers hold the redirect that follows a form to the policy too.
	v.w.Header().Set("Content-Security-Policy", contentPolicy+" "+request.RedirectURI)
	return v.show(cliApprovalPage(v.frame("Authorize the CLI"), v.r.URL.RequestURI()))
}

func approveCLI(v *visit) (result, error) {
	request := v.cliRequest()
	code, err := v.SignIn.ApproveCLI(v.ctx, v.caller, request)
	return result{to: request.RedirectURI + "?" + url.Values{"code": {code}, "state": {v.query.Get("state")}}.Encode()}, err
}

// issueCLIToken is OAuth's token endpoint, and answers in its terms.
func issueCLIToken(v *visit) error {
	var answer struct {
		Token       string `json:"access_token,omitzero"`
		Type        string `json:"token_type,omitzero"`
		Error       string `json:"error,omitzero"`
		Description string `json:"error_description,omitzero"`
	}
	token, err := v.SignIn.RedeemCLI(v.ctx, signin.CLIProof{
		Code: v.field("code"), Verifier: v.field("code_verifier"), RedirectURI: v.field("redirect_uri"), Address: edge.Address(v.r),
	})
	v.w.Header().Set("Content-Type", "application/json")
	switch {
	case err == nil:
		answer.Token, answer.Type = token.Secret, "bearer"
	case errs.Is(err, errs.Internal):
		return err
	default:
		answer.Error, answer.Description = "invalid_grant", err.Error()
		v.w.WriteHeader(http.StatusBadRequest)
	}
	return json.NewEncoder(v.w).Encode(answer)
}
