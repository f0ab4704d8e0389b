package jobs

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
)

func TestAnAttemptStandsForThoseBehindItButNotForLaterOnes(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		proceed := make(chan struct{})
		k := s.server(Policy{Timeout: time.Hour, Patience: time.Hour, Coalesce: true}, func(ctx context.Context, _ Job[string]) error {
			select {
			case <-proceed:
			case <-ctx.Done():
			}
			return nil
		})
		s.enqueue(k, "lane", "a", "b", "c")
		s.start(k)
		s.expect("a/1")
		s.enqueue(k, "lane", "d", "e")
		// As if its transaction had overlapped that of the first.
		s.write(func(tx *db.Tx) error {
			return tx.Exec(t.Context(), `UPDATE queued_jobs SET position = 1 WHERE position = 2`)
		})
		if rival := must.Get(k.queue.claim(t.Context())); rival != nil {
			t.Fatal("a second job of the lane was claimed while the first ran")
		}
		proceed <- struct{}{}
		s.expect("d/1")
		if left := must.Get(k.Unfinished(t.Context(), s.db, []string{"lane"}, 10)); len(left) != 1 {
			t.Errorf("%d jobs are left, want only the one under way", len(left))
		}
	})
}

type busy time.Duration

func (b busy) Error() string             { return "busy" }
func (b busy) RetryAfter() time.Duration { return time.Duration(b) }

func TestAFailureMayNameItsOwnWait(t *testing.T) {
	if got := delay(1, fmt.Errorf("calling: %w", busy(time.Hour))); got != time.Hour {
		t.Errorf("the wait is %s, want the hour that was asked for", got)
	}
	if got := delay(1, busy(0)); got <= 0 || got > firstBackoff {
		t.Errorf("the wait is %s, want the first backoff", got)
	}
}
