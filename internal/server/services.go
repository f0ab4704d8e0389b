package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"github.com/headland-iac/headland/internal/archive"
	"github.com/headland-iac/headland/internal/control"
	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/control/policy"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/control/vcs"
	"github.com/headland-iac/headland/internal/gitrepo"
	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/outbound"
	"github.com/headland-iac/headland/internal/platform/seal"
	"github.com/headland-iac/headland/internal/platform/throttle"
	"github.com/headland-iac/headland/internal/transport/agentapi"
	"github.com/headland-iac/headland/internal/transport/tfeapi"
	"github.com/headland-iac/headland/internal/transport/web"
	"github.com/headland-iac/headland/internal/transport/webhook"
)

// The limit on requests from one address that fail to authenticate.
const (
	failuresPerSecond = 2
	failureBurst      = 200
)

// services is the control layer, and the storage beneath it.
type services struct {
	tfeapi.API
	pages   web.App
	db      *db.DB
	blobs   *blob.Store
	keep    run.Retention
	metrics *metrics
	// masterKey is the path of its file.
	masterKey string
}

func (s *Server) newServices(ctx context.Context, database *db.DB, site site) (*services, error) {
	keys, err := seal.Load(ctx, database, s.masterKey())
	if err != nil {
		return nil, err
	}
	location, err := s.blobs()
	if err != nil {
		return nil, err
	}
	blobs, err := blob.NewStore(location, keys)
	if err != nil {
		return nil, err
	}
	// A mistake in a bucket's settings would otherwise show only when a state is saved.
	if location.Dir == "" {
		if err := blobs.Ping(ctx); err != nil {
			return nil, err
		}
	}
	if err := s.checkBlobs(ctx, database, blobs); err != nil {
		return nil, err
	}
	relay, err := s.relay()
	if err != nil {
		return nil, err
	}
	mirrorConfig, err := s.mirrorConfig()
	if err != nil {
		return nil, err
	}
	metrics := newMetrics()
	api := tfeapi.API{
		Services: control.New(database, blobs, keys, control.Config{
			URL: site.url.String(), Guard: outbound.Guard{Allow: s.OutboundAllow}, Relay: relay, IdentityKeyRotation: s.IdentityKeyRotation,
			MaxState: s.MaxStateSize, MaxVariable: s.MaxVariableSize, DriftInterval: s.DriftInterval,
			Archives: configuration.Limits{Packed: s.MaxArchiveSize, Limits: archive.Limits{Unpacked: int64(s.MaxUnpackedSize), Files: s.MaxArchiveFiles}},
			Mirror:   mirrorConfig,
			SignIn:   s.signInConfig(s.OutboundAllow),
			VCS:      vcs.Config{CacheDir: filepath.Join(s.DataDir, "git"), PollInterval: s.VCSPollInterval, Limits: gitrepo.Limits{Unpacked: s.MaxUnpackedSize}},
			Policies: policy.Config{Limits: s.Limits, ScratchDir: filepath.Join(s.DataDir, "scratch")},
			Runs: run.Config{
				Lease: s.Lease, PlanTimeout: s.PlanTimeout, ApplyTimeout: s.ApplyTimeout, CancelGrace: s.CancelGrace, ServerHosts: site.hosts, Offline: s.Offline,
				// A plan holds its configuration, and its state several times over.
				Meter: metrics, MaxLog: s.MaxLogSize, MaxArtifact: s.MaxUnpackedSize + 4*s.MaxStateSize,
			},
		}),
		Keys: keys, Log: s.Log, URL: s.URL, MaxRequest: s.MaxRequestSize, MaxState: s.MaxStateSize, MaxArchive: s.MaxArchiveSize,
		Failures: throttle.New(failuresPerSecond, failureBurst),
	}
	if s.RateLimit > 0 {
		api.Requests = throttle.New(float64(s.RateLimit), s.RateLimit)
	}
	pages := web.App{Services: api.Services, Log: s.Log, URL: s.URL, CAFile: s.caFile(), MaxRequest: s.MaxRequestSize, Requests: api.Requests}
	return &services{API: api, pages: pages, db: database, blobs: blobs, keep: s.periods(), metrics: metrics, masterKey: s.masterKey()}, nil
}

func (s *services) handler(log *slog.Logger, certificate *certificate) http.Handler {
	mux := http.NewServeMux()
	s.metrics.registry.MustRegister(census{s.Runs, s.db, certificate})
	s.Register(mux)
	s.pages.Register(mux)
	(&agentapi.API{Fleet: s.Fleet, Runs: s.Runs, Mirror: s.Mirror, Supply: s.Supply, Connections: s.Connections, Log: log}).Register(mux)
	webhook.Register(mux, s.VCS, log)
	mux.Handle("GET /metrics", s.metrics.handler())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		for part, ping := range map[string]func(context.Context) error{"database": s.db.Ping, "blob store": s.blobs.Ping} {
			if err := ping(r.Context()); err != nil {
				log.ErrorContext(r.Context(), "not ready", "part", part, "error", err)
				http.Error(w, "the "+part+" does not work; the server's log has the cause", http.StatusServiceUnavailable)
				return
			}
		}
		fmt.Fprintln(w, "ok")
	})
	return s.metrics.observe(mux, log)
}

// keepUp does the periodic work until ctx ends. Each task finds whatever is due,
// so it is safe for several servers to run them, and for one to miss a turn.
func (s *services) keepUp(ctx context.Context, log *slog.Logger, certificate *certificate) {
	var loops sync.WaitGroup
	every := func(interval time.Duration, task string, work func(context.Context) error) {
		loops.Go(func() {
			ticker := time.NewTicker(interval)
			defer ticker.Stop()
			for {
				if err := work(ctx); err != nil && ctx.Err() == nil {
					log.ErrorContext(ctx, "upkeep failed", "task", task, "error", err)
				}
				select {
				case <-ticker.C:
				case <-ctx.Done():
					return
				}
			}
		})
	}
	loops.Go(func() { s.Queue.Run(ctx, log) })
	loops.Go(func() { s.db.Relay(ctx, log) })
	every(10*time.Second, "clock", s.db.SetClock)
	every(2*time.Second, "keys", func(ctx context.Context) error {
		fresh, err := s.Keys.Refresh(ctx, s.db, s.masterKey)
		if fresh {
			log.InfoContext(ctx, "the rotated keys are loaded")
		}
		return err
	})
	now := func() time.Time { return s.db.Now().Time() } // on which all servers agree
	sweeper := s.Runs.NewSweeper()
	every(sweeper.Interval(), "leases", func(ctx context.Context) error { return sweeper.Sweep(ctx, now()) })
	every(5*time.Second, "auto-destroy", func(ctx context.Context) error { return s.Runs.AutoDestroy(ctx, now()) })
	every(5*time.Second, "drift schedule", func(ctx context.Context) error { return s.Drift.Schedule(ctx, now()) })
	every(time.Second, "drift checks", func(ctx context.Context) error {
		return errors.Join(s.Runs.GiveWay(ctx, now()), s.Drift.Settle(ctx, now()))
	})
	every(10*time.Second, "trash", func(ctx context.Context) error { return s.blobs.EmptyTrash(ctx, s.db) })
	every(s.VCS.UpkeepInterval(), "repositories", s.VCS.Upkeep)
	every(time.Hour, "clones", s.VCS.Prune)
	every(time.Hour, "retention", func(ctx context.Context) error {
		return errors.Join(s.Runs.Expire(ctx, s.keep, time.Now()), s.Tracker.Forget(ctx, time.Now()))
	})
	every(time.Hour, "orphans", s.collectOrphans(log))
	every(time.Hour, "commits", s.Configurations.TrashCommits)
	every(time.Hour, "feed", s.Workspaces.ForgetChanges)
	every(fleet.PresenceInterval, "presence", s.Fleet.RecordPresence)
	every(time.Hour, "agents", s.Fleet.ForgetAgents)
	every(time.Hour, "connections", s.Connections.WatchExpiry)
	every(time.Hour, "identity keys", func(ctx context.Context) error { return s.Issuer.Upkeep(ctx, now()) })
	every(time.Hour, "sign-ins", s.SignIn.Forget)
	var trim trimmer
	every(trimEvery, "memory", func(context.Context) error { trim.look(); return nil })
	if certificate != nil {
		every(10*time.Second, "certificate", func(context.Context) error { return certificate.refresh() })
	}
	loops.Wait()
}
