package notify_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/control"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/control/notify"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/mailer"
	"github.com/headland-iac/headland/internal/platform/mailer/smtptest"
	"github.com/headland-iac/headland/internal/platform/outbound"
	"github.com/headland-iac/headland/internal/platform/seal"
	"github.com/headland-iac/headland/internal/testpg"
)

func TestMain(m *testing.M) { os.Exit(testpg.Main(m)) }

// world is a workspace, and a receiver at url that answers with status.
type world struct {
	control.Services
	t      *testing.T
	ctx    context.Context
	db     *db.DB
	admin  *access.Caller
	ws     *workspace.Workspace
	url    string
	status atomic.Int32
}

func newWorld(t *testing.T, database *db.DB, relay *mailer.Relay) *world {
	w := &world{t: t, ctx: t.Context(), db: database}
	keys := must.Get(seal.Load(w.ctx, database, filepath.Join(t.TempDir(), "key")))
	w.Services = control.New(database, must.Get(blob.NewStore(blob.Location{Dir: t.TempDir()}, keys)), keys, control.Config{
		Guard: outbound.Guard{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}, Relay: relay,
	})
	w.admin = must.Get(w.Identity.Authenticate(w.ctx, must.Get(w.Identity.EnsureAdministrator(w.ctx, "", func(*db.Tx, *identity.User) error { return nil }))))
	must.Get(w.Organizations.Create(w.ctx, w.admin, org.Settings{Name: new("org")}))
	w.ws = must.Get(w.Workspaces.Create(w.ctx, w.admin, "org", workspace.Settings{Name: new("app")}))
	w.status.Store(http.StatusOK)
	receiver := httptest.NewServer(http.HandlerFunc(func(answer http.ResponseWriter, _ *http.Request) { answer.WriteHeader(int(w.status.Load())) }))
	t.Cleanup(receiver.Close)
	w.url = receiver.URL + "/secret-path"
	return w
}

func (w *world) create(destination notify.Destination, s notify.Settings) (*notify.Configuration, error) {
	s.Destination = &destination
	if s.Name == nil {
		s.Name = new("ops")
	}
	if s.Triggers == nil {
		s.Triggers = &[]notify.Trigger{notify.Errored}
	}
	return w.Notifications.Create(w.ctx, w.admin, w.ws.ID, s)
}

func (w *world) get(c *notify.Configuration) *notify.Configuration {
	return must.Get(w.Notifications.Get(w.ctx, w.admin, c.ID))
}

func (w *world) announce(runID string) {
	must.Do(w.db.Write(w.ctx, func(tx *db.Tx) error {
		return w.Notifications.Announce(w.ctx, tx, w.ws, notify.Event{Trigger: notify.Errored, Run: notify.Run{ID: runID}})
	}))
}

// drain runs the queue until it is empty.
func (w *world) drain() {
	ctx, stop := context.WithCancel(w.ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { w.Queue.Run(ctx, slog.New(slog.DiscardHandler)) })
	left := 0
	must.Do(w.db.Events.Await(ctx, "queued-jobs", time.Minute, func() (done bool, err error) {
		left, err = db.Get[int](w.ctx, w.db, `SELECT count(*) FROM queued_jobs`)
		return left == 0, err
	}))
	if left > 0 {
		w.t.Fatalf("%d jobs are left", left)
	}
}

func (w *world) refused(err error, want string) {
	w.t.Helper()
	if !errs.IsRefusal(err) || !strings.Contains(err.Error(), want) {
		w.t.Errorf("got %v, want a refusal with %q", err, want)
	}
}

func TestBadSettingsAreRefusedByName(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database, nil)
		for _, c := range []struct {
			destination notify.Destination
			settings    notify.Settings
			want        string
		}{
			{"pager", notify.Settings{}, "destination-type must be"},
			{notify.Generic, notify.Settings{}, "url is required"},
			{notify.Generic, notify.Settings{URL: new("ftp://127.0.0.1")}, "url must be"},
			{notify.Generic, notify.Settings{URL: new(w.url + "\r\nX: y")}, "url must be"},
			{notify.Generic, notify.Settings{URL: &w.url, Name: new(" ")}, "name is required"},
			{notify.Generic, notify.Settings{URL: &w.url, Triggers: &[]notify.Trigger{"run:done"}}, `triggers has "run:done"`},
			{notify.Slack, notify.Settings{URL: &w.url, Token: new("key")}, "token is only for"},
			{notify.Slack, notify.Settings{URL: &w.url, Addresses: &[]string{"a@example.com"}}, "email-addresses is only for"},
			{notify.Teams, notify.Settings{URL: &w.url, UserIDs: &[]string{w.admin.ID}}, "users is only for"},
			{notify.Email, notify.Settings{URL: &w.url}, "url is not for"},
			{notify.Email, notify.Settings{Addresses: &[]string{"a@example.com\r\nBcc: b@example.com"}}, "email-addresses must be"},
			{notify.Email, notify.Settings{UserIDs: &[]string{"user-stranger"}}, "not a member of org"},
			{notify.Email, notify.Settings{Enabled: new(true)}, "--smtp-url"},
		} {
			_, err := w.create(c.destination, c.settings)
			w.refused(err, c.want)
		}
		var last *notify.Configuration
		for range 20 {
			last = must.Get(w.create(notify.Email, notify.Settings{}))
		}
		_, err := w.create(notify.Email, notify.Settings{})
		w.refused(err, "limit of 20")
		_, err = w.Notifications.Update(w.ctx, w.admin, last.ID, notify.Settings{Destination: new(notify.Slack)})
		w.refused(err, "cannot be changed")
	})
}

func TestOnlyAChangeOfReceiverNeedsVerifying(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database, nil)
		c := must.Get(w.create(notify.Generic, notify.Settings{URL: new(" " + w.url + "\n"), Token: new("secret-token"), Enabled: new(true)}))
		w.status.Store(http.StatusNotFound)
		must.Get(w.Notifications.Update(w.ctx, w.admin, c.ID, notify.Settings{Name: new("renamed"), URL: &w.url}))
		_, err := w.Notifications.Update(w.ctx, w.admin, c.ID, notify.Settings{URL: new(w.url + "/moved")})
		w.refused(err, "answered 404")
		if c = w.get(c); c.URL() != w.url || c.Name != "renamed" || !c.Signed() {
			t.Errorf("got %+v", c)
		}
		must.Do(w.Notifications.Delete(w.ctx, w.admin, c.ID))

		trail := must.Get(db.Select[string](w.ctx, database, `SELECT action || ' ' || detail FROM audit_events WHERE resource_id = $1 ORDER BY created_at`, c.ID))
		for i, verb := range []string{"create", "update", "verify", "delete"} {
			if !strings.HasPrefix(trail[i], "notification."+verb) || strings.Contains(trail[i], "secret") {
				t.Errorf("the audit trail is %q", trail)
			}
		}
		if bytes.Contains(c.Sealed, []byte("secret")) {
			t.Error("the URL or the token is stored in clear")
		}
	})
}

func TestRejectionsAreNotRetriedAndTheHistoryIsBounded(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database, nil)
		c := must.Get(w.create(notify.Generic, notify.Settings{URL: &w.url, Enabled: new(true)}))
		w.status.Store(http.StatusGone)
		for i := range 25 {
			w.announce(fmt.Sprint(i))
		}
		if pending := w.get(c).Pending; len(pending) != 20 || pending[0].RunID != "0" {
			t.Errorf("pending are %+v", pending)
		}
		w.drain()
		history := w.get(c).History
		if newest := history[0]; len(history) != 20 || newest.RunID != "24" || newest.Number != 1 || !strings.HasSuffix(newest.Detail, "410 Gone; it is not tried again") {
			t.Errorf("the history is %+v", history)
		}
	})
}

func TestWhatIsSwitchedOffOrDeletedSendsNoMore(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database, nil)
		c := must.Get(w.create(notify.Slack, notify.Settings{URL: &w.url, Enabled: new(true)}))
		must.Get(w.create(notify.Teams, notify.Settings{URL: &w.url, Enabled: new(true)}))
		w.status.Store(http.StatusBadGateway)
		w.announce("before")
		must.Get(w.Notifications.Update(w.ctx, w.admin, c.ID, notify.Settings{Enabled: new(false)}))
		w.announce("after")
		if pending := w.get(c).Pending; len(pending) > 0 {
			t.Errorf("pending are %+v", pending)
		}
		must.Do(w.Organizations.Delete(w.ctx, w.admin, "org"))
		w.drain()
	})
}

func TestMailReachesOnlyPresentMembers(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		relay := smtptest.Start(t, smtptest.Config{})
		w := newWorld(t, database, must.Get(mailer.ParseRelay("smtp://"+relay.Address+"?starttls=off", "headland@example.com")))
		var users []string
		memberships := map[string]string{}
		for _, name := range []string{"member", "leaver", "invited"} {
			m := must.Get(w.Teams.Invite(w.ctx, w.admin, "org", name+"@example.com", nil))
			users, memberships[name] = append(users, m.UserID), m.ID
		}
		w.drain()
		for range users {
			relay.Next() // an invitation
		}
		c := must.Get(w.create(notify.Email, notify.Settings{UserIDs: &users, Enabled: new(true)}))
		_, err := w.Notifications.Verify(w.ctx, w.admin, c.ID)
		w.refused(err, "nobody to mail")

		must.Get(w.Teams.Accept(w.ctx, w.admin, memberships["member"]))
		must.Get(w.Teams.Accept(w.ctx, w.admin, memberships["leaver"]))
		w.announce("run")
		must.Do(w.Teams.Remove(w.ctx, w.admin, memberships["leaver"]))
		w.drain()
		if got := relay.Next().Recipients; !slices.Equal(got, []string{"member@example.com"}) || len(w.get(c).UserIDs) != 2 {
			t.Errorf("the mail went to %q, and the users are %q", got, w.get(c).UserIDs)
		}
	})
}
