package signin

import (
	"context"
	"time"

	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// lastSeenPrecision keeps reading pages from turning into writes.
const lastSeenPrecision = time.Minute

// limits are an organization's rules for its members' sessions, in minutes.
type limits struct {
	Organization string `db:"name"`
	Timeout      int    `db:"session_timeout"`
	Remember     int    `db:"session_remember"`
}

func (l limits) check(session *Session, now db.Time) error {
	past := func(since db.Time, minutes int) bool {
		return minutes != 0 && since.Add(time.Duration(minutes)*time.Minute) <= now
	}
	switch {
	case past(session.CreatedAt, l.Remember):
		return errs.New(errs.Unauthenticated, "the organization %s has its members sign in again every %d minutes", l.Organization, l.Remember)
	case past(session.LastSeenAt, l.Timeout):
		return errs.New(errs.Unauthenticated, "the organization %s has its members sign in again after %d idle minutes", l.Organization, l.Timeout)
	default:
		return nil
	}
}

// keepAlive notes a session's use, or ends it if it is past a limit of any of its
// user's organizations. Its writes may fail: pages must open on a full disk too.
func (s *Service) keepAlive(ctx context.Context, session *Session, attended bool) error {
	all, err := db.Select[limits](ctx, s.DB, `SELECT o.name, o.session_timeout, o.session_remember FROM organizations o
		JOIN memberships m ON m.organization_id = o.id WHERE m.user_id = $1 AND m.status = 'active' ORDER BY o.name`, session.UserID)
	if err != nil {
		return err
	}
	now := s.DB.Now()
	for _, l := range all {
		if err := l.check(session, now); err != nil {
			_ = s.DB.Write(ctx, func(tx *db.Tx) error {
				return tx.Exec(ctx, `DELETE FROM browser_sessions WHERE hash = $1`, session.Hash)
			})
			return err
		}
	}
	if attended && session.LastSeenAt.Add(lastSeenPrecision) <= now {
		_ = s.DB.Write(ctx, func(tx *db.Tx) error {
			return tx.Exec(ctx, `UPDATE browser_sessions SET last_seen_at = $1 WHERE hash = $2`, tx.Now, session.Hash)
		})
	}
	return nil
}
