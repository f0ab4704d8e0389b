package throttle

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestEachSenderWaitsOnlyForItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit := New(1, 2)
		got := []time.Duration{limit.Take("a"), limit.Take("a"), limit.Take("a"), limit.Take("a"), limit.Take("b")}
		time.Sleep(time.Second)
		got = append(got, limit.Take("a"))
		if diff := cmp.Diff([]time.Duration{0, 0, time.Second, time.Second, 0, 0}, got); diff != "" {
			t.Error(diff)
		}
		time.Sleep(time.Hour)
		if limit.Take("c"); len(limit.senders) != 1 {
			t.Errorf("%d senders are remembered", len(limit.senders))
		}
	})
}
