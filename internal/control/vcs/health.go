package vcs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/headland-iac/headland/internal/control/notify"
	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/gitrepo"
	"github.com/headland-iac/headland/internal/permalink"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/jobs"
)

const (
	checkInterval = time.Hour
	// failedCheckInterval lets a trouble that passed by itself soon be seen to.
	failedCheckInterval = 5 * time.Minute
	// expiryWarning is how long before a credential expires that becomes a trouble.
	expiryWarning = 14 * 24 * time.Hour
	// outagePatience is how long a server may fail to answer before that becomes a trouble.
	outagePatience = 30 * time.Minute
)

// Health is what was last learnt of a connection's credential.
type Health struct {
	Login string `db:"login" audit:"service-provider-user"`
	// ExpiresAt is zero if the forge does not say.
	ExpiresAt db.Time `db:"expires_at"`
	Failure   string  `db:"failure"`
	// Announced stands for the trouble that people have been told of.
	Announced  string  `db:"announced"`
	CheckedAt  db.Time `db:"checked_at"`
	CheckDueAt db.Time `db:"check_due_at"`
}

// Trouble says what someone should mend, or is empty.
func (h Health) Trouble() string {
	switch {
	case h.Failure != "":
		return "It has stopped working: " + h.Failure
	case h.ExpiresAt != 0 && time.Until(h.ExpiresAt.Time()) < expiryWarning:
		return "Its token expires on " + h.ExpiresAt.Time().Format("2 January 2006 at 15:04 UTC")
	default:
		return ""
	}
}

func (h *Health) pass(as forge.Account, now db.Time) {
	h.Login, h.Failure, h.ExpiresAt, h.CheckedAt, h.CheckDueAt = errs.Scrub(as.Login), "", 0, now, now.Add(checkInterval)
	if !as.ExpiresAt.IsZero() {
		h.ExpiresAt = db.At(as.ExpiresAt)
	}
}

// probe tries a connection's credential. Plain Git has only its repositories to
// try it on, of which one is enough.
func (s *Service) probe(ctx context.Context, c *Connection) (forge.Account, error) {
	if c.Provider != Git {
		f, err := s.newForge(c.account())
		if err != nil {
			return forge.Account{}, err
		}
		return f.Account(ctx)
	}
	cloneURLs, err := db.Select[string](ctx, s.DB, `SELECT clone_url FROM repositories WHERE connection_id = $1 ORDER BY trouble, created_at LIMIT 3`, c.ID)
	for _, cloneURL := range cloneURLs {
		if _, err = s.peek(ctx, c, cloneURL); err == nil {
			break
		}
	}
	return forge.Account{Login: c.Username}, err
}

// admit refuses a credential that does not work, and otherwise notes its health.
func (s *Service) admit(ctx context.Context, c *Connection) error {
	as, err := s.probe(ctx, c)
	switch {
	case errors.Is(err, forge.ErrDenied) && c.AppID == 0:
		return errs.Field("oauth-token-string", "was refused by %s: %s", c.base(), explain(err))
	case errors.Is(err, forge.ErrNotFound) && c.AppID == 0:
		return errs.Field("http-url", "does not lead to the API of %s: check it, and api-url", c.Provider.Title())
	case err != nil:
		return errs.New(errs.Invalid, "the connection to %s does not work: %s", c.base(), explain(err))
	}
	c.pass(as, s.DB.Now())
	return nil
}

// doubt brings a connection's next check forward if a call was refused. It leaves
// a poll's time between checks, since a sound credential may be refused again and again.
func (s *Service) doubt(ctx context.Context, connectionID string, cause error) error {
	if !refused(cause) {
		return nil
	}
	return s.DB.Write(ctx, func(tx *db.Tx) error {
		return tx.Exec(ctx, `UPDATE vcs_connections SET check_due_at = checked_at + $2 WHERE id = $1 AND failure = '' AND check_due_at > checked_at + $2`,
			connectionID, s.config.PollInterval.Microseconds())
	})
}

func refused(err error) bool {
	return errors.Is(err, forge.ErrDenied) || errors.Is(err, gitrepo.ErrDenied)
}

func (s *Service) queueChecks(ctx context.Context) error {
	return s.takeDue(ctx, "vcs_connections", "check_due_at", checkInterval, func(tx *db.Tx, connectionID string) error {
		return errs.First(enqueueIfIdle(ctx, tx, s.checks, connectionID, struct{}{}), s.checks.Hasten(ctx, tx, connectionID))
	})
}

func (s *Service) check(ctx context.Context, job jobs.Job[struct{}]) error {
	tried, err := s.load(ctx, s.DB, job.Lane)
	if err != nil {
		return unlessGone(err)
	}
	as, failure := s.probe(ctx, tried)
	if _, throttled := errors.AsType[*forge.Throttled](failure); throttled || failure != nil && !refused(failure) && !job.LastChance {
		return failure
	}
	return unlessGone(s.DB.Write(ctx, func(tx *db.Tx) error {
		if err := tx.Lock(ctx, "vcs_connections", tried.ID); err != nil {
			return err
		}
		c, err := s.load(ctx, tx, tried.ID)
		if err != nil || c.Revision != tried.Revision {
			return err
		}
		if failure == nil {
			c.pass(as, tx.Now)
		} else {
			c.Failure, c.CheckedAt, c.CheckDueAt = explain(failure), tx.Now, tx.Now.Add(failedCheckInterval)
		}
		return s.save(ctx, tx, c, connections.Update)
	}))
}

// announce tells of a connection's trouble once. A failure is one trouble for as
// long as it lasts, however its wording changes.
func (s *Service) announce(ctx context.Context, tx *db.Tx, c *Connection) error {
	trouble, title := c.Trouble(), "Git Connection Expiring"
	which := trouble
	if c.Failure != "" {
		which, title = "failure", "Git Connection Failed"
	}
	told := c.Announced
	if c.Announced = which; which == "" || which == told {
		return nil
	}
	users := new(db.Filter).Where("w.repository_id IN (SELECT id FROM repositories WHERE connection_id = ?)", c.ID)
	return s.Notifications.Alert(ctx, tx, users, notify.Alert{
		OrganizationID: string(c.OrganizationID), Organization: c.Organization, Title: title,
		Text: fmt.Sprintf("The connection %q to %s needs attention. %s. Its credential can be replaced at %s",
			c.Name, c.base(), trouble, s.siteURL+permalink.VCSConnection(c.Organization, c.ID)),
	})
}
