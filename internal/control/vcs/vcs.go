// Package vcs keeps an organization's connections to Git servers, and the
// repositories that its workspaces follow.
//
// It decides when a repository is synced, and leaves what a sync does to OnSync.
// A webhook is only a wake-up: polling queues the same sync, so a lost one adds
// nothing but delay.
package vcs

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/notify"
	"github.com/headland-iac/headland/internal/gitrepo"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/jobs"
	"github.com/headland-iac/headland/internal/platform/outbound"
	"github.com/headland-iac/headland/internal/platform/seal"
	"github.com/headland-iac/headland/internal/platform/size"
)

// Dependencies are what Service works with.
type Dependencies struct {
	DB             *db.DB
	Keys           *seal.Keys
	Queue          *jobs.Queue
	Network        *outbound.Network
	Configurations *configuration.Service
	Notifications  *notify.Service
}

// Config is what an administrator can set.
type Config struct {
	// CacheDir holds a bare clone of each repository. It may be lost at any time.
	CacheDir     string
	PollInterval time.Duration
	Limits       gitrepo.Limits
}

// Service manages connections and repositories.
type Service struct {
	Dependencies
	config  Config
	siteURL string
	client  *http.Client
	clones  *gitrepo.Store

	onSync, onModuleSync, onPolicySync func(context.Context, *Link) error

	syncs       jobs.Kind[struct{}]
	moduleSyncs jobs.Kind[struct{}]
	policySyncs jobs.Kind[struct{}]
	checks      jobs.Kind[struct{}]
	hooks       jobs.Kind[hookOrder]

	mu sync.Mutex
	// forges are kept by connection, for the tokens and answers that they cache.
	forges map[string]cachedForge
}

// NewService returns a Service whose links and webhooks start with siteURL.
func NewService(dependencies Dependencies, siteURL string, config Config) *Service {
	s := &Service{Dependencies: dependencies, config: config, siteURL: siteURL, forges: map[string]cachedForge{}}
	s.client = s.Network.Client(outbound.Limits{Timeout: 20 * time.Second, MaxAnswer: 32 * size.MB, Redirects: 3})
	s.clones = gitrepo.NewStore(config.CacheDir, s.Network, config.Limits)
	s.onSync = func(context.Context, *Link) error { return nil }
	s.onModuleSync, s.onPolicySync = s.onSync, s.onSync
	syncing := jobs.Policy{Timeout: 10 * time.Minute, Patience: 24 * time.Hour, Coalesce: true}
	s.syncs = jobs.Register(s.Queue, "repository-sync", syncing, s.sync)
	s.moduleSyncs = jobs.Register(s.Queue, "module-sync", syncing, s.syncModules)
	s.policySyncs = jobs.Register(s.Queue, "policy-sync", syncing, s.syncPolicies)
	s.checks = jobs.Register(s.Queue, "connection-check", jobs.Policy{Timeout: 2 * time.Minute, Patience: outagePatience}, s.check)
	s.hooks = jobs.Register(s.Queue, "repository-hook", jobs.Policy{Timeout: 2 * time.Minute, Patience: 24 * time.Hour}, s.tendHook)
	return s
}

// UpkeepInterval is how often Upkeep should be called.
func (s *Service) UpkeepInterval() time.Duration { return min(s.config.PollInterval/4, 5*time.Second) }

// Upkeep queues the polls, checks and repairs that are due, and removes what
// deleted workspaces and organizations left. Any number of servers may call it.
func (s *Service) Upkeep(ctx context.Context) error {
	return errors.Join(s.sweep(ctx), s.poll(ctx), s.queueHooks(ctx), s.queueChecks(ctx))
}

// takeDue puts off by a period each row whose time in a column has come, and
// calls work in the same transaction. Of several servers, one gets each row.
func (s *Service) takeDue(ctx context.Context, table, column string, period time.Duration, work func(tx *db.Tx, rowID string) error) error {
	due, err := db.Select[string](ctx, s.DB, `SELECT id FROM `+table+` WHERE `+column+` <= $1`, s.DB.Now())
	for _, rowID := range due {
		err = errors.Join(err, s.DB.Write(ctx, func(tx *db.Tx) error {
			taken, err := db.Find[string](ctx, tx, `UPDATE `+table+` SET `+column+` = $3 WHERE id = $1 AND `+column+` <= $2 RETURNING id`,
				rowID, tx.Now, tx.Now.Add(period))
			if taken == nil {
				return err
			}
			return work(tx, rowID)
		}))
	}
	return err
}

// enqueueIfIdle leaves alone a lane that is at work or waits to retry.
func enqueueIfIdle[T any](ctx context.Context, tx *db.Tx, kind jobs.Kind[T], lane string, payload T) error {
	if waiting, err := kind.Unfinished(ctx, tx, []string{lane}, 1); err != nil || len(waiting) > 0 {
		return err
	}
	return kind.Enqueue(ctx, tx, lane, payload)
}

// explain words a failure for a row that people read.
func explain(err error) string {
	switch {
	case err == nil:
		return ""
	case errors.Is(err, context.DeadlineExceeded):
		return "it did not finish in time"
	default:
		return fmt.Sprintf("%.1000s", errs.Scrub(err.Error()))
	}
}
