package vcs_test

import (
	"context"
	"fmt"
	"io"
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

	"github.com/headland-iac/headland/internal/archive"
	"github.com/headland-iac/headland/internal/control"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/policy"
	"github.com/headland-iac/headland/internal/control/vcs"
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
	"github.com/headland-iac/headland/internal/platform/size"
	"github.com/headland-iac/headland/internal/policyset"
	"github.com/headland-iac/headland/internal/policyset/opa"
	"github.com/headland-iac/headland/internal/testpg"
	"github.com/headland-iac/headland/internal/transport/webhook"
)

func TestMain(m *testing.M) {
	if slices.Contains(os.Args, policyset.Subcommand) {
		must.Do(opa.Main())
		return
	}
	os.Exit(testpg.Main(m))
}

const infra = "acme/infra"

// world is an organization with a connection to a fake GitHub, which has infra.
// Its queue runs only when a test says so.
type world struct {
	control.Services
	gitHub
	t          *testing.T
	ctx        context.Context
	db         *db.DB
	keys       *seal.Keys
	blobs      *blob.Store
	blobDir    string
	clones     string
	mux        *http.ServeMux
	admin      *access.Caller
	token      string
	connection *vcs.Connection
	syncs      atomic.Int32

	relay *smtptest.Relay
	// received has the bodies that were posted to receiver.
	receiver string
	received chan string
}

func eachWorld(t *testing.T, test func(*world)) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := &world{t: t, ctx: t.Context(), db: database, gitHub: newGitHub(t), clones: t.TempDir(), mux: http.NewServeMux(), received: make(chan string, 100)}
		w.keys, w.relay = must.Get(seal.Load(w.ctx, database, filepath.Join(t.TempDir(), "key"))), smtptest.Start(t, smtptest.Config{})
		w.blobDir = t.TempDir()
		w.blobs = must.Get(blob.NewStore(blob.Location{Dir: w.blobDir}, w.keys))
		w.Services = w.newServer(outbound.Guard{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}})
		w.VCS.OnSync(func(context.Context, *vcs.Link) error { w.syncs.Add(1); return nil })
		webhook.Register(w.mux, w.VCS, slog.New(slog.NewTextHandler(t.Output(), nil)))
		receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { w.received <- string(must.Get(io.ReadAll(r.Body))) }))
		t.Cleanup(receiver.Close)
		w.receiver, w.token = receiver.URL, w.newToken(time.Time{})

		w.admin = must.Get(w.Identity.Authenticate(w.ctx, must.Get(w.Identity.EnsureAdministrator(w.ctx, "", func(*db.Tx, *identity.User) error { return nil }))))
		must.Get(w.Organizations.Create(w.ctx, w.admin, org.Settings{Name: new("org")}))
		w.connection = must.Get(w.VCS.Create(w.ctx, w.admin, "org", w.settings()))
		test(w)
	})
}

func (w *world) newServer(guard outbound.Guard) control.Services {
	return control.New(w.db, w.blobs, w.keys, control.Config{
		URL: w.host.URL + "/headland", Guard: guard, Relay: must.Get(mailer.ParseRelay("smtp://"+w.relay.Address+"?starttls=off", "headland@example.com")),
		Archives: configuration.Limits{Packed: size.MB, Limits: archive.Limits{Unpacked: 1 << 20, Files: 100}},
		VCS:      vcs.Config{CacheDir: w.clones, PollInterval: time.Hour},
		Policies: policy.Config{Limits: policyset.Limits{PolicyTimeout: time.Minute, PolicyMemory: size.GB}, ScratchDir: w.t.TempDir()},
	})
}

func (w *world) settings() vcs.Settings {
	return vcs.Settings{Provider: new(vcs.GitHubEnterprise), HTTPURL: &w.host.URL, Token: w.token}
}

func (w *world) reread() *vcs.Connection { return must.Get(w.VCS.Get(w.ctx, w.admin, w.connection.ID)) }

func (w *world) repository() *workspace.RepositorySettings {
	return &workspace.RepositorySettings{Identifier: new(infra), TokenID: &w.connection.TokenID}
}

func (w *world) follow(name string) *workspace.Workspace {
	return must.Get(w.Workspaces.Create(w.ctx, w.admin, "org", workspace.Settings{Name: &name, Repository: w.repository()}))
}

func (w *world) update(ws *workspace.Workspace, settings workspace.Settings) error {
	_, err := w.Workspaces.Update(w.ctx, w.admin, ws.ID, settings)
	return err
}

func (w *world) exec(statement string) {
	must.Do(w.db.Write(w.ctx, func(tx *db.Tx) error { return tx.Exec(w.ctx, statement) }))
}

func (w *world) count(rows string) int {
	return must.Get(db.Get[int](w.ctx, w.db, `SELECT count(*) FROM `+rows))
}

// settle does the upkeep that is due, and all that it queues.
func (w *world) settle() {
	w.t.Helper()
	must.Do(w.VCS.Upkeep(w.ctx))
	w.workUntil(`queued_jobs`)
}

// workUntil runs the queue until some rows are gone.
func (w *world) workUntil(rows string) {
	w.t.Helper()
	ctx, stop := context.WithCancel(w.ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { w.Queue.Run(ctx, slog.New(slog.NewTextHandler(w.t.Output(), nil))) })
	left := 0
	must.Do(w.db.Events.Await(ctx, "queued-jobs", 30*time.Second, func() (bool, error) {
		left = w.count(rows)
		return left == 0, nil
	}))
	w.equal(rows, left, 0)
}

func (w *world) equal(what string, got, want any) {
	w.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		w.t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (w *world) refused(err error, want string) {
	w.t.Helper()
	if !errs.IsRefusal(err) || !strings.Contains(err.Error(), want) {
		w.t.Errorf("got %v, want a refusal with %q", err, want)
	}
}
