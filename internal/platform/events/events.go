// Package events wakes goroutines that wait for a change in the database.
//
// A wake-up carries no data and is only a hint. Waiters also look again on a
// timer, so a change made by another process is late, never missed.
package events

import (
	"context"
	"sync"
	"time"
)

// recheck bounds how long a change goes unseen when no wake-up arrives.
const recheck = 2 * time.Second

// Hold is the longest that a request waits for news. It is below the idle
// time-out of common proxies.
const Hold = 20 * time.Second

// Topic names something that changes, usually by its identifier.
type Topic string

// Bus connects publishers with waiters. The zero value is ready for use.
type Bus struct {
	mu      sync.Mutex
	waiters map[Topic]map[chan struct{}]struct{}
	lines   lines
}

// Publish wakes everyone who waits on one of the topics.
func (b *Bus) Publish(topics ...Topic) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, topic := range topics {
		for wake := range b.waiters[topic] {
			select {
			case wake <- struct{}{}:
			default:
			}
		}
	}
}

// Await calls check now and after each change to topic, until it reports that
// it is done or fails. When hold has passed or ctx ends, Await returns nil, and
// the caller answers with whatever check saw last.
func (b *Bus) Await(ctx context.Context, topic Topic, hold time.Duration, check func() (done bool, err error)) error {
	wake := b.subscribe(topic)
	defer b.unsubscribe(topic, wake)
	ctx, cancel := context.WithTimeout(ctx, hold)
	defer cancel()
	for {
		if done, err := check(); done || err != nil {
			return err
		}
		select {
		case <-wake:
		case <-time.After(recheck):
		case <-released(ctx):
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

type releaseKey struct{}

// WithRelease returns a context under which Await stops holding once release
// is closed. A server that shuts down uses it to answer its long polls at once
// while other requests run to their end.
func WithRelease(ctx context.Context, release <-chan struct{}) context.Context {
	return context.WithValue(ctx, releaseKey{}, release)
}

func released(ctx context.Context) <-chan struct{} {
	release, _ := ctx.Value(releaseKey{}).(<-chan struct{})
	return release
}

func (b *Bus) subscribe(topic Topic) chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiters == nil {
		b.waiters = map[Topic]map[chan struct{}]struct{}{}
	}
	if b.waiters[topic] == nil {
		b.waiters[topic] = map[chan struct{}]struct{}{}
	}
	wake := make(chan struct{}, 1)
	b.waiters[topic][wake] = struct{}{}
	return wake
}

func (b *Bus) unsubscribe(topic Topic, wake chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.waiters[topic], wake)
	if len(b.waiters[topic]) == 0 {
		delete(b.waiters, topic)
	}
}
