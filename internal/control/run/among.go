package run

import (
	"context"
	"slices"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/platform/db"
)

// Among returns those of some runs that the caller may read.
func (s *Service) Among(ctx context.Context, caller *access.Caller, runIDs []string) ([]Run, error) {
	found, err := db.All[Run](ctx, s.DB, selectRuns, db.In(new(db.Filter), "r.id", runIDs), "r.id")
	if err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(found, func(r Run) bool { return !caller.Can(access.ReadRuns, r.Scope()) })
	return found, s.explain(ctx, db.List[Run]{Items: found}.Pointers()...)
}

// Author is what a run's readers may know of the user who started it.
type Author struct {
	ID       string `db:"id"`
	Username string `db:"username"`
}

// Authors returns the users who started those of some runs that the caller may read.
func (s *Service) Authors(ctx context.Context, caller *access.Caller, list []Run) ([]Author, error) {
	var userIDs []string
	for _, r := range list {
		if caller.Can(access.ReadRuns, r.Scope()) {
			userIDs = append(userIDs, r.CreatedByID)
		}
	}
	return db.All[Author](ctx, s.DB, `SELECT id, username FROM users`, db.In(new(db.Filter), "id", userIDs), "id")
}
