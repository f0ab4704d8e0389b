// Package mailer sends plain-text mail through an SMTP relay.
package mailer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/jobs"
)

const timeout = 20 * time.Second

// Mailer sends mail, now or through the queue.
type Mailer struct {
	relay  *Relay
	queued jobs.Kind[Mail]
}

// New returns a Mailer. relay is nil on a server that sends no mail.
func New(queue *jobs.Queue, relay *Relay) *Mailer {
	m := &Mailer{relay: relay}
	m.queued = jobs.Register(queue, "mail", jobs.Policy{Timeout: timeout, Patience: 24 * time.Hour}, m.deliver)
	return m
}

// Configured reports whether the server has a relay.
func (m *Mailer) Configured() bool { return m.relay != nil }

// ErrNoRelay is the refusal of mail on a server that is not Configured.
var ErrNoRelay = errs.New(errs.Invalid, "this server sends no mail: its administrator must set --smtp-url and --smtp-from")

// Enqueue sends one mail if tx commits, and keeps trying for a day. It is
// encrypted while it waits, so it may hold a secret link.
func (m *Mailer) Enqueue(ctx context.Context, tx *db.Tx, to, subject, text string) error {
	mail := Mail{To: []string{to}, Subject: subject, Text: text}
	if err := m.check(mail); err != nil {
		return err
	}
	return m.queued.Enqueue(ctx, tx, id.Derive("to", strings.ToLower(to)), mail)
}

func (m *Mailer) check(mail Mail) error {
	if !m.Configured() {
		return ErrNoRelay
	}
	return mail.check()
}

func (m *Mailer) deliver(ctx context.Context, job jobs.Job[Mail]) error {
	job.Payload.ID = job.ID
	_, err := m.Send(ctx, job.Payload)
	if Permanent(err) {
		return jobs.Final(err)
	}
	return err
}

// Send makes one attempt. It succeeds if the relay took the mail for anyone, and
// then returns why it refused any others.
func (m *Mailer) Send(ctx context.Context, mail Mail) (refused []error, err error) {
	if err := m.check(mail); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if refused, err = m.relay.send(ctx, mail); err == nil {
		return refused, nil
	}
	if ctx.Err() != nil {
		err = errors.New("it did not answer in time")
	}
	return nil, fmt.Errorf("sending mail through %s: %w", m.relay.host, err)
}
