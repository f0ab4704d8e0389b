package identity

import (
	"cmp"
	"context"
	"time"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

const (
	// defaultYears is how long a token lasts if no expiry is asked for. An
	// agent's lasts until it is revoked.
	defaultYears = 2
	// lastUsePrecision keeps reads from turning into writes.
	lastUsePrecision = time.Minute
)

// Token is a credential of one user, team, organization or agent pool.
type Token struct {
	ID             string  `db:"id"`
	Hash           string  `db:"hash"`
	UserID         db.Ref  `db:"user_id"`
	PoolID         db.Ref  `db:"agent_pool_id"`
	TeamID         db.Ref  `db:"team_id"`
	OrganizationID db.Ref  `db:"organization_id"`
	Description    string  `db:"description"`
	CreatedBy      string  `db:"created_by"`
	CreatedAt      db.Time `db:"created_at"`
	ExpiresAt      db.Time `db:"expires_at"`
	LastUsedAt     db.Time `db:"last_used_at"`
	// AuditOnly marks a token of an organization's that can only read its audit trail.
	AuditOnly bool `db:"audit_only"`

	// Secret is known only to the call that made the token.
	Secret string `db:"-"`
}

var tokens = db.NewTable[Token]("tokens", `id hash user_id agent_pool_id team_id organization_id description created_by created_at expires_at last_used_at audit_only`)

func (t *Token) describe() string {
	owner := "of " + string(cmp.Or(t.UserID, t.PoolID, t.TeamID, t.OrganizationID))
	if t.AuditOnly {
		owner += ", for its audit trail"
	}
	return audit.About(owner, t.Description)
}

// TokenOptions describe a new token.
type TokenOptions struct {
	Description string  `json:"description"`
	ExpiresAt   db.Time `json:"expired-at"`
}

// Owner is whose token it is: a user's, else a pool's or a team's within an
// organization, else the organization's own.
type Owner struct {
	UserID, PoolID, TeamID, OrganizationID string
	// AuditOnly limits an organization's own token to reading its audit trail.
	AuditOnly bool
}

// prefix lets people and secret scanners tell the kinds of token apart.
func (o Owner) prefix() string {
	switch {
	case o.UserID != "":
		return "hlu_"
	case o.PoolID != "":
		return "hla_"
	case o.TeamID != "":
		return "hlt_"
	default:
		return "hlo_"
	}
}

// CreateToken gives a user a new token.
func (s *Service) CreateToken(ctx context.Context, caller *access.Caller, userID string, options TokenOptions) (*Token, error) {
	if _, err := s.User(ctx, caller, userID); err != nil {
		return nil, err
	}
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Token, error) {
		return Issue(ctx, tx, caller, Owner{UserID: userID}, options)
	})
}

// Issue makes a token for a caller who has been authorized.
func Issue(ctx context.Context, tx *db.Tx, caller *access.Caller, owner Owner, options TokenOptions) (*Token, error) {
	if err := errs.CheckText("description", options.Description, 512); err != nil {
		return nil, err
	}
	if options.ExpiresAt != 0 && options.ExpiresAt <= tx.Now {
		return nil, errs.Field("expired-at", "must be in the future")
	}
	if options.ExpiresAt == 0 && owner.PoolID == "" {
		options.ExpiresAt = db.At(tx.Now.Time().AddDate(defaultYears, 0, 0))
	}
	secret := id.NewSecret(owner.prefix())
	token := &Token{
		ID: id.New("at"), Hash: id.Hash(secret), Secret: secret, UserID: db.Ref(owner.UserID), PoolID: db.Ref(owner.PoolID), TeamID: db.Ref(owner.TeamID),
		Description: options.Description, CreatedBy: caller.ID, CreatedAt: tx.Now, ExpiresAt: options.ExpiresAt,
	}
	if owner == (Owner{OrganizationID: owner.OrganizationID, AuditOnly: owner.AuditOnly}) {
		token.OrganizationID, token.AuditOnly = db.Ref(owner.OrganizationID), owner.AuditOnly
	}
	if err := tokens.Insert(ctx, tx, token); err != nil {
		return nil, err
	}
	return token, audit.Record(ctx, tx, caller, audit.Entry{
		OrganizationID: owner.OrganizationID, Action: "token.create", ResourceID: token.ID, Detail: token.describe(),
	})
}

// Tokens lists a user's tokens, newest first.
func (s *Service) Tokens(ctx context.Context, caller *access.Caller, userID string, page db.Page) (db.List[Token], error) {
	if _, err := s.User(ctx, caller, userID); err != nil {
		return db.List[Token]{}, err
	}
	return db.Paged[Token](ctx, s.db, `SELECT * FROM tokens`, new(db.Filter).Where("user_id = ?", userID), "created_at DESC", page)
}

// Steward refuses a caller who may not manage the tokens of a team.
type Steward func(ctx context.Context, r db.Reader, caller *access.Caller, teamID string) error

// Token returns a token of any kind to whoever manages its owner.
func (s *Service) Token(ctx context.Context, caller *access.Caller, tokenID string) (*Token, error) {
	token, _, err := s.managedToken(ctx, s.db, caller, tokenID)
	return token, err
}

// RevokeToken ends a token at once.
func (s *Service) RevokeToken(ctx context.Context, caller *access.Caller, tokenID string) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		token, organizationID, err := s.managedToken(ctx, tx, caller, tokenID)
		if err != nil {
			return err
		}
		return Revoke(ctx, tx, caller, organizationID, token)
	})
}

// Revoke ends a token for a caller who has been authorized.
func Revoke(ctx context.Context, tx *db.Tx, caller *access.Caller, organizationID string, token *Token) error {
	if err := tx.Exec(ctx, `DELETE FROM tokens WHERE id = $1`, token.ID); err != nil {
		return err
	}
	return audit.Record(ctx, tx, caller, audit.Entry{OrganizationID: organizationID, Action: "token.revoke", ResourceID: token.ID, Detail: token.describe()})
}

func (s *Service) managedToken(ctx context.Context, r db.Reader, caller *access.Caller, tokenID string) (token *Token, organizationID string, err error) {
	type owned struct {
		Token
		Within db.Ref `db:"within"`
	}
	row, err := db.Need[owned](ctx, r, "token", `SELECT t.*, coalesce(t.organization_id, p.organization_id, m.organization_id) AS "within" FROM tokens t
		LEFT JOIN agent_pools p ON p.id = t.agent_pool_id LEFT JOIN teams m ON m.id = t.team_id WHERE t.id = $1`, tokenID)
	if err != nil {
		return nil, "", err
	}
	scope := access.Scope{OrganizationID: string(row.Within), Noun: "token", Name: tokenID}
	switch {
	case row.UserID != "":
		err = checkSelf(caller, string(row.UserID))
	case row.PoolID != "":
		err = caller.Check(access.ManageAgents, scope)
	case row.TeamID != "":
		err = s.steward(ctx, r, caller, string(row.TeamID))
	default:
		err = caller.Check(access.ManageOrganization, scope)
	}
	return &row.Token, scope.OrganizationID, access.Through(err, "token", tokenID)
}

// Presented is a token that a request came with.
type Presented struct {
	Token
	// User has only what decides a caller's rights, and is zero unless the token is a user's.
	User User `db:"user"`
}

// Verify returns the token whose secret this is, and notes its use.
func Verify(ctx context.Context, database *db.DB, secret string) (*Presented, error) {
	token, err := findToken(ctx, database, secret)
	now := database.Now()
	switch {
	case err != nil:
		return nil, err
	case token == nil:
		return nil, errs.New(errs.Unauthenticated, "the token is not known to this server: it is mistyped, or was revoked")
	case token.ExpiresAt != 0 && token.ExpiresAt <= now:
		return nil, errs.New(errs.Unauthenticated, "the token expired at %s", token.ExpiresAt.Time().Format(time.RFC3339))
	case token.LastUsedAt.Add(lastUsePrecision) > now:
		return token, nil
	}
	// Reading must go on working when the database cannot be written, on a full disk say.
	_ = database.Write(ctx, func(tx *db.Tx) error {
		return tx.Exec(ctx, `UPDATE tokens SET last_used_at = $1 WHERE id = $2`, tx.Now, token.ID)
	})
	return token, nil
}

func findToken(ctx context.Context, r db.Reader, secret string) (*Presented, error) {
	return db.Find[Presented](ctx, r, `SELECT t.*, coalesce(u.id, '') AS "user.id", coalesce(u.username, '') AS "user.username",
		u.site_admin IS TRUE AS "user.site_admin", u.suspended IS TRUE AS "user.suspended"
		FROM tokens t LEFT JOIN users u ON u.id = t.user_id WHERE t.hash = $1`, id.Hash(secret))
}
