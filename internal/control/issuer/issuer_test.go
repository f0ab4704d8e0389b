package issuer_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/google/go-cmp/cmp"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/issuer"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/seal"
	"github.com/headland-iac/headland/internal/testpg"
)

func TestMain(m *testing.M) { os.Exit(testpg.Main(m)) }

const rotation = 10 * 24 * time.Hour

// world is two servers on one database.
type world struct {
	*testing.T
	db       *db.DB
	replicas [2]*issuer.Service
	admin    *access.Caller
}

func eachWorld(t *testing.T, test func(*world)) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := &world{T: t, db: database, admin: &access.Caller{ID: "admin", SiteAdmin: true}}
		keys, err := seal.Load(t.Context(), database, filepath.Join(t.TempDir(), "key"))
		w.check(err)
		for i := range w.replicas {
			w.replicas[i] = issuer.NewService(database, keys, "https://headland.test", rotation)
		}
		test(w)
	})
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) grant(plan, apply []agentproto.Variable) (agentproto.Access, error) {
	ws := &workspace.Workspace{ID: "ws-1", Name: "app", ProjectID: "prj-1", OrganizationID: "org-1"}
	ws.Organization, ws.Project = "acme", "Default Project"
	return db.Change(w.Context(), w.db, func(tx *db.Tx) (agentproto.Access, error) {
		return w.replicas[0].Grant(w.Context(), tx, access.System(), issuer.Workload{
			Workspace: ws, RunID: "run-1", Phase: agentproto.Plan, Timeout: 3 * issuer.Notice, Variables: plan, ApplyVariables: apply,
		}, agentproto.Access{})
	})
}

func (w *world) token() string {
	given, err := w.grant(issuer.Variables("TFC_WORKLOAD_IDENTITY_AUDIENCE=them"), nil)
	w.check(err)
	return given.Tokens[0]
}

// verify returns a token's claims, or nil if the other server does not publish its key.
func (w *world) verify(token string) (claims map[string]any) {
	set, err := w.replicas[1].KeySet(w.Context())
	w.check(err)
	parsed, err := jwt.ParseSigned(token, []jose.SignatureAlgorithm{jose.RS256})
	w.check(err)
	if parsed.Claims(set, &claims) != nil {
		return nil
	}
	return claims
}

func (w *world) together(work func(*issuer.Service) error) {
	var all sync.WaitGroup
	for _, s := range w.replicas {
		all.Go(func() {
			if err := work(s); err != nil {
				w.Error(err)
			}
		})
	}
	all.Wait()
}

// after lets time pass and the servers do their upkeep, and checks the keys' statuses.
func (w *world) after(d time.Duration, want string) {
	w.Helper()
	w.check(w.db.Write(w.Context(), func(tx *db.Tx) error {
		return tx.Exec(w.Context(), `UPDATE identity_keys SET signs_from = signs_from - $1, tokens_end_at = tokens_end_at - $1`, d.Microseconds())
	}))
	w.together(func(s *issuer.Service) error { return s.Upkeep(w.Context(), time.Now()) })
	keys, err := w.replicas[0].Keys(w.Context(), w.admin)
	w.check(err)
	var statuses []string
	for _, k := range keys {
		statuses = append(statuses, string(k.Status))
	}
	if got := strings.Join(statuses, " "); got != want {
		w.Fatalf("the keys are %q, want %q", got, want)
	}
}

func TestNoKeyIsMadeUntilATokenIsNeeded(t *testing.T) {
	eachWorld(t, func(w *world) {
		_, err := w.grant(issuer.Variables("A=b"), nil)
		w.check(err)
		plan := issuer.Variables("TFC_AWS_PROVIDER_AUTH=true", "TFC_AWS_PLAN_ROLE_ARN=reader")
		if given, err := w.grant(plan, plan); err != nil || !strings.Contains(given.Obstacle, "TFC_AWS_APPLY_ROLE_ARN") {
			w.Errorf("a plan whose apply has no role got %+v, %v", given, err)
		}
		if _, err := w.grant(plan, nil); !errors.Is(err, issuer.ErrNoKey) {
			w.Errorf("a plan that needs a token got %v", err)
		}
		w.after(rotation, "")
	})
}

func TestTokensHoldThroughARotationAndEndWithARevocation(t *testing.T) {
	eachWorld(t, func(w *world) {
		w.together(func(s *issuer.Service) error { return s.Begin(w.Context()) })
		w.after(rotation-issuer.Notice-time.Hour, "signing")
		w.after(time.Hour, "next signing")
		if _, err := w.replicas[0].Rotate(w.Context(), w.admin, issuer.Rotation{}); !errs.Is(err, errs.Conflict) {
			w.Errorf("a second rotation got %v", err)
		}
		old := w.token()
		w.after(2*issuer.Notice, "signing retired")
		claims := w.verify(old)
		if claims == nil {
			w.Fatal("a token that has not expired lost its key")
		}
		issued, _ := claims["iat"].(float64)
		const full = "organization:acme:project:Default Project:workspace:app"
		if diff := cmp.Diff(map[string]any{
			"jti": claims["jti"], "iss": "https://headland.test", "aud": "them", "iat": issued, "nbf": issued - 30, "exp": issued + 72*3600,
			"sub": full + ":run_phase:plan", "terraform_full_workspace": full, "terraform_run_id": "run-1", "terraform_run_phase": "plan",
			"terraform_organization_id": "org-1", "terraform_organization_name": "acme", "terraform_project_id": "prj-1", "terraform_project_name": "Default Project",
			"terraform_workspace_id": "ws-1", "terraform_workspace_name": "app", "headland_plan_only": "false",
		}, claims); diff != "" {
			w.Error(diff)
		}

		fresh := w.token()
		if w.after(2*issuer.Notice, "signing"); w.verify(old) != nil || w.verify(fresh) == nil {
			w.Error("the wrong key was removed")
		}
		_, err := w.replicas[1].Rotate(w.Context(), w.admin, issuer.Rotation{Revoke: true})
		w.check(err)
		if w.verify(fresh) != nil || w.verify(w.token()) == nil {
			w.Error("after a revocation, only new tokens should hold")
		}
	})
}
