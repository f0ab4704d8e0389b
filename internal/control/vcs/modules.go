package vcs

import (
	"context"
	"errors"

	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/jobs"
)

// This file is what the registry needs, whose modules follow repositories too.

// OnModuleSync is OnSync for the modules that follow a repository. Theirs is a job of
// its own, so that neither they nor its workspaces wait for the others' work or retries.
// If it fails, its error is the repository's ModuleTrouble.
func (s *Service) OnModuleSync(work func(context.Context, *Link) error) { s.onModuleSync = work }

func (s *Service) syncModules(ctx context.Context, job jobs.Job[struct{}]) error {
	return s.syncApart(ctx, job.Lane, s.onModuleSync, "module_trouble", func(r *Repository) string { return r.ModuleTrouble })
}

// syncApart does a sync that keeps its trouble in a column of its own.
func (s *Service) syncApart(ctx context.Context, repositoryID string, work func(context.Context, *Link) error, column string, trouble func(*Repository) string) error {
	r, err := LoadRepository(ctx, s.DB, repositoryID)
	if err != nil {
		return unlessGone(err)
	}
	failure := s.attempt(ctx, r, work)
	if errors.Is(ctx.Err(), context.Canceled) { // the server is stopping
		return ctx.Err()
	}
	if failure == nil && trouble(r) == "" {
		return nil
	}
	ctx = context.WithoutCancel(ctx)
	err = s.DB.Write(ctx, func(tx *db.Tx) error {
		return tx.Exec(ctx, `UPDATE repositories SET `+column+` = $2 WHERE id = $1`, r.ID, explain(failure))
	})
	return errors.Join(failure, err, s.doubt(ctx, r.ConnectionID, failure))
}

// WakeModules has a sync of a repository's modules begin after tx has committed.
func (s *Service) WakeModules(ctx context.Context, tx *db.Tx, repositoryID string) error {
	return errs.First(s.moduleSyncs.Enqueue(ctx, tx, repositoryID, struct{}{}), s.moduleSyncs.Hasten(ctx, tx, repositoryID))
}

// syncsOf returns the kinds of sync that a repository needs.
func (s *Service) syncsOf(ctx context.Context, tx *db.Tx, repositoryID string) ([]jobs.Kind[struct{}], error) {
	followers, err := db.Select[string](ctx, tx, `SELECT 'module' FROM registry_modules WHERE repository_id = $1
		UNION SELECT 'policy' FROM policy_sets WHERE repository_id = $1 ORDER BY 1`, repositoryID)
	kinds := []jobs.Kind[struct{}]{s.syncs}
	for _, follower := range followers {
		kinds = append(kinds, map[string]jobs.Kind[struct{}]{"module": s.moduleSyncs, "policy": s.policySyncs}[follower])
	}
	return kinds, err
}

// LocateForModule is Locate for a module. Every project reads that, so its connection must serve them all.
func (s *Service) LocateForModule(ctx context.Context, organizationID, tokenID, identifier string) (*workspace.Location, error) {
	return s.locateForAll(ctx, "a module", organizationID, tokenID, identifier)
}

func (s *Service) locateForAll(ctx context.Context, follower, organizationID, tokenID, identifier string) (*workspace.Location, error) {
	narrow, err := db.Find[string](ctx, s.DB, `SELECT name FROM vcs_connections WHERE token_id = $1 AND organization_id = $2 AND NOT organization_scoped`, tokenID, organizationID)
	if err != nil {
		return nil, err
	}
	if narrow != nil {
		return nil, errs.Field("vcs-repo", "uses connection %q, which is kept for some projects: %s needs one that serves the whole organization", *narrow, follower)
	}
	return s.Locate(ctx, organizationID, "", tokenID, identifier)
}

// checkNoModules refuses to take a connection from the modules that use it.
func checkNoModules(ctx context.Context, tx *db.Tx, connectionID string) error {
	name, err := db.Find[string](ctx, tx, `SELECT m.name || '/' || m.provider FROM registry_modules m JOIN repositories r ON r.id = m.repository_id
		WHERE r.connection_id = $1 ORDER BY 1 LIMIT 1`, connectionID)
	if name == nil {
		return err
	}
	return errs.New(errs.Conflict, "the registry's module %s gets its versions through the connection: delete the module first", *name)
}
