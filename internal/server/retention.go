package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/headland-iac/headland/internal/backup"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
)

// Retention is what a server removes in time. Its tags are those of the command line.
type Retention struct {
	KeepLogs     time.Duration `group:"Retention" default:"0" help:"How long a run's logs are kept after it ends, such as 2160h for 90 days; 0 for good."`
	KeepPlans    time.Duration `group:"Retention" default:"0" help:"How long a run's plan is kept after it ends; 0 for good."`
	KeepArchives time.Duration `group:"Retention" default:"0" help:"How long a configuration's files are kept after their last use, unless the workspace needs them; 0 for good."`
}

func (r Retention) check() error {
	for flag, keep := range map[string]time.Duration{"logs": r.KeepLogs, "plans": r.KeepPlans, "archives": r.KeepArchives} {
		// Or 6m, meant as months, would remove everything.
		if keep != 0 && keep < time.Hour {
			return fmt.Errorf("--keep-%s must be at least 1h, such as 2160h for 90 days, or 0 for good", flag)
		}
	}
	return nil
}

func (r Retention) periods() run.Retention {
	return run.Retention{Logs: r.KeepLogs, Plans: r.KeepPlans, Archives: r.KeepArchives}
}

// checkBlobs keeps a server from working with a blob store that is not its database's.
func (s *Server) checkBlobs(ctx context.Context, database *db.DB, blobs *blob.Store) error {
	err := backup.CheckStore(ctx, database, blobs)
	if err == nil {
		err = backup.ClaimStore(ctx, blobs)
	}
	if errors.Is(err, backup.ErrWrongStore) && !s.AcceptMissingBlobs {
		return fmt.Errorf("%w; if they are lost for good, --accept-missing-blobs starts without them", err)
	}
	if err != nil { // a store that fails may yet recover
		s.Log.WarnContext(ctx, "blobs cannot be read; `headland admin verify` lists them", "error", err)
	}
	return nil
}

// collectOrphans lets its first turn pass, since a start has enough to do without listing the store.
func (s *services) collectOrphans(log *slog.Logger) func(context.Context) error {
	started := false
	return func(ctx context.Context) error {
		if !started {
			started = true
			return nil
		}
		count, err := backup.CollectOrphans(ctx, s.db, s.blobs, time.Now())
		if err == nil && count > 0 {
			log.InfoContext(ctx, "collected orphaned blobs", "count", count)
		}
		return err
	}
}
