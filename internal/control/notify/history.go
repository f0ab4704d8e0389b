package notify

import (
	"context"

	"github.com/headland-iac/headland/internal/platform/db"
)

// maxHistory bounds the attempts that a configuration keeps, and the pending
// notifications that it shows.
const maxHistory = 20

// Attempt is one try at a delivery. It holds nothing of a webhook's answer but
// the status: a URL may lead into the server's network, and whoever chose it
// must not get to read there.
type Attempt struct {
	ID              string  `db:"id"`
	ConfigurationID string  `db:"configuration_id"`
	Trigger         Trigger `db:"trigger_name"`
	RunID           string  `db:"run_id"`
	// Number counts the tries at one notification, from 1.
	Number int `db:"number"`
	// Origin is the scheme and host that were called.
	Origin string `db:"origin"`
	// Code is the status in HTTP or SMTP, or 0 if there was no answer.
	Code       int  `db:"code"`
	Successful bool `db:"successful"`
	// Detail says in Headland's words what happened.
	Detail string  `db:"detail"`
	SentAt db.Time `db:"sent_at"`

	// hopeless means that another try would fail in the same way.
	hopeless bool
}

var attempts = db.NewTable[Attempt]("notification_attempts", `id configuration_id trigger_name run_id number origin code successful detail sent_at`)

// keep adds an attempt to the history, unless its configuration has been deleted.
func (a *Attempt) keep(ctx context.Context, tx *db.Tx) error {
	if err := tx.Lock(ctx, "notification_configurations", a.ConfigurationID); err != nil {
		return err
	}
	if found, err := db.Find[int](ctx, tx, `SELECT 1 FROM notification_configurations WHERE id = $1`, a.ConfigurationID); found == nil {
		return err
	}
	if err := attempts.Insert(ctx, tx, a); err != nil {
		return err
	}
	return tx.Exec(ctx, `DELETE FROM notification_attempts WHERE configuration_id = $1 AND id NOT IN
		(SELECT id FROM notification_attempts WHERE configuration_id = $1 ORDER BY sent_at DESC LIMIT $2)`, a.ConfigurationID, maxHistory)
}

// Pending is a notification that has yet to arrive.
type Pending struct {
	Trigger   Trigger
	RunID     string
	QueuedAt  db.Time
	Attempts  int
	LastError string
	// NextAttemptAt is zero for one that has not failed, but waits its turn.
	NextAttemptAt db.Time
}

// complete fills in the users, history and pending notifications of configurations.
func (s *Service) complete(ctx context.Context, all ...*Configuration) error {
	byID, ids := db.Index(all, func(c *Configuration) string { return c.ID })
	theirs := db.In(new(db.Filter), "configuration_id", ids)
	users, err := db.All[struct {
		ConfigurationID string `db:"configuration_id"`
		UserID          string `db:"user_id"`
	}](ctx, s.DB, `SELECT configuration_id, user_id FROM notification_recipients JOIN memberships m ON m.id = membership_id`, theirs, "user_id")
	if err != nil {
		return err
	}
	for _, user := range users {
		c := byID[user.ConfigurationID]
		c.UserIDs = append(c.UserIDs, user.UserID)
	}
	// Before the history, so that a delivery that ends meanwhile is in one or both.
	unfinished, err := s.deliveries.Unfinished(ctx, s.DB, ids, maxHistory)
	if err != nil {
		return err
	}
	for _, job := range unfinished {
		p := Pending{Trigger: job.Payload.Trigger, RunID: job.Payload.Run.ID, QueuedAt: job.CreatedAt, Attempts: job.Attempts, LastError: job.LastError}
		if job.LastError != "" {
			p.NextAttemptAt = job.DueAt
		}
		byID[job.Lane].Pending = append(byID[job.Lane].Pending, p)
	}
	history, err := db.All[Attempt](ctx, s.DB, `SELECT * FROM notification_attempts`, theirs, "sent_at DESC")
	for _, attempt := range history {
		c := byID[attempt.ConfigurationID]
		c.History = append(c.History, attempt)
	}
	return err
}
