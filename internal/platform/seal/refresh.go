package seal

import (
	"context"
	"fmt"

	"github.com/headland-iac/headland/internal/platform/db"
)

// Refresh lets a running server read what another writes after a rotation. It goes on
// writing with the keys of its start, which all the others have. It reports whether
// there were new keys, and a rotation that it cannot follow only once.
//
// Calls must not overlap.
func (k *Keys) Refresh(ctx context.Context, database *db.DB, path string) (bool, error) {
	stored, err := edition(ctx, database)
	if err != nil || stored == k.loaded {
		return false, err
	}
	sets, err := unwrap(ctx, database, path)
	if err != nil {
		if stored == k.refused {
			return false, nil
		}
		k.refused = stored
		return false, fmt.Errorf("the master key was rotated: if there are other servers, put the new key in %s before any of them restarts: %w", path, err)
	}
	reading, err := sets.primitives()
	if err != nil {
		return false, err
	}
	k.loaded = stored
	k.reading.Store(reading)
	return true, nil
}

// edition differs after each rotation.
func edition(ctx context.Context, r db.Reader) (string, error) {
	wrapped, err := db.Get[[]byte](ctx, r, `SELECT sealed_keys FROM keysets WHERE id = $1`, string(forColumns))
	return string(wrapped), err
}
