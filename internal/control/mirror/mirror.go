// Package mirror holds, for the whole site, what configurations would otherwise
// download. It fetches from upstream what it lacks, unless it is offline.
package mirror

import (
	"context"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/singleflight"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/outbound"
	"github.com/headland-iac/headland/internal/platform/size"
	"github.com/headland-iac/headland/internal/provider"
	"github.com/headland-iac/headland/internal/upstream"
)

// Config is what an administrator can set.
type Config struct {
	// Offline means that no upstream is asked.
	Offline bool
	// Allow lists the providers and modules that may be fetched. What is held is served regardless.
	Allow []provider.Pattern
	// Upstreams has the URLs of the hosts that are not asked under their own names.
	Upstreams  map[string]string
	MaxArchive size.Bytes
	// Engines has the release site of each.
	Engines map[agentproto.Engine]upstream.Site
	// Capacity is the size of all archives at which no more is fetched.
	Capacity size.Bytes
	// ScratchDir has an archive while it is checked.
	ScratchDir string
}

// Service is the mirror.
type Service struct {
	db       *db.DB
	blobs    *blob.Store
	network  *outbound.Network
	upstream *upstream.Client
	config   Config

	// failedProviders are the packages that runs do without for a while, if an older one is held.
	failedProviders lists[struct{}]
	providerLists   lists[map[string][]string]
	moduleLists     lists[[]string]
	moduleLocations lists[*upstream.Location]
	engineLists     lists[map[string][]string]
	// setbacks say why a release site is left alone, by runs for which a build is held.
	setbacks lists[string]

	fetches  singleflight.Group
	fetching atomic.Int32
	// downloading has an element for each download under way.
	downloading chan struct{}
}

// NewService returns a Service.
func NewService(database *db.DB, blobs *blob.Store, network *outbound.Network, config Config) *Service {
	client := network.Client(outbound.Limits{Timeout: downloadTimeout, MaxAnswer: max(config.MaxArchive, size.GB), Redirects: 5})
	return &Service{
		db: database, blobs: blobs, network: network, upstream: upstream.New(client, config.Upstreams), config: config,
		downloading: make(chan struct{}, downloadsAtOnce),
	}
}

// Offline reports whether the mirror has only what it holds.
func (s *Service) Offline() bool { return s.config.Offline }

var errOffline = errs.New(errs.NotFound, "the server is offline")

// mayFetch comes before every call to a registry, so that the settings hold for all.
func (s *Service) mayFetch(source provider.Source) error {
	switch {
	case s.config.Offline:
		return errOffline
	case !slices.ContainsFunc(s.config.Allow, func(p provider.Pattern) bool { return p.Matches(source) }):
		return errs.New(errs.Forbidden, "the server's --mirror-allow does not cover it")
	}
	return nil
}

// admit lets in whoever is signed in. A job's token can have things supplied, but cannot list them.
func admit(caller *access.Caller) error {
	if caller.Run == nil {
		return nil
	}
	return caller.Check(access.UseMirror, access.Scope{})
}

// List returns the artifacts whose names contain search, by name and then newest first.
func (s *Service) List(ctx context.Context, caller *access.Caller, search string, page db.Page) (db.List[Artifact], error) {
	if err := errs.First(admit(caller), errs.CheckText("q", search, 500)); err != nil {
		return db.List[Artifact]{}, err
	}
	list, err := db.Paged[Artifact](ctx, s.db, `SELECT * FROM mirror_artifacts`, new(db.Filter).Match("name", "*"+search+"*"), "kind, name, created_at DESC, id", page)
	if err != nil {
		return list, err
	}
	return list, s.addUses(ctx, caller, list.Pointers())
}

// Remove gives up an artifact. One that upstream has is fetched again when it is next asked for.
func (s *Service) Remove(ctx context.Context, caller *access.Caller, artifactID string) error {
	if err := caller.Check(access.ManageMirror, access.Scope{}); err != nil {
		return err
	}
	return s.db.Write(ctx, func(tx *db.Tx) error {
		a, err := db.Need[Artifact](ctx, tx, "artifact", `SELECT * FROM mirror_artifacts WHERE id = $1`, artifactID)
		if err != nil {
			return err
		}
		return errs.First(tx.Exec(ctx, `DELETE FROM mirror_artifacts WHERE id = $1`, a.ID),
			blob.Trash(ctx, tx, string(a.Archive)), a.record(ctx, tx, caller, "mirror.remove"))
	})
}
