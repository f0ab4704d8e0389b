// Package throttle limits how often each of many senders may do something. It
// counts in memory, so each server applies the limit by itself.
package throttle

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// maxSenders bounds the memory. Past it, newcomers share one allowance.
const maxSenders = 100_000

// Throttle is one limit. A nil one allows everything.
type Throttle struct {
	limit rate.Limit
	burst int

	mu      sync.Mutex
	senders map[string]*rate.Limiter
	swept   time.Time
}

// New returns a limit of perSecond, which a sender who has been quiet may exceed by burst.
func New(perSecond float64, burst int) *Throttle {
	return &Throttle{limit: rate.Limit(perSecond), burst: burst, senders: map[string]*rate.Limiter{}}
}

// Take counts one deed, or returns how long the sender must wait to do it.
func (t *Throttle) Take(sender string) (wait time.Duration) {
	if t == nil {
		return 0
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if now.Sub(t.swept) > time.Minute {
		t.swept = now
		maps.DeleteFunc(t.senders, func(_ string, l *rate.Limiter) bool { return l.TokensAt(now) >= float64(t.burst) })
	}
	if t.senders[sender] == nil && len(t.senders) >= maxSenders {
		sender = ""
	}
	if t.senders[sender] == nil {
		t.senders[sender] = rate.NewLimiter(t.limit, t.burst)
	}
	reservation := t.senders[sender].ReserveN(now, 1)
	if wait = reservation.DelayFrom(now); wait > 0 {
		reservation.CancelAt(now)
	}
	return wait
}
