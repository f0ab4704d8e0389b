package mirror

import (
	"context"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
)

// Kind is what an artifact is.
type Kind string

// The kinds.
const (
	Engine   Kind = "engine"
	Provider Kind = "provider"
	Module   Kind = "module"
)

// Origin is how an artifact came to be held.
type Origin string

// The origins.
const (
	Fetched  Origin = "upstream"
	Imported Origin = "import"
)

// Key is an artifact's place. A module has no platform.
type Key struct {
	Kind     Kind   `db:"kind"`
	Name     string `db:"name"`
	Version  string `db:"version"`
	Platform string `db:"platform"`
}

func (k Key) String() string {
	text := strings.TrimSpace(k.Name + " " + k.Version)
	if k.Platform != "" {
		text += " for " + k.Platform
	}
	return text
}

func (k Key) platformFlag() string {
	if k.Platform == "" {
		return ""
	}
	return " --platform " + k.Platform
}

// Artifact is one archive, which never changes.
type Artifact struct {
	ID string `db:"id"`
	Key
	Archive blob.Key `db:"archive"`
	Size    int64    `db:"size"`
	SHA256  string   `db:"sha256"`
	// ContentHash is the h1: hash of the files in the archive.
	ContentHash string `db:"content_hash"`
	// Subdir is a module's directory in the archive, if that is not its root.
	Subdir string `db:"subdirectory"`
	// Program is the SHA-256 of an engine's executable.
	Program string `db:"program_sha256"`
	Origin  Origin `db:"origin"`
	// SigningKeyID is empty for what nobody signed, or what was imported without its signature.
	SigningKeyID string  `db:"signing_key_id"`
	CreatedAt    db.Time `db:"created_at"`

	// Uses are filled in by List.
	Uses []Use `db:"-"`
}

var table = db.NewTable[Artifact]("mirror_artifacts", `id kind name version platform archive size sha256 content_hash subdirectory program_sha256
	origin signing_key_id created_at`)

// Hashes returns the artifact's hashes as a lock file has them.
func (a *Artifact) Hashes() []string { return []string{a.ContentHash, "zh:" + a.SHA256} }

// sameAs reports whether two archives hold the same. Of an engine's, only the program counts.
func (a *Artifact) sameAs(other *Artifact) bool {
	return a.ContentHash == other.ContentHash || a.Program != "" && a.Program == other.Program
}

func (a *Artifact) record(ctx context.Context, tx *db.Tx, caller *access.Caller, action string) error {
	return audit.Record(ctx, tx, caller, audit.Entry{Action: action, ResourceID: a.ID, Detail: a.String() + " " + a.ContentHash})
}
