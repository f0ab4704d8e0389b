// Package mirror holds, for the whole site, what configurations would otherwise
// download. It fetches from upstream what it lacks, unless it is offline.
package mirror

import (
	"context"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/outbound"
	"github.com/headland-iac/headland/internal/platform/size"
	"github.com/headland-iac/headland/internal/provider"
	"github.com/headland-iac/headland/internal/upstream"
)

const (
	// The CLIs wait 10 s for a list, and must get what is held before they give up.
	listTimeout     = 6 * time.Second
	downloadTimeout = 30 * time.Minute
	downloadsAtOnce = 8
)

// Kind is what an artifact is.
type Kind string

// Provider is the kind of a provider's package.
const Provider Kind = "provider"

// Origin is how an artifact came to be held.
type Origin string

// The origins.
const (
	Fetched  Origin = "upstream"
	Imported Origin = "import"
)

// Artifact is one archive. Its kind, name, version and platform identify it,
// and it never changes.
type Artifact struct {
	ID       string   `db:"id"`
	Kind     Kind     `db:"kind"`
	Name     string   `db:"name"`
	Version  string   `db:"version"`
	Platform string   `db:"platform"`
	Archive  blob.Key `db:"archive"`
	Size     int64    `db:"size"`
	SHA256   string   `db:"sha256"`
	// ContentHash is the h1: hash of the files in the archive.
	ContentHash string `db:"content_hash"`
	Origin      Origin `db:"origin"`
	// SigningKeyID is empty for what was imported.
	SigningKeyID string  `db:"signing_key_id"`
	CreatedAt    db.Time `db:"created_at"`
}

var table = db.NewTable[Artifact]("mirror_artifacts", `id kind name version platform archive size sha256 content_hash origin signing_key_id created_at`)

// Hashes returns the artifact's hashes as a lock file has them.
func (a *Artifact) Hashes() []string { return []string{a.ContentHash, "zh:" + a.SHA256} }

func (a *Artifact) record(ctx context.Context, tx *db.Tx, caller *access.Caller, action string) error {
	detail := a.Name + " " + a.Version + " " + a.Platform + " " + a.ContentHash
	return audit.Record(ctx, tx, caller, audit.Entry{Action: action, ResourceID: a.ID, Detail: detail})
}

// Config is what an administrator can set.
type Config struct {
	// Offline means that no upstream is asked.
	Offline bool
	// Allow lists the providers that may be fetched. What is held is served regardless.
	Allow []provider.Pattern
	// Upstreams has the URLs of the hosts that are not asked under their own names.
	Upstreams  map[string]string
	MaxArchive size.Bytes
	// ScratchDir has an archive while it is checked.
	ScratchDir string
}

// Service is the mirror.
type Service struct {
	db       *db.DB
	blobs    *blob.Store
	upstream *upstream.Client
	config   Config

	fetches singleflight.Group
	// downloading has an element for each download under way.
	downloading chan struct{}
}

// NewService returns a Service.
func NewService(database *db.DB, blobs *blob.Store, network *outbound.Network, config Config) *Service {
	client := network.Client(outbound.Limits{Timeout: downloadTimeout, MaxAnswer: max(config.MaxArchive, size.GB), Redirects: 5})
	return &Service{
		db: database, blobs: blobs, upstream: upstream.New(client, config.Upstreams), config: config,
		downloading: make(chan struct{}, downloadsAtOnce),
	}
}

// Offline reports whether the mirror has only what it holds.
func (s *Service) Offline() bool { return s.config.Offline }

// admit lets in whoever is signed in. A job's token reaches only its run's needs.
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
	return db.Paged[Artifact](ctx, s.db, `SELECT * FROM mirror_artifacts`, new(db.Filter).Match("name", "*"+search+"*"), "kind, name, created_at DESC, id", page)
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
