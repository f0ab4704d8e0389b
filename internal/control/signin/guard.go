package signin

import (
	"context"
	"time"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/throttle"
)

// guard slows down guessing. Only failures count. The tightest limit is on one
// address trying one account, so that a stranger cannot easily shut its user out.
type guard struct {
	pairs, accounts, addresses *throttle.Throttle
	// hashing bounds the memory that passwords take, and the guesses in flight.
	hashing chan struct{}
}

func newGuard() *guard {
	const perMinute = 1.0 / 60
	return &guard{
		pairs: throttle.New(perMinute, 10), accounts: throttle.New(4*perMinute, 50), addresses: throttle.New(30*perMinute, 100),
		hashing: make(chan struct{}, 4),
	}
}

// attempt is one try at signing in. Account is empty unless a password is tried.
type attempt struct {
	method           Method
	account, address string
	// userID is whose account it is, if that is known.
	userID string
}

func (g *guard) each(a attempt, ask func(*throttle.Throttle, string) time.Duration) time.Duration {
	wait := ask(g.addresses, a.address)
	if a.account == "" {
		return wait
	}
	account := id.Hash(a.account) // of a fixed size, whatever was typed
	return max(wait, ask(g.accounts, account), ask(g.pairs, account+a.address))
}

// hash runs work once there is room for it.
func (g *guard) hash(ctx context.Context, work func() error) error {
	select {
	case g.hashing <- struct{}{}:
		defer func() { <-g.hashing }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// try makes an attempt unless there have been too many, and records its failure.
func (s *Service) try(ctx context.Context, a attempt, prove func() error) error {
	if wait := s.guard.each(a, (*throttle.Throttle).Peek); wait > 0 {
		return errs.New(errs.TooOften, "there have been too many failed attempts to sign in: try again in %s", wait.Truncate(time.Second)+time.Second)
	}
	err := prove()
	if !errs.Is(err, errs.Unauthenticated) {
		return err
	}
	s.guard.each(a, (*throttle.Throttle).Take)
	// What was typed as the name is left out, since it is often a password.
	entry := audit.Entry{Action: "sign-in.refuse", ResourceID: a.userID, Detail: errs.Scrub("by " + string(a.method) + ": " + err.Error())}
	return errs.First(audit.Note(ctx, s.DB, &access.Caller{Name: "anonymous", Address: a.address}, entry), err)
}
