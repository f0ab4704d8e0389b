package web

import (
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/control"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/control/mirror"
	"github.com/headland-iac/headland/internal/control/registry"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/control/signin"
	"github.com/headland-iac/headland/internal/control/state"
	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
	"github.com/headland-iac/headland/internal/platform/seal"
	"github.com/headland-iac/headland/internal/platform/size"
	"github.com/headland-iac/headland/internal/testpg"
)

func TestMain(m *testing.M) { os.Exit(testpg.Main(m)) }

// site is the real pages over a real database, less the network.
type site struct {
	*App
	t   *testing.T
	db  *db.DB
	mux *http.ServeMux
}

func (s *site) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func newSite(t *testing.T, database *db.DB) *site {
	s := &site{t: t, db: database, mux: http.NewServeMux()}
	keys, err := seal.Load(t.Context(), database, filepath.Join(t.TempDir(), "key"))
	s.check(err)
	blobs, err := blob.NewStore(blob.Location{Dir: t.TempDir()}, keys)
	s.check(err)
	s.App = &App{Log: slog.New(slog.NewTextHandler(t.Output(), nil)), URL: "https://headland.test", MaxRequest: size.KB, Services: control.New(database, blobs, keys, control.Config{
		MaxState: size.MB, MaxVariable: size.KB, SignIn: signin.Config{Lifetime: time.Hour},
		Mirror: mirror.Config{Offline: true, MaxArchive: size.MB, ScratchDir: t.TempDir()},
	})}
	s.Register(s.mux)
	return s
}

// browser is someone's cookie.
type browser struct {
	*site
	user   *identity.User
	cookie *http.Cookie
}

func (s *site) signIn(name string, admin bool) browser {
	root := &access.Caller{SiteAdmin: true}
	user, err := s.Identity.CreateUser(s.t.Context(), root, identity.UserSettings{Username: &name, Email: new(name + "@example.com"), SiteAdmin: &admin})
	s.check(err)
	link, err := s.SignIn.CreateLink(s.t.Context(), root, user.ID)
	s.check(err)
	return browser{s, user, browser{site: s}.send("POST "+link.Path, "").Result().Cookies()[0]}
}

func (b browser) send(request, form string, header ...string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(request, " ")
	r, w := httptest.NewRequestWithContext(b.t.Context(), method, target, strings.NewReader(form)), httptest.NewRecorder()
	if b.cookie != nil {
		r.AddCookie(b.cookie)
	}
	for pair := range slices.Chunk(header, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	b.mux.ServeHTTP(w, r)
	return w
}

// do sends a form that must be accepted.
func (b browser) do(path, form string) {
	b.t.Helper()
	if answer := b.send("POST "+path, form); answer.Code != http.StatusSeeOther && !strings.Contains(answer.Body.String(), "only this once") {
		b.t.Fatalf("POST %s answered %d: %s", path, answer.Code, regexp.MustCompile(`role="alert".*?</p>`).FindString(answer.Body.String()))
	}
}

// newest returns the identifier of the last row that a table got.
func (s *site) newest(table string) string {
	id, err := db.Get[string](s.t.Context(), s.db, `SELECT id FROM `+table+` ORDER BY created_at DESC LIMIT 1`)
	s.check(err)
	return id
}

// furnish makes an organization with one of most things, in which reader may read
// one workspace. It returns what fills in a route.
func furnish(admin, reader browser) *strings.Replacer {
	const settings, ws = "/app/acme/settings/", "/app/acme/workspaces/app"
	admin.do("/organizations", "name=acme")
	admin.do("/app/acme/new-workspace", "name=app")
	admin.do(ws+"/variables", "key=k&category=env")
	variableID := admin.newest("variables")
	admin.do(settings+"projects", "name=project")
	admin.do(settings+"agent-pools", "name=pool")
	admin.do(settings+"connections", "service-provider=git&http-url=http://127.0.0.1")
	admin.do(settings+"infrastructure", "name=lab&kind=lxd&address=lxd.test")
	admin.do(ws+"/settings/infrastructure", "connection="+admin.newest("connections"))
	admin.do("/app/acme/registry/modules", "name=app&provider=aws")
	admin.do(settings+"variable-sets", "name=set")
	admin.do(settings+"policies", "name=rules")
	admin.do(settings+"teams", "name=readers&visibility=organization")
	teamID := admin.newest("teams")
	admin.do(settings+"teams/"+teamID, "allow-member-token-management=false")
	admin.do(settings+"teams/"+teamID+"/tokens", "")
	admin.do(ws+"/settings/access/grants", "access=read&team="+teamID)
	ownerID := admin.newest("memberships")
	admin.do(settings+"members", "email=reader@example.com&teams="+teamID)
	reader.do("/invitations/"+admin.newest("memberships")+"/accept", "")

	ctx, workspaceID, caller := admin.t.Context(), admin.newest("workspaces"), &access.Caller{ID: admin.user.ID, SiteAdmin: true}
	admin.do(ws+"/lock", "")
	_, err := admin.Registry.CreateProvider(ctx, caller, registry.ProviderAddress{Organization: "acme", Name: "app"}, registry.Place{})
	admin.check(err)
	version, err := admin.States.Create(ctx, caller, workspaceID, func(u *state.Upload) (state.Claim, error) {
		return state.Claim{Serial: new(int64(1)), MD5: "99914b932bd37a50b983c5e7c90ae93b"}, u.ReadState(ctx, strings.NewReader("{}"))
	})
	admin.check(err)
	uploading, err := admin.Configurations.Create(ctx, caller, workspaceID, configuration.Options{})
	admin.check(err)
	r, err := admin.Runs.Create(ctx, caller, workspaceID, run.Request{ConfigurationID: uploading.ID})
	admin.check(err)
	admin.check(admin.db.Write(ctx, func(tx *db.Tx) error {
		return tx.Exec(ctx, `INSERT INTO assessments VALUES ('asmtres-1', $1, '', $2, 'errored', 'It broke.', '{}', '', '', TRUE, TRUE, $3, $3)`, workspaceID, version.ID, tx.Now)
	}))
	return strings.NewReplacer(
		"{$}", "", "{org}", "acme", "{ws}", "app", "{workspace}", "app", "{phase}", "plan", "{list}", "resources", "{index}", "0",
		"runs/{id}", "runs/"+r.ID, "state/{id}", "state/"+version.ID, "teams/{id}", "teams/"+teamID, "users/{id}", "users/"+admin.user.ID,
		"projects/{id}", "projects/"+admin.newest("projects"), "pools/{id}", "pools/"+admin.newest("agent_pools"), "sets/{id}", "sets/"+admin.newest("variable_sets"),
		"policies/{id}", "policies/"+admin.newest("policy_sets"),
		"{name}", "app", "{provider}", "aws", "drift/{id}", "drift/asmtres-1",
		"connections/{id}", "connections/"+admin.newest("vcs_connections"),
		"infrastructure/{id}", "infrastructure/"+admin.newest("connections"), "{target}", workspaceID,
		"{variable}", variableID, "{grant}", admin.newest("team_access"), "{token}", admin.newest("tokens"), "{member}", ownerID, "{id}", ownerID,
	)
}

// tempting is a form that most actions would accept from someone who may.
const tempting = "name=new&username=new&email=new@example.com&key=new&category=env&value=v&verb=discard&kind=plan&body=hello&access=admin&member=reader&sourceable=app&schedule=never"

func TestEveryRouteTurnsAwayWhomItShould(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		s := newSite(t, database)
		admin, reader, stranger, nobody := s.signIn("root", true), s.signIn("reader", false), s.signIn("stranger", false), browser{site: s}
		fill, all := furnish(admin, reader), routes()
		maps.Copy(all, runRoutes())
		furnished := database.Now()

		for _, route := range slices.Sorted(maps.Keys(all)) {
			request, posts := fill.Replace(route), strings.HasPrefix(route, "POST")
			if to := nobody.send(request, "").Header().Get("Location"); !strings.HasPrefix(to, "/sign-in") {
				t.Errorf("%s leads someone who is not signed in to %q", route, to)
			}
			if posts && !strings.Contains(nobody.send(request, tempting).Body.String(), "Your sign-in has expired") {
				t.Errorf("%s does not tell someone who is not signed in how to keep their form", route)
			}
			if posts && admin.send(request, tempting, "Sec-Fetch-Site", "cross-site").Code != http.StatusForbidden {
				t.Errorf("%s takes a form from another site", route)
			}
			if !strings.Contains(route, " /app/") && !strings.Contains(route, " /admin/") {
				continue // these are about one's own account
			}
			if status := stranger.send(request, tempting).Code; status != http.StatusNotFound && (status != http.StatusForbidden || strings.Contains(route, "/app/")) {
				t.Errorf("%s answers a stranger with %d", route, status)
			}
			if strings.HasSuffix(route, "/events") {
				continue // it would wait for news
			}
			for _, form := range []string{tempting + "&confirmation=app", "confirmation=acme"} {
				if status := reader.send(request, form).Code; status >= http.StatusInternalServerError || posts && status < http.StatusBadRequest && form != "confirmation=acme" {
					t.Errorf("%s answers a reader with %d", route, status)
				}
			}
			if !posts && admin.send(request, "").Code >= http.StatusInternalServerError {
				t.Errorf("%s fails for an administrator", route)
			}
		}
		changes, err := db.Select[string](t.Context(), database, `SELECT action FROM audit_events
			WHERE created_at > $1 AND action NOT IN ('request.refuse', 'state-version.read')`, furnished)
		if len(changes) > 0 || err != nil {
			t.Errorf("those who may not have done %q (%v)", changes, err)
		}
	})
}

func TestTheCookieAndTheHeadersAreStrict(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		b := newSite(t, database).signIn("someone", false)
		if c := b.cookie; !c.Secure || !c.HttpOnly || c.SameSite != http.SameSiteLaxMode || !strings.HasPrefix(c.Name, "__Host-") {
			t.Errorf("the cookie is %+v", c)
		}
		for _, request := range []string{"GET /account", "GET /nowhere", "GET /sign-in"} {
			header := b.send(request, "").Header()
			if csp := header.Get("Content-Security-Policy"); !strings.HasPrefix(csp, "default-src 'none'") || strings.Contains(csp, "unsafe") || header.Get("Cache-Control") != "no-store" {
				t.Errorf("%s answers with %v", request, header)
			}
		}
		if answer := b.send("POST /account", "username="+strings.Repeat("x", 2000)); answer.Code != http.StatusRequestEntityTooLarge {
			t.Errorf("a form past the limit is answered with %d", answer.Code)
		}
	})
}

func TestWhereAnAddressLeads(t *testing.T) {
	s := &site{t: t, mux: http.NewServeMux()}
	new(App).Register(s.mux)
	for path, want := range map[string]string{
		"/app/acme/":         "/app/acme",
		"/app/acme/app":      "/app/acme/workspaces/app",
		"/app/acme/app/runs": "/app/acme/workspaces/app/runs",
		"/%2Fhost/":          "/%2Fhost",
	} {
		if got := (browser{site: s}).send("GET "+path, "").Header().Get("Location"); got != want {
			t.Errorf("%s leads to %q, want %q", path, got, want)
		}
	}
	for _, target := range []string{"//host", `/\host`, "/\t/host", "https://host", "host", "", "/\u2028"} {
		if got := local(target); got != "/" {
			t.Errorf("local(%s) = %q", url.QueryEscape(target), got)
		}
	}
}
