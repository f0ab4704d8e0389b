package cli_test

import (
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
)

const password = "correct horse battery"

func newUser(s *lab.Server, name string) string {
	return s.Request(http.MethodPost, "admin/users", lab.Document("users", lab.Attrs{"username": name, "email": name + "@example.com"})).Resource().ID
}

func choosePassword(b *lab.Browser, current, next string) *lab.Browser {
	return b.Post("/account/password", url.Values{"current_password": {current}, "password": {next}, "password_confirmation": {next}})
}

func signIn(s *lab.Server, login, password string) *lab.Browser {
	return s.NewBrowser().Post("/sign-in", url.Values{"login": {login}, "password": {password}})
}

func isSignedOut(t *testing.T, b *lab.Browser) {
	t.Helper()
	lab.Equal(t, "the page that /account leads to", b.Open("/account").URL.Path, "/sign-in")
}

func eachServer(t *testing.T, test func(*testing.T, *lab.Server)) {
	t.Helper()
	t.Parallel()
	lab.Cases(t, map[string]bool{"sqlite": false, "postgres": true}, func(t *testing.T, postgres bool) {
		test(t, lab.StartServer(t, lab.ServerConfig{Postgres: postgres}))
	})
}

func TestTheFirstStartPrintsALinkThatWorksOnce(t *testing.T) {
	eachServer(t, func(t *testing.T, s *lab.Server) {
		link := regexp.MustCompile(`\S+/sign-in/link/\S+`).FindString(s.Output().String())
		s.NewBrowser().Open(link).Page.Has("Sign out", "admin")

		second := s.NewBrowser().Open(link)
		second.Page.Has("was used already", "headland admin link")
		isSignedOut(t, second)

		s.Restart()
		s.Output().Lacks("/sign-in/link/").Has("headland admin link")
	})
}

func TestAUserChoosesAPasswordAndSignsInWithIt(t *testing.T) {
	eachServer(t, func(t *testing.T, s *lab.Server) {
		userID := newUser(s, "dev")
		link := s.SignInLink(userID)
		isSignedOut(t, s.NewBrowser().Open(link)) // as a mail scanner would

		first := s.NewBrowser().Post(link, nil)
		choosePassword(first, "", "short").Page.Has("at least 12 characters").Lacks(`value="short"`)
		choosePassword(first, "", password).Page.Has("Your password is set")

		second := signIn(s, " Dev@Example.com ", password)
		second.Page.Has("Sign out")
		choosePassword(first, "", "another password").Page.Has("“Current password” is wrong")
		choosePassword(second, password, "another password").Page.Has("Your password is set")
		isSignedOut(t, first)
		isSignedOut(t, signIn(s, "dev", password))

		s.Request(http.MethodPost, "admin/users/"+userID+"/actions/suspend", nil).OK()
		isSignedOut(t, second)
		signIn(s, "dev", "another password").Page.Has("is suspended")

		s.Request(http.MethodGet, "admin/audit-events/export", nil).OK().Text().
			Has(`"action":"sign-in"`, "by password", "by link", `"action":"sign-in.refuse"`, `"action":"user.password"`).Lacks(password)
	})
}

func TestGuessingAPasswordIsThrottled(t *testing.T) {
	t.Parallel()
	s := lab.StartServer(t, lab.ServerConfig{})
	for _, name := range []string{"dev", "other"} {
		choosePassword(s.BrowserOf(newUser(s, name)), "", password)
	}
	for _, login := range []string{"dev", "nobody"} {
		for range 10 {
			b := signIn(s, login, "a wrong guess")
			b.Page.Has("The name or the password is wrong", `value="`+login+`"`).Lacks("a wrong guess")
			lab.Equal(t, "status of a wrong guess", b.Status, http.StatusUnauthorized)
		}
		lab.Equal(t, "status after ten guesses at "+login, signIn(s, login, password).Status, http.StatusTooManyRequests)
	}
	for range 11 {
		signIn(s, "other", password).Page.Has("Sign out")
	}
}

func TestSigningOutEndsTheCookieForGood(t *testing.T) {
	t.Parallel()
	s := lab.SharedServer(t)
	b := s.BrowserOf(newUser(s, "leaver"))
	cookie := b.Cookie()
	b.Post("/sign-out", nil).Page.Has("You are signed out")

	copied := s.NewBrowser()
	copied.Header.Set("Cookie", cookie)
	isSignedOut(t, copied)
}

func TestSigningInLeadsBackToThisSiteOnly(t *testing.T) {
	t.Parallel()
	s := lab.SharedServer(t)
	choosePassword(s.BrowserOf(newUser(s, "wanderer")), "", password)
	credentials := func() url.Values { return url.Values{"login": {"wanderer"}, "password": {password}} }

	b := s.NewBrowser().Open("/account?tab=1").Submit("/sign-in", credentials())
	lab.Equal(t, "the page after signing in", b.URL.RequestURI(), "/account?tab=1")

	for _, next := range []string{"http://127.0.0.1:1/", "//127.0.0.1:1/", `/\127.0.0.1:1`, "/\t/127.0.0.1:1"} {
		b := s.NewBrowser().Open("/sign-in?next=" + url.QueryEscape(next))
		b.Page.Has(`name="next" value="/"`)
		form := credentials()
		form.Set("next", next)
		lab.Equal(t, "the host after signing in", b.Post("/sign-in", form).URL.Host, s.Host)
	}
}

func TestAFormFromAnotherSiteIsRefused(t *testing.T) {
	t.Parallel()
	s := lab.SharedServer(t)
	b := s.BrowserOf(newUser(s, "careful"))
	b.Header.Set("Sec-Fetch-Site", "same-site")
	lab.Equal(t, "status", b.Post("/account/tokens", nil).Status, http.StatusForbidden)
	b.Open("/account").Page.Lacks("Revoke")
}

func TestTheEnginesLogIn(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Engines(), func(t *testing.T, engine lab.Engine) {
		org := newOrg(t)
		cli := org.Server.CLI(engine, lab.Files{"backend.tf": org.Block(lab.Cloud, `name = "app"`)}).LoggedOut()
		cli.Fails("init").Has("login")

		login := cli.Start("login", org.Server.Host).Answer("yes")
		org.Server.Browser().Authorize(login)
		login.Wait().Exits(0).Has("Success!")
		cli.OK("init")
		org.Workspace("app")
	})
}

func TestALoginCodeIsOnlyForTheProgramThatAskedForIt(t *testing.T) {
	t.Parallel()
	s := lab.SharedServer(t)
	b := s.BrowserOf(newUser(s, "asker"))
	// The pair in RFC 7636, appendix B.
	const verifier, challenge = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk", "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"
	const redirect = "http://localhost:10001/login"
	authorize := func(redirect string) string {
		return "/oauth/authorize?" + url.Values{
			"client_id": {"terraform-cli"}, "response_type": {"code"}, "redirect_uri": {redirect}, "code_challenge": {challenge}, "code_challenge_method": {"S256"},
		}.Encode()
	}
	b.Stay()
	for _, elsewhere := range []string{"http://localhost:1/login", "http://localhost:10001@127.0.0.2/login", redirect + "/x", ""} {
		b.Post(authorize(elsewhere), nil).Page.Has("must be http://localhost:PORT/login")
	}
	code := b.Post(authorize(redirect), nil).Location.Query().Get("code")
	redeem := func(verifier string) lab.Text {
		return s.NewBrowser().Post("/oauth/token", url.Values{"code": {code}, "code_verifier": {verifier}, "redirect_uri": {redirect}}).Page
	}
	redeem("another").Has("invalid_grant")
	redeem(verifier).Has(`"access_token":"hlu_`)
	redeem(verifier).Has("invalid_grant")
}

func TestTheHostRestoresAccess(t *testing.T) {
	t.Parallel()
	s := lab.StartServer(t, lab.ServerConfig{})
	host := s.Headland(nil)
	admin := func(args ...string) lab.Result {
		return host.Run(append([]string{"admin"}, append(args, "--data-dir", s.DataDir)...)...)
	}
	adminID := s.Get("account/details").ID

	admin("token", "ops@example.com").Exits(1).Has("no user has", "promote")
	admin("promote", "ops@example.com").Exits(0).Has("ops administers the site")
	token := strings.TrimSpace(admin("token", "ops").Exits(0).Stdout)
	s.RequestAs(token, http.MethodPost, "admin/users/"+adminID+"/actions/suspend", nil).OK()

	admin("link").Exits(1).Has("admin is suspended")
	admin("promote").Exits(0)
	s.NewBrowser().Open(strings.TrimSpace(admin("link").Exits(0).Stdout)).Page.Has("Sign out")
	s.Request(http.MethodGet, "admin/audit-events?filter[actor]=headland+admin", nil).OK().Text().Has("user.create", "token.create", "sign-in.link")

	host.Fails("admin", "link", "--data-dir", filepath.Join(host.Dir, "typo")).Has("holds no Headland database")
}
