package mirror

import (
	"context"
	"errors"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/provider"
	"github.com/headland-iac/headland/internal/upstream"
)

const problemsKept = 20

// Problem is why the mirror last failed to supply something. It is kept because
// the CLIs show the status of a refusal but not its text.
type Problem struct {
	ID         string  `db:"id"`
	Kind       Kind    `db:"kind"`
	Name       string  `db:"name"`
	Message    string  `db:"message"`
	OccurredAt db.Time `db:"occurred_at"`
}

func problemID(kind Kind, name string) string { return id.Derive("problem", string(kind), name) }

// Problems returns the latest problem of each name, newest first.
func (s *Service) Problems(ctx context.Context, caller *access.Caller) ([]Problem, error) {
	if err := admit(caller); err != nil {
		return nil, err
	}
	return db.Select[Problem](ctx, s.db, `SELECT * FROM mirror_problems ORDER BY occurred_at DESC`)
}

// lack reports something that is neither held nor to be had from upstream. The
// key's version may be a constraint, or empty.
func (s *Service) lack(ctx context.Context, key Key, cause error) error {
	code := errs.CodeOf(cause)
	if errors.Is(cause, upstream.ErrNotFound) {
		code = errs.NotFound
	} else if code == errs.Internal {
		code = errs.Conflict // the fault is upstream's, and no secret
	}
	return s.report(ctx, key.Kind, key.Name, errs.New(code, "the mirror does not hold %s %s, and cannot fetch it: %v. "+
		"To bring it in, run `%s` on a connected machine, then `headland mirror import FILE`", key.Kind, key, cause, key.bundling()))
}

// bundling is the command that puts what is at a key into a bundle.
func (k Key) bundling() string {
	switch {
	case k.Kind == Engine && provider.CheckVersion(k.Version) == nil:
		return "headland mirror bundle --engine " + k.Name + "@" + k.Version + k.platformFlag()
	case k.Kind == Engine && k.Version != "":
		return "headland mirror bundle --engine '" + k.Name + "@" + k.Version + "'" + k.platformFlag()
	case k.Kind == Engine:
		return "headland mirror bundle --engine " + k.Name + k.platformFlag()
	case strings.HasPrefix(k.Name, "registry.terraform.io/"):
		return "headland mirror bundle DIR --engine terraform" + k.platformFlag()
	default:
		return "headland mirror bundle DIR" + k.platformFlag()
	}
}

// report keeps a refusal as the problem of a name, and returns it.
func (s *Service) report(ctx context.Context, kind Kind, name string, refusal error) error {
	err := s.db.Write(ctx, func(tx *db.Tx) error {
		return errs.First(
			tx.Exec(ctx, `INSERT INTO mirror_problems (id, kind, name, message, occurred_at) VALUES ($1, $2, $3, $4, $5)
				ON CONFLICT (id) DO UPDATE SET message = excluded.message, occurred_at = excluded.occurred_at`,
				problemID(kind, name), string(kind), name, errs.Scrub(refusal.Error()), tx.Now),
			tx.Exec(ctx, `DELETE FROM mirror_problems WHERE id NOT IN (SELECT id FROM mirror_problems ORDER BY occurred_at DESC LIMIT $1)`, problemsKept))
	})
	return errs.First(err, refusal)
}
