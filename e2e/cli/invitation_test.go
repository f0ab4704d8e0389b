package cli_test

import (
	"net/http"
	"regexp"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/internal/platform/mailer/smtptest"
)

var mailedLink = regexp.MustCompile(`\S+/sign-in/link/\S+`)

func linkIsVoid(t *testing.T, s *lab.Server, link string) {
	t.Helper()
	isSignedOut(t, s.NewBrowser().Post(link, nil))
}

func TestAnInvitationByMailLastsUntilItIsUsedOrWithdrawn(t *testing.T) {
	t.Parallel()
	lab.Cases(t, map[string]bool{"sqlite": false, "postgres": true}, func(t *testing.T, postgres bool) {
		relay := smtptest.Start(t, smtptest.Config{})
		s := lab.StartServer(t, lab.ServerConfig{
			Postgres: postgres, Args: []string{"--smtp-url", "smtp://" + relay.Address + "?starttls=off", "--smtp-from", "headland@example.com"},
		})
		invite := func() (membership, link string) {
			org := s.NewOrg()
			created := s.Request(http.MethodPost, org.Path("organization-memberships"), lab.Document("organization-memberships", lab.Attrs{"email": "dev@example.com"}))
			mail := relay.Next()
			lab.Equal(t, "the recipients", mail.Recipients, []string{"dev@example.com"})
			lab.NewText(t, "the mail", mail.Text).Has("admin invites you", org.Name, "/sign-in/link/")
			return "organization-memberships/" + created.Resource().ID, mailedLink.FindString(mail.Text)
		}

		withdrawn, link := invite()
		s.Request(http.MethodDelete, withdrawn, nil).OK()
		linkIsVoid(t, s, link)

		_, first := invite()
		_, second := invite()
		b := s.NewBrowser().Post(first, nil)
		b.Page.Has("Sign out")
		choosePassword(b, "", password).Page.Has("Your password is set")
		linkIsVoid(t, s, second)
	})
}

func TestCorrectingAnEmailShutsOutTheOldAddress(t *testing.T) {
	eachServer(t, func(t *testing.T, s *lab.Server) {
		change := func(userID string, attrs lab.Attrs) {
			s.Request(http.MethodPatch, "admin/users/"+userID, lab.Document("users", attrs)).OK()
		}
		userID := newUser(s, "typo")
		stranger, link := s.BrowserOf(userID), s.SignInLink(userID)
		change(userID, lab.Attrs{"username": "dev"})
		stranger.Open("/account").Page.Has("Sign out")
		change(userID, lab.Attrs{"email": "dev@example.com"})
		isSignedOut(t, stranger)
		linkIsVoid(t, s, link)

		own := s.Browser()
		for _, email := range []string{"first@example.com", "second@example.com"} {
			change(s.Get("account/details").ID, lab.Attrs{"email": email})
		}
		own.Open("/account").Page.Has("Sign out")
	})
}

func TestAUserHasFiftyLinksAtMost(t *testing.T) {
	t.Parallel()
	s := lab.SharedServer(t)
	userID, links := newUser(s, "forgetful"), make([]string, 51)
	for i := range links {
		links[i] = s.SignInLink(userID)
	}
	linkIsVoid(t, s, links[0])
	s.NewBrowser().Post(links[1], nil).Page.Has("Sign out")
}
