package vcs

import (
	"context"
	"fmt"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// Repository is one that workspaces, modules or policy sets follow through a connection. It is there
// from the first one's arrival until the last one leaves.
type Repository struct {
	ID           string `db:"id"`
	ConnectionID string `db:"connection_id"`
	// Identifier is its path, as its forge spells it.
	Identifier string `db:"identifier"`
	CloneURL   string `db:"clone_url"`
	// WebURL is empty for plain Git.
	WebURL        string `db:"web_url"`
	DefaultBranch string `db:"default_branch"`
	// Trouble is why the last sync of its workspaces failed. Its modules and its policy sets have their own.
	Trouble       string `db:"trouble"`
	ModuleTrouble string `db:"module_trouble"`
	PolicyTrouble string `db:"policy_trouble"`

	SealedSecret []byte `db:"sealed_secret"`
	// HookURL is where the forge was last told to send events, if it has been.
	HookURL string `db:"hook_url"`
	// HookTrouble is why there may be no webhook, so that changes wait for a poll.
	HookTrouble string  `db:"hook_trouble"`
	HookDueAt   db.Time `db:"hook_due_at"`
	// HeardAt is when a webhook last arrived.
	HeardAt        db.Time `db:"heard_at"`
	PollDueAt      db.Time `db:"poll_due_at"`
	ThrottledUntil db.Time `db:"throttled_until"`
	CreatedAt      db.Time `db:"created_at"`

	OrganizationID string   `db:"organization_id"`
	Organization   string   `db:"organization"`
	Provider       Provider `db:"provider"`
	Followers      int      `db:"followers"`
}

const selectRepositories = `SELECT r.*, o.id AS organization_id, o.name AS organization, c.provider,
	(SELECT count(*) FROM workspaces WHERE repository_id = r.id) AS followers
	FROM repositories r JOIN vcs_connections c ON c.id = r.connection_id JOIN organizations o ON o.id = c.organization_id`

// LoadRepository returns a repository, with no check of permission.
func LoadRepository(ctx context.Context, r db.Reader, repositoryID string) (*Repository, error) {
	return db.Need[Repository](ctx, r, "repository", selectRepositories+` WHERE r.id = $1`, repositoryID)
}

func (s *Service) loadRepository(ctx context.Context, reader db.Reader, repositoryID string) (*Repository, *Connection, error) {
	r, err := LoadRepository(ctx, reader, repositoryID)
	if err != nil {
		return nil, nil, err
	}
	c, err := s.load(ctx, reader, r.ConnectionID)
	return r, c, err
}

// followed is a filter on repositories r: those of a workspace that the caller may see.
func followed(caller *access.Caller, organizationID string) *db.Filter {
	return new(db.Filter).Exists(`SELECT 1 FROM workspaces w`, workspace.Visible(caller, organizationID).Where("w.repository_id = r.id"))
}

// Find returns a repository to whoever can see a workspace that follows it.
func (s *Service) Find(ctx context.Context, caller *access.Caller, organization, identifierOrID string) (*Repository, error) {
	o, err := org.Authorize(ctx, s.DB, caller, organization, access.BrowseOrganization)
	if err != nil {
		return nil, err
	}
	found, err := db.All[Repository](ctx, s.DB, selectRepositories,
		followed(caller, o.ID).Where("r.id = ? OR lower(r.identifier) IN (lower(?), lower(?))", identifierOrID, identifierOrID, identifierOrID+".git"), "r.created_at")
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, errs.New(errs.NotFound, "no workspace of %s that you may see follows a repository %.200q", o.Name, identifierOrID)
	case len(found) > 1:
		_, ids := db.Index(db.List[Repository]{Items: found}.Pointers(), func(r *Repository) string { return r.ID })
		return nil, errs.New(errs.Invalid, "%.200q is followed through more than one connection: name one of %s", identifierOrID, strings.Join(ids, ", "))
	}
	return &found[0], nil
}

// Followed lists a connection's repositories that are in use: all of them for
// those who manage connections, else those that Find would return.
func (s *Service) Followed(ctx context.Context, caller *access.Caller, connectionID string) ([]Repository, error) {
	c, err := s.Get(ctx, caller, connectionID)
	if err != nil {
		return nil, err
	}
	filter := new(db.Filter)
	if !caller.Can(access.ManageGit, c.Scope()) {
		filter = followed(caller, string(c.OrganizationID))
	}
	return db.All[Repository](ctx, s.DB, selectRepositories, filter.Where("c.id = ?", c.ID), "lower(r.identifier)")
}

// MaxOffered is the most repositories that Offered returns.
const MaxOffered = 100

// Offered lists the repositories whose names contain search, of those that a
// workspace could follow. Plain Git can tell only of the ones in use.
func (s *Service) Offered(ctx context.Context, caller *access.Caller, connectionID, search string) ([]forge.Repository, error) {
	c, err := s.Get(ctx, caller, connectionID)
	if err != nil {
		return nil, err
	}
	if err := errs.First(c.checkLinker(ctx, s.DB, caller), checkLine("search", search, 200)); err != nil {
		return nil, err
	}
	if c.Provider == Git {
		return db.All[forge.Repository](ctx, s.DB, `SELECT identifier AS name, default_branch AS defaultbranch, clone_url AS cloneurl FROM repositories`,
			new(db.Filter).Where("connection_id = ?", c.ID).Match("identifier", "*"+search+"*"), fmt.Sprint("identifier LIMIT ", MaxOffered))
	}
	f, err := s.forge(c)
	if err != nil {
		return nil, err
	}
	found, err := f.Repositories(ctx, search, MaxOffered)
	if err != nil {
		// No 429 or 5xx, which clients would repeat without a word.
		return nil, errs.First(s.doubt(ctx, c.ID, err), errs.New(errs.Invalid, "connection %q could not list its repositories: %s", c.Name, explain(err)))
	}
	return found, nil
}
