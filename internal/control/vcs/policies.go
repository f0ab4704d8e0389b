package vcs

import (
	"context"

	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/jobs"
)

// This file is for policy sets what modules.go is for modules.

// OnPolicySync is OnModuleSync for policy sets. If it fails, its error is the repository's PolicyTrouble.
func (s *Service) OnPolicySync(work func(context.Context, *Link) error) { s.onPolicySync = work }

func (s *Service) syncPolicies(ctx context.Context, job jobs.Job[struct{}]) error {
	return s.syncApart(ctx, job.Lane, s.onPolicySync, "policy_trouble", func(r *Repository) string { return r.PolicyTrouble })
}

// WakePolicies has a sync of a repository's policy sets begin after tx has committed.
func (s *Service) WakePolicies(ctx context.Context, tx *db.Tx, repositoryID string) error {
	return errs.First(s.policySyncs.Enqueue(ctx, tx, repositoryID, struct{}{}), s.policySyncs.Hasten(ctx, tx, repositoryID))
}

// LocateForPolicies is LocateForModule for a policy set.
func (s *Service) LocateForPolicies(ctx context.Context, organizationID, tokenID, identifier string) (*workspace.Location, error) {
	return s.locateForAll(ctx, "a policy set", organizationID, tokenID, identifier)
}

// checkNoPolicies refuses to take a connection from the policy sets that use it.
func checkNoPolicies(ctx context.Context, tx *db.Tx, connectionID string) error {
	name, err := db.Find[string](ctx, tx, `SELECT s.name FROM policy_sets s JOIN repositories r ON r.id = s.repository_id
		WHERE r.connection_id = $1 ORDER BY 1 LIMIT 1`, connectionID)
	if name == nil {
		return err
	}
	return errs.New(errs.Conflict, "the policy set %s gets its policies through the connection: disconnect or delete the set first", *name)
}
