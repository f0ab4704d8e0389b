package tfeapi

import (
	"strings"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/control/signin"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

// browser signs in the user of a token, and returns the session's secret.
func (w *world) browser(token string) string {
	ctx, identity := w.t.Context(), w.api.Identity
	link := must.Get(w.api.SignIn.CreateLink(ctx, must.Get(identity.Authenticate(ctx, w.admin)), must.Get(identity.Authenticate(ctx, token)).ID))
	return must.Get(w.api.SignIn.WithLink(ctx, strings.TrimPrefix(link.Path, signin.LinkPath), "127.0.0.1")).Secret
}

// age makes it seem that a browser signed in, and was last used, some minutes ago.
func (w *world) age(secret string, signedIn, used int) {
	must.Do(w.api.SignIn.DB.Write(w.t.Context(), func(tx *db.Tx) error {
		return tx.Exec(w.t.Context(), `UPDATE browser_sessions SET created_at = $1, last_seen_at = $2 WHERE hash = $3`,
			tx.Now.Add(-time.Duration(signedIn)*time.Minute), tx.Now.Add(-time.Duration(used)*time.Minute), id.Hash(secret))
	}))
}

func (w *world) signedIn(secret string) bool {
	_, _, err := w.api.SignIn.Resume(w.t.Context(), secret, true)
	if !errs.Is(err, errs.Unauthenticated) {
		must.Do(err)
	}
	return err == nil
}

func TestSessionEndsAtALimitOfItsUsersOrganization(t *testing.T) {
	eachWorld(t, func(w *world) {
		limits := func() []any { return w.attributes("organizations/$org", "session-timeout", "session-remember") }
		w.refused(422, "PATCH organizations/$org", attrs(`"session-timeout": -1`), "session-timeout must be from 5")
		w.refused(422, "PATCH organizations/$org", attrs(`"session-remember": 9000000000000`), "session-remember must be from 5")
		w.do("PATCH organizations/$org", attrs(`"session-timeout": 10, "session-remember": 30`))
		w.equal("the limits", limits(), []any{10.0, 30.0})

		var ended []string
		for name, c := range map[string]struct {
			who            role
			signedIn, used int
			stays          bool
		}{
			"within both":        {member, 29, 9, true},
			"idle":               {member, 11, 11, false},
			"busy but old":       {member, 31, 0, false},
			"not yet a member":   {invited, 31, 11, true},
			"a member elsewhere": {stranger, 31, 11, true},
		} {
			secret := w.browser(w.token(c.who))
			w.age(secret, c.signedIn, c.used)
			w.equal(name, w.signedIn(secret), c.stays)
			if !c.stays {
				ended = append(ended, secret)
			}
		}

		w.do("PATCH organizations/$org", attrs(`"session-timeout": null, "session-remember": null`))
		w.equal("the limits once cleared", limits(), []any{nil, nil})
		for _, secret := range ended {
			w.equal("an ended session once the limits are gone", w.signedIn(secret), false)
		}
	})
}

func TestUseOfASessionIsNotedOnceAMinute(t *testing.T) {
	eachWorld(t, func(w *world) {
		secret := w.browser(w.token(member))
		lastSeen := func() db.Time {
			session, _, err := w.api.SignIn.Resume(w.t.Context(), secret, true)
			must.Do(err)
			return session.LastSeenAt
		}
		w.age(secret, 2, 2)
		stale, noted, again := lastSeen(), lastSeen(), lastSeen()
		w.equal("the first use is noted", noted > stale, true)
		w.equal("the time after a second", again, noted)
	})
}

func TestOrganizationCanShutOutUserTokens(t *testing.T) {
	eachWorld(t, func(w *world) {
		users, outsider, team := []string{w.token(owner), w.token(member), w.admin}, w.token(stranger), w.token(wsRead)
		browsers := []string{w.browser(users[0]), w.browser(users[1]), w.browser(users[2])}
		w.do("PATCH organizations/$org", attrs(`"user-tokens-enabled": false`))

		for i, token := range users {
			for _, path := range []string{"organizations/$org", "organizations/$org/workspaces/app", "workspaces/$ws", "state-versions/$sv", "runs/$run"} {
				w.equal(path+" names the setting", strings.Contains(w.expect(401, token, "GET "+path, "").Body.String(), "user-tokens-enabled"), true)
			}
			w.expect(401, token, "GET organizations/$org/workspaces/absent", "")
			w.expect(200, token, "GET account/details", "")
			w.equal("it is listed", strings.Contains(w.expect(200, token, "GET organizations", "").Body.String(), `"`+w.ids["org"]+`"`), false)

			_, caller, err := w.api.SignIn.Resume(w.t.Context(), browsers[i], true)
			must.Do(err)
			must.Get(w.api.Organizations.Get(w.t.Context(), caller, w.ids["org"]))
		}
		w.expect(404, outsider, "GET organizations/$org", "")
		w.do("GET organizations/$unique-other", "")

		w.expect(200, team, "GET workspaces/$ws", "")
		w.expect(200, w.token(orgToken), "PATCH organizations/$org", attrs(`"user-tokens-enabled": true`))
		w.expect(200, users[0], "GET workspaces/$ws", "")
	})
}

func TestWorkspacesAreListedByTheirLastChange(t *testing.T) {
	eachWorld(t, func(w *world) {
		names := func(query string) []any { return w.do("GET organizations/$org/workspaces"+query, "").each("name") }
		w.equal("after a creation", names(""), []any{"hidden", "app"})
		w.equal("by name", names("?sort=name"), []any{"app", "hidden"})
		w.do("POST workspaces/$ws/actions/lock", "")
		w.do("POST workspaces/$ws/state-versions", stateBody(2))
		w.equal("after a new state", names(""), []any{"app", "hidden"})
		w.do("PATCH workspaces/$source", attrs(`"description": "new"`))
		w.equal("after a new setting", names(""), []any{"hidden", "app"})
	})
}
