package db

import (
	"context"
	"crypto/rand"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/headland-iac/headland/internal/platform/events"
)

const (
	// A notification on channel is its sender and then its topics, a line each.
	// Servers of two versions read each other's.
	channel = "headland"
	// batchBytes leaves room for one more topic beneath PostgreSQL's limit of 8,000.
	batchBytes  = 7000
	outboxSize  = 4096
	redialAfter = 500 * time.Millisecond
)

// relay carries wake-ups between the servers on one PostgreSQL database.
type relay struct {
	config  *pgx.ConnConfig
	sender  string
	outbox  chan events.Topic
	running atomic.Bool
}

func newRelay(config *pgx.ConnConfig) *relay {
	return &relay{config: config, sender: rand.Text(), outbox: make(chan events.Topic, outboxSize)}
}

// post never waits. A wake-up is a hint, so one that finds no room is dropped.
func (r *relay) post(topics []events.Topic) {
	if r == nil || !r.running.Load() {
		return
	}
	for _, topic := range topics {
		select {
		case r.outbox <- topic:
		default:
		}
	}
}

// Relay exchanges wake-ups with the database's other servers until ctx ends, and
// reconnects as need be. On SQLite there are none, and it returns at once.
func (d *DB) Relay(ctx context.Context, log *slog.Logger) {
	if d.relay == nil {
		return
	}
	d.relay.running.Store(true)
	defer d.relay.running.Store(false)
	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(func() { d.send(ctx) })

	var deaf bool
	for {
		err := d.listen(ctx, func() {
			if deaf {
				log.InfoContext(ctx, "the other servers are heard again")
			}
			deaf = false
		})
		if ctx.Err() == nil && !deaf {
			log.WarnContext(ctx, "the other servers are not heard, so their changes are noticed late", "error", err)
		}
		deaf = true
		select {
		case <-time.After(redialAfter):
		case <-ctx.Done():
			return
		}
	}
}

// send notifies apart from the transactions that announce, since PostgreSQL commits
// those that notify one at a time. What gathers during one call goes in the next.
func (d *DB) send(ctx context.Context) {
	for {
		select {
		case first := <-d.relay.outbox:
			_, _ = d.writer.ExecContext(ctx, `SELECT pg_notify($1, $2)`, channel, d.relay.batch(first)) // listen reports an outage
		case <-ctx.Done():
			return
		}
	}
}

func (r *relay) batch(first events.Topic) string {
	payload, seen := r.sender+"\n"+string(first), map[events.Topic]bool{first: true}
	for len(r.outbox) > 0 && len(payload) < batchBytes {
		if topic := <-r.outbox; !seen[topic] {
			payload, seen[topic] = payload+"\n"+string(topic), true
		}
	}
	return payload
}

// listen publishes what the others announce, for as long as one connection lasts.
func (d *DB) listen(ctx context.Context, connected func()) error {
	conn, err := pgx.ConnectConfig(ctx, d.relay.config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if err := askForProbes(ctx, conn); err != nil {
		return err
	}
	if _, err := conn.Exec(ctx, `LISTEN `+channel); err != nil {
		return err
	}
	connected()
	for {
		heard, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		if sender, topics, _ := strings.Cut(heard.Payload, "\n"); sender != d.relay.sender {
			for topic := range strings.SplitSeq(topics, "\n") {
				d.Events.Publish(events.Topic(topic))
			}
		}
	}
}
