package events

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestALineLooksOnceForEachPieceOfWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var bus Bus
		var waiters sync.WaitGroup
		var looks, work, taken atomic.Int64
		began := time.Now()
		wait := func(place Place, check func() (bool, error)) {
			waiters.Go(func() {
				err := bus.AwaitTurn(t.Context(), place, Hold, func() (bool, error) {
					looks.Add(1)
					return check()
				})
				if err != nil {
					t.Error(err)
				}
			})
			synctest.Wait()
		}
		expect := func(when string, wantLooks, wantTaken int64) {
			t.Helper()
			synctest.Wait()
			if got := looks.Swap(0); got != wantLooks || taken.Load() != wantTaken {
				t.Errorf("%s: %d looks and %d taken, want %d and %d", when, got, taken.Load(), wantLooks, wantTaken)
			}
		}

		wait(Place{Topic: "pool"}, func() (bool, error) {
			if work.Load() > 0 {
				return false, ErrIneligible
			}
			return false, nil
		})
		for i := range 100 {
			wait(Place{Topic: "pool", Own: Topic(fmt.Sprint(i))}, func() (bool, error) {
				if work.Load() == 0 {
					return false, nil
				}
				work.Add(-1)
				taken.Add(1)
				return true, nil
			})
		}
		wait(Place{Topic: "pool", Kind: "choosy"}, func() (bool, error) { return false, nil })
		expect("on arrival", 102, 0)

		work.Store(3)
		bus.Publish("pool")
		expect("with three pieces: the ineligible one, three takers, one more and the other kind", 6, 3)

		bus.Publish("50")
		expect("called by name", 1, 3)

		time.Sleep(recheck)
		expect("idle", 2, 3)

		work.Store(1)
		time.Sleep(recheck)
		expect("with no wake-up", 3, 4)

		waiters.Wait()
		synctest.Wait()
		if took := time.Since(began); took != Hold || len(bus.waiters)+len(bus.lines.byPlace) > 0 {
			t.Errorf("held for %s; %d topics and %d lines left", took, len(bus.waiters), len(bus.lines.byPlace))
		}
	})
}

func TestHoldsThatBeginCloseTogetherEndTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var bus Bus
		ends := make(chan time.Time)
		began := time.Now()
		for range 9 {
			time.Sleep(100 * time.Millisecond)
			go func() {
				_ = bus.AwaitTurn(t.Context(), Place{Topic: "work"}, Hold, func() (bool, error) { return false, nil })
				ends <- time.Now()
			}()
		}
		for range 9 {
			if held := (<-ends).Sub(began); held != Hold {
				t.Errorf("a hold ended at %s, want %s", held, Hold)
			}
		}
	})
}
