package vcs

import (
	"context"

	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// This file is what the registry needs, whose modules follow repositories too.

// OnModuleSync adds to what OnSync has set. That is left out for a repository
// that no workspace follows, whose merge requests are none of Headland's business.
func (s *Service) OnModuleSync(modules func(context.Context, *Link) error) {
	workspaces := s.onSync
	s.onSync = func(ctx context.Context, link *Link) (err error) {
		if link.Followers > 0 {
			err = workspaces(ctx, link)
		}
		return errs.First(err, modules(ctx, link))
	}
}

// LocateForModule is Locate for a module. Every project reads that, so its connection must serve them all.
func (s *Service) LocateForModule(ctx context.Context, organizationID, tokenID, identifier string) (*workspace.Location, error) {
	narrow, err := db.Find[string](ctx, s.DB, `SELECT name FROM vcs_connections WHERE token_id = $1 AND organization_id = $2 AND NOT organization_scoped`, tokenID, organizationID)
	if err != nil {
		return nil, err
	}
	if narrow != nil {
		return nil, errs.Field("vcs-repo", "uses connection %q, which is kept for some projects: a module needs one that serves the whole organization", *narrow)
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
