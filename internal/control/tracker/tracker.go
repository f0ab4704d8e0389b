// Package tracker turns what happens in a repository into rollouts, and tells
// the repository's forge what came of them.
//
// It acts on what is, never on events: a sync reads the forge and Git, and makes
// the rows match. So a delivery that is lost, repeated or late changes nothing.
// Reports go the same way, in jobs of their own, so that no run waits for a forge.
package tracker

import (
	"sync"
	"time"

	"github.com/headland-iac/headland/internal/control/rollout"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/control/vcs"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/jobs"
	"github.com/headland-iac/headland/internal/platform/seal"
)

// Dependencies are what Service works with.
type Dependencies struct {
	DB       *db.DB
	Keys     *seal.Keys
	Queue    *jobs.Queue
	VCS      *vcs.Service
	Runs     *run.Service
	Rollouts *rollout.Service
}

// Service tracks repositories.
type Service struct {
	Dependencies
	siteURL string
	reports jobs.Kind[struct{}]

	mu sync.Mutex
	// quietUntil holds, by repository, when a forge that asked for a pause may hear from us again.
	quietUntil map[string]time.Time
}

// NewService returns a Service, which carries out the syncs. Its links start with siteURL.
func NewService(dependencies Dependencies, siteURL string) *Service {
	s := &Service{Dependencies: dependencies, siteURL: siteURL, quietUntil: map[string]time.Time{}}
	s.reports = jobs.Register(s.Queue, "forge-report", jobs.Policy{Timeout: 10 * time.Minute, Patience: 7 * 24 * time.Hour, Coalesce: true}, s.report)
	s.VCS.OnSync(s.sync)
	s.Rollouts.Listen(s.noteNews)
	return s
}
