package signin

import (
	"context"
	"time"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// guard bounds the memory that passwords take, and the guesses in flight.
type guard struct {
	hashing chan struct{}
}

func newGuard() *guard { return &guard{hashing: make(chan struct{}, 4)} }

// attempt is one try at signing in. Account is empty unless a password is tried.
type attempt struct {
	method           Method
	account, address string
	// userID is whose account it is, if that is known.
	userID string
}

// allowance is how often someone may fail: burst times, and then once in each interval.
// The count is a row, so it holds across servers and restarts.
type allowance struct {
	id       string
	interval time.Duration
	burst    int
}

// allowances slow down guessing. The tightest is on one address trying one account,
// so that a stranger cannot easily shut its user out.
func (s *Service) allowances(a attempt) []allowance {
	// A keyed hash, since what was typed as the name is often a password.
	key := func(who string) string { return s.Keys.Sign("sign-in failures of "+who, "", time.Unix(0, 0)) }
	all := []allowance{{key("address " + a.address), 2 * time.Second, 100}}
	if a.account == "" {
		return all
	}
	return append(all, allowance{key("account " + a.account), 15 * time.Second, 50}, allowance{key("pair " + a.address + " " + a.account), time.Minute, 10})
}

// wait is the time until the allowance has room for another failure.
func (l allowance) wait(ctx context.Context, database *db.DB) (time.Duration, error) {
	forgiven, err := db.Find[db.Time](ctx, database, `SELECT forgiven_at FROM sign_in_failures WHERE id = $1`, l.id)
	if forgiven == nil {
		return 0, err
	}
	return forgiven.Time().Sub(database.Now().Time()) - time.Duration(l.burst-1)*l.interval, nil
}

func (l allowance) spend(ctx context.Context, tx *db.Tx) error {
	return tx.Exec(ctx, `INSERT INTO sign_in_failures AS f (id, forgiven_at) VALUES ($1, $2) ON CONFLICT (id)
		DO UPDATE SET forgiven_at = CASE WHEN f.forgiven_at + $3 > $2 THEN f.forgiven_at + $3 ELSE $2 END`,
		l.id, tx.Now.Add(l.interval), l.interval.Microseconds())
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
	allowances := s.allowances(a)
	var wait time.Duration
	for _, l := range allowances {
		own, err := l.wait(ctx, s.DB)
		if err != nil {
			return err
		}
		wait = max(wait, own)
	}
	if wait > 0 {
		return errs.New(errs.TooOften, "there have been too many failed attempts to sign in: try again in %s", wait.Truncate(time.Second)+time.Second)
	}
	err := prove()
	if !errs.Is(err, errs.Unauthenticated) {
		return err
	}
	ctx = context.WithoutCancel(ctx) // or a guesser could hang up to go uncounted
	// What was typed as the name is left out, since it is often a password.
	entry := audit.Entry{Action: "sign-in.refuse", ResourceID: a.userID, Detail: errs.Scrub("by " + string(a.method) + ": " + err.Error())}
	return errs.First(s.DB.Write(ctx, func(tx *db.Tx) error {
		for _, l := range allowances {
			if err := l.spend(ctx, tx); err != nil {
				return err
			}
		}
		return audit.Record(ctx, tx, &access.Caller{Name: "anonymous", Address: a.address}, entry)
	}), err)
}
