package connection

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/headland-iac/headland/internal/control/notify"
	"github.com/headland-iac/headland/internal/credential"
	"github.com/headland-iac/headland/internal/permalink"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

const (
	day = 24 * time.Hour
	// storedNotice is how long before its end a credential's certificate is warned of.
	storedNotice = 30 * day
	// presentedNotice is shorter, since ACME clients renew with about 30 days left.
	presentedNotice = 14 * day
)

// Certificate is one on which a connection depends.
type Certificate struct {
	Role     string  `json:"role"`
	Subject  string  `json:"subject"`
	NotAfter db.Time `json:"not-after"`
	// presented means that the target may have replaced it since the last check.
	presented bool
}

// Expiring reports whether the certificate's end is near, or past.
func (c Certificate) Expiring(now time.Time) bool {
	notice := storedNotice
	if c.presented {
		notice = presentedNotice
	}
	return c.NotAfter < db.At(now.Add(notice))
}

// Certificates returns those in the credential and the target's own, the first to expire first.
func (c *Connection) Certificates() []Certificate {
	all := []Certificate{}
	for _, stored := range c.credential.Certificates() {
		all = append(all, Certificate{Role: stored.Role, Subject: stored.Subject, NotAfter: db.At(stored.NotAfter)})
	}
	// An LXD server's is in the credential.
	if met := c.Presented.V; !met.NotAfter.IsZero() && c.credential.LXD == nil {
		all = append(all, Certificate{Role: credential.RoleServer, Subject: met.Subject, NotAfter: db.At(met.NotAfter), presented: true})
	}
	slices.SortStableFunc(all, func(a, b Certificate) int { return a.NotAfter.Time().Compare(b.NotAfter.Time()) })
	return all
}

func (c *Connection) expiring(now time.Time) []Certificate {
	return slices.DeleteFunc(c.Certificates(), func(cert Certificate) bool { return !cert.Expiring(now) })
}

// ExpiryWarning is a sentence about the first certificate whose end is near, or "".
func (c *Connection) ExpiryWarning(now time.Time) string {
	if expiring := c.expiring(now); len(expiring) > 0 {
		return expiring[0].warning(now)
	}
	return ""
}

func (c Certificate) warning(now time.Time) string {
	verb := "expires"
	if c.NotAfter < db.At(now) {
		verb = "expired"
	}
	return fmt.Sprintf("The %s certificate %q %s on %s.", c.Role, c.Subject, verb, c.NotAfter.Time().Format("2 January 2006"))
}

// announceExpiry tells of each certificate once, and leaves the row to be saved.
func (s *Service) announceExpiry(ctx context.Context, tx *db.Tx, c *Connection) error {
	now := tx.Now.Time()
	for _, cert := range c.expiring(now) {
		if slices.Contains(c.Announced.V, cert.NotAfter) {
			continue
		}
		err := s.Notifications.Alert(ctx, tx, c.users(), notify.Alert{
			OrganizationID: c.OrganizationID, Organization: c.Organization, Title: "Certificate Expiring",
			Text: fmt.Sprintf("The connection %q to %s needs attention. %s See %s",
				c.Name, c.Target, cert.warning(now), s.siteURL+permalink.Connection(c.Organization, c.ID)),
		})
		if err != nil {
			return err
		}
		c.Announced.V = append(c.Announced.V, cert.NotAfter)
	}
	return nil
}

// WatchExpiry tells people of certificates whose end is near.
func (s *Service) WatchExpiry(ctx context.Context) error {
	all, err := db.Select[*Connection](ctx, s.DB, selectConnections)
	for _, c := range all {
		if failure := s.open(c); failure != nil {
			err = errors.Join(err, failure)
		} else if len(c.expiring(s.DB.Now().Time())) > 0 {
			err = errors.Join(err, s.DB.Write(ctx, func(tx *db.Tx) error { return s.attendTo(ctx, tx, c.ID) }))
		}
	}
	return err
}

// attendTo has an agent look first, if the target may have renewed its certificate. Its report then does the telling.
func (s *Service) attendTo(ctx context.Context, tx *db.Tx, connectionID string) error {
	c, err := s.acquire(ctx, tx, connectionID)
	if c == nil || err != nil || c.Status == Checking {
		return err
	}
	stale := c.RequestedAt.Add(day) < tx.Now && slices.ContainsFunc(c.expiring(tx.Now.Time()), func(cert Certificate) bool { return cert.presented })
	_, obstacle, err := prospect(ctx, tx, c.PoolID)
	switch {
	case err != nil:
		return err
	case stale && obstacle == "":
		err = c.startCheck(ctx, tx, c.PoolID)
	default:
		err = s.announceExpiry(ctx, tx, c)
	}
	return errs.First(err, connections.Update(ctx, tx, c))
}
