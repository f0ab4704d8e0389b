package signin

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/oauth2"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/lazyre"
)

// `tofu login` is OAuth's authorization code flow with PKCE. The CLI listens on
// a port of the user's machine, to which their browser brings the code.

// What service discovery tells a CLI, as login.v1.
const (
	CLIClient        = "terraform-cli"
	CLIAuthorizePath = "/oauth/authorize"
	CLITokenPath     = "/oauth/token"
	CLIFirstPort     = 10000
	CLILastPort      = 10100
)

const (
	codePurpose  = "cli"
	codeLifetime = 5 * time.Minute
)

// CLIRequest is a CLI's wish for a token.
type CLIRequest struct {
	Client, ResponseType, RedirectURI string
	Challenge, ChallengeMethod        string
}

var (
	redirectPattern  = lazyre.New(`^http://(?:localhost|127\.0\.0\.1):([1-9]\d{0,4})/login$`)
	challengePattern = lazyre.New(`^[\w-]{43}$`)
)

// Check refuses a request that no CLI would make, above all one whose code
// would leave the user's machine.
func (q CLIRequest) Check() error {
	var port int
	if match := redirectPattern.FindStringSubmatch(q.RedirectURI); match != nil {
		port, _ = strconv.Atoi(match[1])
	}
	switch {
	case port < CLIFirstPort || port > CLILastPort:
		return errs.Field("redirect_uri", "must be http://localhost:PORT/login, with a port from %d to %d", CLIFirstPort, CLILastPort)
	case q.Client != CLIClient:
		return errs.Field("client_id", "must be %q", CLIClient)
	case q.ResponseType != "code":
		return errs.Field("response_type", `must be "code"`)
	case q.ChallengeMethod != "S256" || !challengePattern.MatchString(q.Challenge):
		return errs.Field("code_challenge", "must be a SHA-256 in base64url, with the method S256")
	}
	return nil
}

func binding(challenge, redirectURI string) string { return id.Hash(challenge + " " + redirectURI) }

// ApproveCLI returns the code for which the CLI gets a token of the caller's.
func (s *Service) ApproveCLI(ctx context.Context, caller *access.Caller, q CLIRequest) (code string, err error) {
	if err := q.Check(); err != nil {
		return "", err
	}
	code = id.NewSecret("")
	return code, s.DB.Write(ctx, func(tx *db.Tx) error {
		return ticket{Purpose: codePurpose, UserID: caller.ID, Binding: binding(q.Challenge, q.RedirectURI)}.issue(ctx, tx, code, codeLifetime)
	})
}

// CLIProof is what a CLI presents for its token.
type CLIProof struct {
	Code, Verifier, RedirectURI string
	Address                     string
}

// RedeemCLI exchanges a code for a token.
func (s *Service) RedeemCLI(ctx context.Context, proof CLIProof) (token *identity.Token, err error) {
	void := errs.New(errs.Unauthenticated, "the code has expired, was used already, or was given to another program: log in again")
	err = s.try(ctx, attempt{method: "CLI", address: proof.Address}, func() error {
		return s.DB.Write(ctx, func(tx *db.Tx) error {
			user, err := redeem(ctx, tx, codePurpose, proof.Code, binding(oauth2.S256ChallengeFromVerifier(proof.Verifier), proof.RedirectURI), void)
			if err == nil {
				options := identity.TokenOptions{Description: fmt.Sprintf("CLI login from %s", proof.Address)}
				token, err = identity.Issue(ctx, tx, user.Actor(proof.Address), identity.Owner{UserID: user.ID}, options)
			}
			return err
		})
	})
	return token, err
}
