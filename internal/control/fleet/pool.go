// Package fleet keeps agent pools, their tokens and the agents that join them.
package fleet

import (
	"context"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/prose"
)

// Pool is a group of agents that share tokens and work.
type Pool struct {
	ID             string `db:"id"`
	OrganizationID string `db:"organization_id"`
	Name           string `db:"name" audit:"name"`
	// OrganizationScoped opens the pool to every workspace that is not excluded.
	OrganizationScoped bool `db:"organization_scoped" audit:"organization-scoped"`
	// ManagedBy lets a program, such as the operator, know a pool as its own.
	ManagedBy string  `db:"managed_by" audit:"managed-by"`
	CreatedAt db.Time `db:"created_at"`

	Organization string `db:"organization"`
	// AgentCount counts the agents that have not left or failed.
	AgentCount int   `db:"-"`
	Rules      Rules `db:"-"`
	// Workspaces lists those that are assigned to the pool.
	Workspaces []string `db:"-"`
}

var pools = db.NewTable[Pool]("agent_pools", `id organization_id name organization_scoped managed_by created_at`)

const selectPools = `SELECT p.*, o.name AS organization FROM agent_pools p JOIN organizations o ON o.id = p.organization_id`

// PoolSettings change a pool. A nil field is left alone.
type PoolSettings struct {
	Name               *string `json:"name"`
	OrganizationScoped *bool   `json:"organization-scoped"`
	ManagedBy          *string `json:"managed-by"`

	AllowedWorkspaces  *[]string `json:"-"`
	AllowedProjects    *[]string `json:"-"`
	ExcludedWorkspaces *[]string `json:"-"`
}

// Service manages pools and agents.
type Service struct {
	db           *db.DB
	builtInToken string
	roll         roll
}

// NewService returns a Service.
func NewService(database *db.DB) *Service {
	return &Service{db: database, builtInToken: id.NewSecret("hlb_")}
}

// CreatePool makes a pool.
func (s *Service) CreatePool(ctx context.Context, caller *access.Caller, organization string, settings PoolSettings) (*Pool, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Pool, error) {
		o, err := org.Authorize(ctx, tx, caller, organization, access.ManageAgents)
		if err != nil {
			return nil, err
		}
		p := &Pool{ID: id.New("apool"), OrganizationID: o.ID, Organization: o.Name, OrganizationScoped: true, CreatedAt: tx.Now}
		before := *p
		if err := p.save(ctx, tx, settings, pools.Insert); err != nil {
			return nil, err
		}
		return p, p.record(ctx, tx, caller, "agent-pool.create", audit.Changes(&before, p))
	})
}

// UpdatePool changes a pool. It refuses to shut out a workspace that uses it.
func (s *Service) UpdatePool(ctx context.Context, caller *access.Caller, poolID string, settings PoolSettings) (*Pool, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Pool, error) {
		p, err := editPool(ctx, tx, caller, poolID)
		if err != nil {
			return nil, err
		}
		before := *p
		if err := p.save(ctx, tx, settings, pools.Update); err != nil {
			return nil, err
		}
		return p, p.record(ctx, tx, caller, "agent-pool.update", audit.Changes(&before, p))
	})
}

func (p *Pool) save(ctx context.Context, tx *db.Tx, settings PoolSettings, write func(context.Context, *db.Tx, *Pool) error) error {
	db.Set(&p.Name, settings.Name)
	db.Set(&p.OrganizationScoped, settings.OrganizationScoped)
	db.Set(&p.ManagedBy, settings.ManagedBy)
	db.Set(&p.Rules.AllowedWorkspaces, settings.AllowedWorkspaces)
	db.Set(&p.Rules.AllowedProjects, settings.AllowedProjects)
	db.Set(&p.Rules.ExcludedWorkspaces, settings.ExcludedWorkspaces)
	if strings.TrimSpace(p.Name) == "" {
		return errs.Field("name", "is required")
	}
	if err := errs.First(errs.CheckText("name", p.Name, 255), errs.CheckText("managed-by", p.ManagedBy, 255)); err != nil {
		return err
	}
	if err := write(ctx, tx, p); err != nil {
		return db.Taken(err, "name", p.Name)
	}
	return p.saveRules(ctx, tx)
}

// DeletePool removes a pool that no workspace uses, with its tokens and agents.
func (s *Service) DeletePool(ctx context.Context, caller *access.Caller, poolID string) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		p, err := editPool(ctx, tx, caller, poolID)
		if err != nil {
			return err
		}
		if len(p.Workspaces) > 0 {
			return errs.New(errs.Invalid, "agent pool %q is still used by %s, such as %s: choose another pool there first",
				p.Name, prose.Count(len(p.Workspaces), "workspace"), p.Workspaces[0])
		}
		relying, err := db.Find[string](ctx, tx, `SELECT 'organization ' || name FROM organizations WHERE agent_pool_id = $1
			UNION ALL SELECT 'project ' || name FROM projects WHERE agent_pool_id = $1 ORDER BY 1 LIMIT 1`, p.ID)
		if err != nil {
			return err
		}
		if relying != nil {
			return errs.New(errs.Invalid, "agent pool %q is the default of %s: choose another default first", p.Name, *relying)
		}
		if err := tx.Exec(ctx, `DELETE FROM agent_pools WHERE id = $1`, p.ID); err != nil {
			return err
		}
		return p.record(ctx, tx, caller, "agent-pool.delete", "")
	})
}

// Pool returns a pool.
func (s *Service) Pool(ctx context.Context, caller *access.Caller, poolID string) (*Pool, error) {
	p, err := authorizePool(ctx, s.db, caller, poolID, access.BrowseOrganization)
	if err != nil {
		return nil, err
	}
	return p, describe(ctx, s.db, s.db.Now(), p)
}

// PoolFilter narrows a list of pools. Zero fields match all.
type PoolFilter struct {
	Search string
	// AllowedWorkspace and AllowedProject keep the pools that are open to the
	// workspace or project of that name.
	AllowedWorkspace, AllowedProject string
	// Sort knows "name" and "created-at".
	Sort db.Sort
}

// Pools lists an organization's pools by name.
func (s *Service) Pools(ctx context.Context, caller *access.Caller, organization string, f PoolFilter, page db.Page) (db.List[Pool], error) {
	o, err := org.Authorize(ctx, s.db, caller, organization, access.BrowseOrganization)
	if err != nil {
		return db.List[Pool]{}, err
	}
	filter := new(db.Filter).Where("p.organization_id = ?", o.ID).Match("p.name", "*"+f.Search+"*")
	if f.AllowedWorkspace != "" {
		filter.Where(`EXISTS (SELECT 1 FROM workspaces w WHERE w.organization_id = p.organization_id
			AND lower(w.name) = lower(?) AND `+poolAdmitsWorkspace+`)`, f.AllowedWorkspace)
	}
	if f.AllowedProject != "" {
		filter.Where(`p.organization_scoped OR EXISTS (SELECT 1 FROM agent_pool_rules r JOIN projects j ON j.id = r.project_id
			WHERE r.agent_pool_id = p.id AND lower(j.name) = lower(?))`, f.AllowedProject)
	}
	order := f.Sort.Order(map[string]string{"name": "lower(p.name)", "created-at": "p.created_at"}, "lower(p.name)")
	list, err := db.Paged[Pool](ctx, s.db, selectPools, filter, order, page)
	if err != nil {
		return list, err
	}
	return list, describe(ctx, s.db, s.db.Now(), list.Pointers()...)
}

// CreateToken makes a token with which agents join a pool.
func (s *Service) CreateToken(ctx context.Context, caller *access.Caller, poolID string, options identity.TokenOptions) (*identity.Token, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*identity.Token, error) {
		p, err := authorizePool(ctx, tx, caller, poolID, access.ManageAgents)
		if err != nil {
			return nil, err
		}
		return identity.Issue(ctx, tx, caller, identity.Owner{PoolID: p.ID, OrganizationID: p.OrganizationID}, options)
	})
}

// Tokens lists a pool's tokens, newest first.
func (s *Service) Tokens(ctx context.Context, caller *access.Caller, poolID string, page db.Page) (db.List[identity.Token], error) {
	if _, err := authorizePool(ctx, s.db, caller, poolID, access.ManageAgents); err != nil {
		return db.List[identity.Token]{}, err
	}
	return db.Paged[identity.Token](ctx, s.db, `SELECT * FROM tokens`, new(db.Filter).Where("agent_pool_id = ?", poolID), "created_at DESC", page)
}

func authorizePool(ctx context.Context, r db.Reader, caller *access.Caller, poolID string, permission access.Permission) (*Pool, error) {
	p, err := db.Need[Pool](ctx, r, "agent pool", selectPools+` WHERE p.id = $1`, poolID)
	if err != nil {
		return nil, err
	}
	return p, caller.Check(permission, access.Scope{OrganizationID: p.OrganizationID}.As("agent pool", poolID))
}

func editPool(ctx context.Context, tx *db.Tx, caller *access.Caller, poolID string) (*Pool, error) {
	if err := tx.Lock(ctx, "agent_pools", poolID); err != nil {
		return nil, err
	}
	p, err := authorizePool(ctx, tx, caller, poolID, access.ManageAgents)
	if err != nil {
		return nil, err
	}
	return p, describe(ctx, tx, tx.Now, p)
}

func (p *Pool) record(ctx context.Context, tx *db.Tx, caller *access.Caller, action, changes string) error {
	return audit.Record(ctx, tx, caller, audit.Entry{OrganizationID: p.OrganizationID, Action: action, ResourceID: p.ID, Detail: audit.About(p.Name, changes)})
}
