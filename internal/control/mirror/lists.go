package mirror

import (
	"context"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	// The CLIs wait 10 s for a list, and must get what is held before they give up.
	listTimeout = 6 * time.Second
	// listLife is how long a release may go unnoticed.
	listLife = 5 * time.Minute
	// silenceLife is how long an upstream that did not answer in time is not waited for again.
	silenceLife = time.Minute
	maxLists    = 2000
)

// lists remembers what upstreams have answered, so that a run seldom waits for one.
// The zero value is ready for use.
type lists[T any] struct {
	asking singleflight.Group
	mu     sync.Mutex
	known  map[string]listed[T]
}

type listed[T any] struct {
	value   T
	err     error
	expires time.Time
}

// get returns a recent answer for name, which callers share and must not change.
func (l *lists[T]) get(ctx context.Context, name string, ask func(context.Context) (T, error)) (T, error) {
	result, _, _ := l.asking.Do(name, func() (any, error) {
		answer := l.recall(name)
		if !answer.expires.IsZero() {
			return answer, nil
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), listTimeout)
		defer cancel()
		answer.value, answer.err = ask(ctx)
		if answer.err == nil {
			l.remember(name, answer, listLife)
		} else if ctx.Err() != nil {
			l.remember(name, answer, silenceLife)
		}
		return answer, nil
	})
	answer := result.(listed[T])
	return answer.value, answer.err
}

// has reports whether anything recent is remembered of name.
func (l *lists[T]) has(name string) bool { return !l.recall(name).expires.IsZero() }

// recall returns the zero value if nothing recent is known of name.
func (l *lists[T]) recall(name string) listed[T] {
	l.mu.Lock()
	defer l.mu.Unlock()
	if answer := l.known[name]; time.Now().Before(answer.expires) {
		return answer
	}
	return listed[T]{}
}

// forget has the next who wants name ask again.
func (l *lists[T]) forget(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.known, name)
}

func (l *lists[T]) remember(name string, answer listed[T], life time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(l.known, func(_ string, old listed[T]) bool { return now.After(old.expires) })
	if l.known == nil || len(l.known) >= maxLists {
		l.known = map[string]listed[T]{}
	}
	answer.expires = now.Add(life)
	l.known[name] = answer
}
