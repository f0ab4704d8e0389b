package issuer

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/seal"
)

// skew lets a token be used at once where the clock is behind.
const skew = 30 * time.Second

// ErrNoKey means that the caller must leave its transaction, call Begin, and try again.
var ErrNoKey = errors.New("the issuer has no key yet")

// claims are HCP Terraform's, and one more.
type claims struct {
	ID             string           `json:"jti"`
	Issuer         string           `json:"iss"`
	Audience       string           `json:"aud"`
	IssuedAt       int64            `json:"iat"`
	NotBefore      int64            `json:"nbf"`
	Expiry         int64            `json:"exp"`
	Subject        string           `json:"sub"`
	OrganizationID string           `json:"terraform_organization_id"`
	Organization   string           `json:"terraform_organization_name"`
	ProjectID      string           `json:"terraform_project_id"`
	Project        string           `json:"terraform_project_name"`
	WorkspaceID    string           `json:"terraform_workspace_id"`
	Workspace      string           `json:"terraform_workspace_name"`
	FullWorkspace  string           `json:"terraform_full_workspace"`
	RunID          string           `json:"terraform_run_id"`
	Phase          agentproto.Phase `json:"terraform_run_phase"`
	// PlanOnly is a string, which is all that some can match.
	PlanOnly string `json:"headland_plan_only"`
}

func claimNames() (names []string) {
	for field := range reflect.TypeFor[claims]().Fields() {
		names = append(names, field.Tag.Get("json"))
	}
	return names
}

// Workload is one phase of a run.
type Workload struct {
	Workspace *workspace.Workspace
	RunID     string
	Phase     agentproto.Phase
	PlanOnly  bool
	Timeout   time.Duration
	Variables []agentproto.Variable
	// ApplyVariables are those of an apply that may follow, so that a mistake in them stops the plan.
	ApplyVariables []agentproto.Variable
}

func (w Workload) claims(issuer string, now time.Time) claims {
	ws := w.Workspace
	// No name can hold a colon, so none can pass for another.
	full := fmt.Sprintf("organization:%s:project:%s:workspace:%s", ws.Organization, ws.Project, ws.Name)
	return claims{
		Issuer: issuer, IssuedAt: now.Unix(), NotBefore: now.Add(-skew).Unix(), Expiry: now.Add(w.Timeout).Unix(),
		Subject: full + ":run_phase:" + string(w.Phase), FullWorkspace: full,
		OrganizationID: ws.OrganizationID, Organization: ws.Organization, ProjectID: ws.ProjectID, Project: ws.Project,
		WorkspaceID: ws.ID, Workspace: ws.Name, RunID: w.RunID, Phase: w.Phase, PlanOnly: strconv.FormatBool(w.PlanOnly),
	}
}

// Grant adds to a job's access the tokens that its variables ask for. If they ask
// for none, it reads nothing. A mistake in them is the result's Obstacle, and no error.
func (s *Service) Grant(ctx context.Context, tx *db.Tx, job *access.Caller, w Workload, given agentproto.Access) (agentproto.Access, error) {
	if given.Obstacle != "" {
		return given, nil
	}
	wanted, err := readRequests(w.Variables, w.Phase, given)
	if err == nil {
		_, err = readRequests(w.ApplyVariables, agentproto.Apply, given)
	}
	if err != nil {
		return agentproto.Access{Obstacle: "workload identity cannot be set up: " + err.Error()}, nil
	}
	if len(wanted) == 0 {
		return given, nil
	}
	k, signer, err := s.signer(ctx, tx)
	if err != nil {
		return given, err
	}
	c, names := w.claims(s.url, tx.Now.Time()), make([]string, len(wanted))
	for i, r := range wanted {
		c.ID, c.Audience, names[i] = rand.Text(), r.audience, r.String()
		if r.token, err = jwt.Signed(signer).Claims(c).Serialize(); err != nil {
			return given, fmt.Errorf("signing an identity token: %w", err)
		}
	}
	uses := strings.Join(names, ", ")
	given.Sources = append(given.Sources, fmt.Sprintf("workload identity %q for %s", c.Subject, uses))
	return lay(given, wanted, w.RunID), errs.First(
		tx.Exec(ctx, `UPDATE identity_keys SET tokens_end_at = $2 WHERE id = $1 AND tokens_end_at < $2`, k.ID, tx.Now.Add(w.Timeout)),
		audit.Record(ctx, tx, job, audit.Entry{
			OrganizationID: c.OrganizationID, Action: "identity-token.issue", ResourceID: w.RunID, Detail: fmt.Sprintf("%s for %s, signed by %s", c.Subject, uses, k.ID),
		}))
}

func (s *Service) signer(ctx context.Context, tx *db.Tx) (*Key, jose.Signer, error) {
	r, err := loadRing(ctx, tx, tx.Now)
	if err != nil {
		return nil, nil, err
	}
	k := r.find(Signing)
	if k == nil {
		return nil, nil, ErrNoKey
	}
	encoded, err := seal.Open[[]byte](s.keys, k.ID, k.Sealed)
	if err != nil {
		return nil, nil, err
	}
	private, err := x509.ParsePKCS1PrivateKey(encoded)
	if err != nil {
		return nil, nil, fmt.Errorf("reading identity key %s: %w", k.ID, err)
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: jose.JSONWebKey{Key: private, KeyID: k.ID}}, new(jose.SignerOptions).WithType("JWT"))
	return k, signer, err
}
