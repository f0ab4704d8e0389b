package events

import (
	"container/list"
	"context"
	"errors"
	"sync"
	"time"
)

// Place is where a waiter stands among those who compete for the work of a topic.
type Place struct {
	Topic Topic
	// Kind is the same for waiters of which any can take what another can.
	Kind string
	// Own, if set, is a topic that wakes this waiter out of turn.
	Own Topic
}

// ErrIneligible is how a check of AwaitTurn says that there is work which this
// waiter, unlike its kind, may never take.
var ErrIneligible = errors.New("the waiter may take no work")

// AwaitTurn is Await for work that only one waiter can take. A wake-up, or the timer,
// has one waiter of each kind look. Only if that one is then done does the next, so
// the cost follows the amount of work and not the number who wait.
func (b *Bus) AwaitTurn(ctx context.Context, place Place, hold time.Duration, check func() (done bool, err error)) error {
	ctx, cancel := context.WithTimeout(ctx, aligned(hold, time.Now()))
	defer cancel()
	err := b.standInLine(ctx, place, check)
	if !errors.Is(err, ErrIneligible) {
		return err
	}
	// To answer now would only bring the waiter back at once.
	select {
	case <-released(ctx):
	case <-ctx.Done():
	}
	return nil
}

// aligned shortens a hold by less than a twentieth, so that holds end in groups. Waking
// from rest costs a server several times what one more call does while it is awake.
func aligned(hold time.Duration, now time.Time) time.Duration {
	return hold - time.Duration(now.UnixNano())%max(hold/20, 1)
}

func (b *Bus) standInLine(ctx context.Context, place Place, check func() (done bool, err error)) error {
	var own chan struct{}
	if place.Own != "" {
		own = b.subscribe(place.Own)
		defer b.unsubscribe(place.Own, own)
	}
	turn := make(chan struct{}, 1)
	leave := b.lines.join(b, Place{Topic: place.Topic, Kind: place.Kind}, turn)
	mayBeMore := true
	defer func() { leave(mayBeMore) }()
	for {
		if done, err := check(); done || err != nil {
			return err
		}
		select {
		case <-turn:
			continue
		case <-own:
			continue
		case <-released(ctx):
		case <-ctx.Done():
		}
		mayBeMore = false
		return nil
	}
}

// lines holds a line for each place at which someone waits.
type lines struct {
	mu      sync.Mutex
	byPlace map[Place]*line
}

type line struct {
	// turns has each waiter's channel. Whoever is called goes to the back.
	turns list.List
	empty chan struct{}
}

// join adds a waiter. When it leaves, the next is called if it says so, or if it left a turn unused.
func (ls *lines) join(b *Bus, place Place, turn chan struct{}) (leave func(callNext bool)) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.byPlace[place]
	if l == nil {
		if ls.byPlace == nil {
			ls.byPlace = map[Place]*line{}
		}
		l = &line{empty: make(chan struct{})}
		ls.byPlace[place] = l
		wake := b.subscribe(place.Topic)
		go func() {
			defer b.unsubscribe(place.Topic, wake)
			ls.usher(l, wake)
		}()
	}
	spot := l.turns.PushBack(turn)
	return func(callNext bool) {
		ls.mu.Lock()
		defer ls.mu.Unlock()
		switch l.turns.Remove(spot); {
		case l.turns.Len() == 0:
			delete(ls.byPlace, place)
			close(l.empty)
		case callNext || len(turn) > 0:
			l.callNext()
		}
	}
}

// usher listens for a whole line, until that is empty.
func (ls *lines) usher(l *line, wake <-chan struct{}) {
	for {
		select {
		case <-wake:
		case <-time.After(recheck):
		case <-l.empty:
			return
		}
		ls.mu.Lock()
		l.callNext()
		ls.mu.Unlock()
	}
}

func (l *line) callNext() {
	first := l.turns.Front()
	if first == nil {
		return
	}
	l.turns.MoveToBack(first)
	select {
	case first.Value.(chan struct{}) <- struct{}{}:
	default:
	}
}
