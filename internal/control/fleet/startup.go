package fleet

import (
	"context"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

// EnsurePool makes a pool unless it exists, and lets agents join it with the
// chosen token, in place of the one that an earlier call chose.
func (s *Service) EnsurePool(ctx context.Context, caller *access.Caller, organization, name, token string) (p *Pool, created bool, err error) {
	err = s.db.Write(ctx, func(tx *db.Tx) error {
		// Holding the organization makes servers that start together take turns.
		o, err := org.Edit(ctx, tx, caller, organization, access.ManageAgents)
		if err != nil {
			return err
		}
		if p, err = db.Find[Pool](ctx, tx, selectPools+` WHERE o.id = $1 AND lower(p.name) = lower($2)`, o.ID, name); err != nil {
			return err
		}
		if created = p == nil; created {
			p = &Pool{ID: id.New("apool"), OrganizationID: o.ID, Organization: o.Name, OrganizationScoped: true, CreatedAt: tx.Now}
			if err := errs.First(p.save(ctx, tx, PoolSettings{Name: &name}, pools.Insert), p.record(ctx, tx, caller, "agent-pool.create", "")); err != nil {
				return err
			}
		}
		return identity.ChoosePoolToken(ctx, tx, caller, identity.Owner{PoolID: p.ID, OrganizationID: o.ID}, token)
	})
	return p, created, err
}
