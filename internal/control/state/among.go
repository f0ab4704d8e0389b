package state

import (
	"context"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/workspace"
)

// Among returns those of some versions that the caller may read.
func (s *Service) Among(ctx context.Context, caller *access.Caller, versionIDs []string) ([]Version, error) {
	return workspace.Within[Version](ctx, s.db, caller, access.ReadState, "state_versions", versionIDs)
}
