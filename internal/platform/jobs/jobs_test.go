package jobs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
	"github.com/headland-iac/headland/internal/platform/seal"
	"github.com/headland-iac/headland/internal/testpg"
)

func TestMain(m *testing.M) { os.Exit(testpg.Main(m)) }

var (
	quiet   = slog.New(slog.DiscardHandler)
	patient = Policy{Timeout: time.Hour, Patience: time.Hour}
)

// site is a database that servers share, and the attempts that they have begun.
type site struct {
	t     *testing.T
	db    *db.DB
	keys  *seal.Keys
	begun chan Job[string]
}

func eachSite(t *testing.T, test func(*testing.T, *site)) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		test(t, &site{t, database, must.Get(seal.Load(t.Context(), database, filepath.Join(t.TempDir(), "key"))), make(chan Job[string], 1000)})
	})
}

func succeed(context.Context, Job[string]) error { return nil }

func (s *site) server(policy Policy, work func(context.Context, Job[string]) error) Kind[string] {
	return Register(New(s.db, s.keys), "test", policy, func(ctx context.Context, job Job[string]) error {
		s.begun <- job
		return work(ctx, job)
	})
}

func (s *site) start(k Kind[string]) (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	running.Go(func() { k.queue.Run(ctx, quiet) })
	s.t.Cleanup(running.Wait)
	return func() { cancel(); running.Wait() }
}

func (s *site) write(work func(*db.Tx) error) { must.Do(s.db.Write(s.t.Context(), work)) }

func (s *site) enqueue(k Kind[string], lane string, payloads ...string) {
	s.write(func(tx *db.Tx) error {
		for _, payload := range payloads {
			must.Do(k.Enqueue(s.t.Context(), tx, lane, payload))
		}
		return nil
	})
}

// expect waits for attempts, each given as PAYLOAD/NUMBER.
func (s *site) expect(attempts ...string) (last Job[string]) {
	s.t.Helper()
	for _, want := range attempts {
		select {
		case last = <-s.begun:
			if got := fmt.Sprintf("%s/%d", last.Payload, last.Attempts); got != want {
				s.t.Fatalf("the next attempt is %s, want %s", got, want)
			}
		case <-time.After(time.Minute):
			s.t.Fatalf("%s never began", want)
		}
	}
	return last
}

func (s *site) awaitEmpty() {
	s.t.Helper()
	left := 0
	must.Do(s.db.Events.Await(s.t.Context(), topic, time.Minute, func() (done bool, err error) {
		left, err = db.Get[int](s.t.Context(), s.db, `SELECT count(*) FROM queued_jobs`)
		return left == 0, err
	}))
	if left > 0 {
		s.t.Fatalf("%d jobs are left", left)
	}
}

func TestJobRunsOnlyIfItsTransactionCommits(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		k := s.server(patient, succeed)
		_ = s.db.Write(t.Context(), func(tx *db.Tx) error {
			must.Do(k.Enqueue(t.Context(), tx, "lane", "rolled back"))
			return errors.New("no")
		})
		s.enqueue(k, "lane", "committed")
		if bytes.Contains(must.Get(db.Get[[]byte](t.Context(), s.db, `SELECT sealed_payload FROM queued_jobs`)), []byte("committed")) {
			t.Error("the payload is stored in clear")
		}
		s.start(k)
		s.expect("committed/1")
		s.awaitEmpty()
	})
}

func TestFailuresAreRetriedInOrderUnlessFinal(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		k := s.server(patient, func(_ context.Context, job Job[string]) error {
			if job.Payload == "hopeless" {
				return Final(errors.New("no"))
			}
			if job.Payload == "flaky" && job.Attempts == 1 {
				panic("not\x00yet")
			}
			return nil
		})
		s.start(k)
		s.enqueue(k, "lane", "flaky", "hopeless", "last")
		if retry := s.expect("flaky/1", "flaky/2"); retry.LastError != "panic: not\uFFFDyet" {
			t.Errorf("the last error is %q", retry.LastError)
		}
		s.expect("hopeless/1", "last/1")
		s.awaitEmpty()
	})
}

func TestJobThatTimesOutPastItsPatienceIsGivenUp(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		k := s.server(Policy{Timeout: time.Millisecond}, func(ctx context.Context, _ Job[string]) error { <-ctx.Done(); return ctx.Err() })
		s.start(k)
		s.enqueue(k, "lane", "old")
		if !s.expect("old/1").LastChance {
			t.Error("it was not told that this is its last chance")
		}
		s.awaitEmpty()
	})
}

func TestStoppedServerHandsItsJobsBack(t *testing.T) {
	eachSite(t, func(_ *testing.T, s *site) {
		stuck := s.server(patient, func(ctx context.Context, job Job[string]) error {
			if job.Lane == "slow" {
				<-ctx.Done()
				return ctx.Err()
			}
			return nil
		})
		stop := s.start(stuck)
		s.enqueue(stuck, "slow", "cut off", "behind")
		s.expect("cut off/1")
		s.enqueue(stuck, "other", "beside")
		s.expect("beside/1")
		stop()
		s.start(s.server(patient, succeed))
		s.expect("cut off/2", "behind/1")
	})
}

func TestDeadServersJobIsTakenOverWhenItsLeaseEnds(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		ctx, dead, alive := t.Context(), s.server(patient, succeed), s.server(patient, succeed)
		s.enqueue(dead, "lane", "job")
		if must.Get(New(s.db, s.keys).claim(ctx)) != nil {
			t.Fatal("a server took a kind of job that it does not know")
		}
		stale := must.Get(dead.queue.claim(ctx))
		s.write(func(tx *db.Tx) error { return alive.Hasten(ctx, tx, "lane") })
		if must.Get(alive.queue.claim(ctx)) != nil {
			t.Fatal("a job was taken during its lease")
		}
		s.write(func(tx *db.Tx) error { return tx.Exec(ctx, `UPDATE queued_jobs SET due_at = 1`) })
		taken := must.Get(alive.queue.claim(ctx))
		must.Do(dead.queue.postpone(ctx, stale, 0, "late"))
		if taken.Attempts != 2 || must.Get(dead.queue.claim(ctx)) != nil {
			t.Fatal("an attempt that had lost its lease freed the job")
		}
		must.Do(alive.queue.postpone(ctx, taken, time.Hour, "down"))
		s.write(func(tx *db.Tx) error { return alive.Hasten(ctx, tx, "lane") })
		s.start(alive)
		s.expect("job/3")
	})
}

func TestAnAttemptRenewsItsLeaseAndEndsWhenItHasLostIt(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		ended := make(chan struct{})
		k := s.server(patient, func(ctx context.Context, _ Job[string]) error {
			<-ctx.Done()
			close(ended)
			return ctx.Err()
		})
		k.queue.lease = 30 * time.Millisecond
		s.enqueue(k, "lane", "job")
		job := must.Get(k.queue.claim(t.Context()))
		go func() { _ = k.queue.callLeased(t.Context(), job) }()
		for must.Get(db.Get[db.Time](t.Context(), s.db, `SELECT due_at FROM queued_jobs`)) == job.DueAt {
			runtime.Gosched()
		}
		s.write(func(tx *db.Tx) error { return tx.Exec(t.Context(), `UPDATE queued_jobs SET attempts = attempts + 1`) })
		<-ended
	})
}

func TestJobsThatHangHoldUpNoOtherKind(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		hanging := s.server(patient, func(ctx context.Context, _ Job[string]) error { <-ctx.Done(); return ctx.Err() })
		done := make(chan struct{})
		other := Register(hanging.queue, "other", patient, func(context.Context, Job[string]) error { close(done); return nil })
		for lane := range workers + 1 {
			s.enqueue(hanging, fmt.Sprint(lane), "job")
		}
		s.start(hanging)
		for range workers {
			<-s.begun
		}
		s.enqueue(other, "lane", "job")
		if <-done; len(s.begun) > 0 {
			t.Error("a kind had more attempts than workers")
		}
	})
}

func TestSeveralServersRunEachJobOnceAndEachLaneInOrder(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		var k Kind[string]
		for range 3 {
			k = s.server(patient, succeed)
			s.start(k)
		}
		want, got := []string{"a", "b", "c", "d", "e"}, map[string][]string{}
		for lane := range 10 {
			s.enqueue(k, fmt.Sprint(lane), want...)
		}
		s.awaitEmpty()
		for len(s.begun) > 0 {
			job := <-s.begun
			got[job.Lane] = append(got[job.Lane], job.Payload)
		}
		for lane := range 10 {
			if ran := got[fmt.Sprint(lane)]; !slices.Equal(ran, want) {
				t.Errorf("lane %d ran %q", lane, ran)
			}
		}
	})
}

func TestLanesCanBeListedAndDropped(t *testing.T) {
	eachSite(t, func(t *testing.T, s *site) {
		k := s.server(patient, succeed)
		s.enqueue(k, "kept", "a", "b", "c")
		s.enqueue(k, "dropped", "d")
		s.write(func(tx *db.Tx) error { return k.Drop(t.Context(), tx, "dropped") })
		if got := must.Get(k.Unfinished(t.Context(), s.db, []string{"kept", "dropped"}, 2)); len(got) != 2 || got[0].Payload != "a" || got[1].Payload != "b" {
			t.Errorf("got %+v", got)
		}
	})
}

func TestBackoffGrowsToItsCap(t *testing.T) {
	for attempts, most := range map[int]time.Duration{1: time.Second, 4: 8 * time.Second, 1000: maxBackoff} {
		if wait := backoff(attempts); wait > most || wait < most*3/4 {
			t.Errorf("the wait after attempt %d is %s", attempts, wait)
		}
	}
}
