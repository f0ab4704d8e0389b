package notify

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/jobs"
	"github.com/headland-iac/headland/internal/platform/mailer"
	"github.com/headland-iac/headland/internal/platform/outbound"
)

// deliver is one attempt at a queued notification.
func (s *Service) deliver(ctx context.Context, job jobs.Job[message]) error {
	c, err := s.load(ctx, s.DB, job.Lane)
	switch {
	case errs.Is(err, errs.NotFound): // it went with its workspace
		return nil
	case err != nil:
		return err
	}
	attempt, err := s.send(ctx, c, job.ID, job.Attempts, job.Payload)
	if err != nil {
		return err
	}
	var failure error
	switch {
	case attempt.Successful:
	case ctx.Err() != nil: // the server is stopping, which is not the receiver's fault
		return ctx.Err()
	case attempt.hopeless || job.LastChance:
		failure = jobs.Final(errors.New(attempt.Detail))
		attempt.Detail += "; it is not tried again"
	default:
		failure = errors.New(attempt.Detail)
	}
	ctx = context.WithoutCancel(ctx)
	return errs.First(s.DB.Write(ctx, func(tx *db.Tx) error { return attempt.keep(ctx, tx) }), failure)
}

// send tries a receiver once. It fails only for a fault of the server's own.
func (s *Service) send(ctx context.Context, c *Configuration, deliveryID string, number int, m message) (*Attempt, error) {
	a := &Attempt{ID: id.New("na"), ConfigurationID: c.ID, Trigger: m.Trigger, RunID: m.Run.ID, Number: number, SentAt: s.DB.Now()}
	if c.Destination == Email {
		return a, s.mail(ctx, c, deliveryID, m, a)
	}
	return a, s.post(ctx, c, deliveryID, m, a)
}

// origin is the part of the URL that is no secret.
func (c *Configuration) origin() string {
	u, _ := url.Parse(c.URL()) // checkURL has seen to it
	return errs.Scrub(u.Scheme + "://" + u.Host)
}

func (s *Service) post(ctx context.Context, c *Configuration, deliveryID string, m message, a *Attempt) error {
	body, err := m.payload(c)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL(), bytes.NewReader(body))
	if err != nil {
		return fmt.Errorf("the URL of %s is not valid", c.ID) // err would quote it
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-Headland-Delivery", deliveryID)
	if c.Signed() {
		signature := hmac.New(sha512.New, []byte(c.endpoint.Token))
		signature.Write(body)
		request.Header.Set("X-TFE-Notification-Signature", hex.EncodeToString(signature.Sum(nil)))
	}
	a.Origin = c.origin()
	response, err := s.client.Do(request)
	if err != nil {
		a.Detail = fmt.Sprintf("calling %s: %s", a.Origin, outbound.Explain(err))
		return nil
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body) // the status has said all that counts
	a.Code, a.Successful = response.StatusCode, response.StatusCode/100 == 2
	a.Detail = strings.TrimSpace(fmt.Sprintf("%s answered %d %s", a.Origin, a.Code, http.StatusText(a.Code)))
	a.hopeless = a.Code < 500 && a.Code != http.StatusRequestTimeout && a.Code != http.StatusTooManyRequests
	switch {
	case a.Code/100 == 3:
		a.Detail += ", and redirects are not followed"
	case c.Destination == Slack && slices.Contains(slackErrors, string(answer)):
		a.Detail += ": " + string(answer)
	}
	return nil
}

// slackErrors are the only answers that are ever repeated to a user.
var slackErrors = []string{
	"action_prohibited", "channel_is_archived", "channel_not_found", "invalid_payload", "invalid_token",
	"no_active_hooks", "no_service", "no_service_id", "no_team", "posting_to_general_channel_denied", "team_disabled",
}

func (s *Service) mail(ctx context.Context, c *Configuration, deliveryID string, m message, a *Attempt) error {
	members, err := db.Select[string](ctx, s.DB, `SELECT u.email FROM notification_recipients r
		JOIN memberships m ON m.id = r.membership_id JOIN users u ON u.id = m.user_id
		WHERE r.configuration_id = $1 AND m.status = 'active' AND NOT u.suspended AND u.email <> '' ORDER BY u.email`, c.ID)
	if err != nil {
		return err
	}
	to := distinct(slices.Concat(members, c.Addresses.V))
	if len(to) == 0 {
		a.Detail, a.hopeless = "there is nobody to mail: add email-addresses, or users who have accepted their invitations", true
		return nil
	}
	refused, err := s.Mailer.Send(ctx, mailer.Mail{ID: deliveryID, To: to, Subject: m.headline(), Text: m.text()})
	if err != nil {
		a.Code, a.hopeless, a.Detail = mailer.Code(err), mailer.Permanent(err), err.Error()
	} else {
		a.Code, a.Successful = 250, true
		a.Detail = fmt.Sprintf("the relay took the mail for %d of %d recipients", len(to)-len(refused), len(to))
		for _, refusal := range refused {
			a.Detail += "; " + refusal.Error()
		}
	}
	a.Detail = plain(a.Detail)
	return nil
}
