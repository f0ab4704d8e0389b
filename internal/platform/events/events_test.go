package events

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAwait(t *testing.T) {
	for name, test := range map[string]struct {
		publish  Topic
		release  bool
		doneFrom int
		want     time.Duration
	}{
		"wakes at once on its topic":      {publish: "mine", doneFrom: 2, want: time.Second},
		"looks again with no wake-up":     {publish: "other", doneFrom: 2, want: recheck},
		"gives up when the hold is over":  {doneFrom: 100, want: 9 * time.Second},
		"lets go when the server is told": {release: true, doneFrom: 100, want: time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var bus Bus
				release, began, checks := make(chan struct{}), time.Now(), 0
				time.AfterFunc(time.Second, func() {
					if bus.Publish(test.publish); test.release {
						close(release)
					}
				})
				err := bus.Await(WithRelease(t.Context(), release), "mine", 9*time.Second, func() (bool, error) {
					checks++
					return checks >= test.doneFrom, nil
				})
				if took := time.Since(began); err != nil || took != test.want || len(bus.waiters) > 0 {
					t.Errorf("took %s, want %s; error %v; %d topics left", took, test.want, err, len(bus.waiters))
				}
			})
		})
	}
}
