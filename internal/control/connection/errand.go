package connection

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/mask"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/events"
)

// These bound what is kept of a report, whose texts partly come from the target.
const (
	maxSteps    = 20
	maxStepText = 2000
)

// TakeErrand waits a while for a check that is due in the agent's pool, and hands
// it over. It returns nil if none came.
func (s *Service) TakeErrand(ctx context.Context, credentials fleet.Credentials, ask agentproto.ErrandRequest) (errand *agentproto.Errand, err error) {
	agent, err := s.Fleet.Authenticate(ctx, credentials)
	if err != nil {
		return nil, err
	}
	err = s.DB.Events.AwaitTurn(ctx, events.Place{Topic: errandTopic(agent.PoolID)}, events.Hold, func() (done bool, err error) {
		next, err := nextErrand(ctx, s.DB, s.DB.Now(), agent, ask)
		if next == "" {
			return false, err
		}
		// Again, so that a revoked token gets no credential from a held call.
		if agent, err = s.Fleet.Authenticate(ctx, credentials); err != nil {
			return true, err
		}
		errand, err = s.handOver(ctx, agent, ask, next)
		return errand != nil, err
	})
	return errand, err
}

// nextErrand returns the connection whose check has waited longest. That includes
// one whose agent has gone, and one that this agent was given in an answer that was lost.
func nextErrand(ctx context.Context, r db.Reader, now db.Time, agent *fleet.Agent, ask agentproto.ErrandRequest) (string, error) {
	type due struct {
		ID      string `db:"id"`
		CheckID string `db:"check_id"`
	}
	filter := new(db.Filter).Where("check_status = 'checking' AND check_pool_id = ? AND check_deadline > ?", string(agent.PoolID), now).
		Where(`check_agent_id = ? OR NOT EXISTS (SELECT 1 FROM agents a WHERE a.id = check_agent_id AND `+fleet.Live+`)`, agent.ID, fleet.LiveSince(now))
	waiting, err := db.All[due](ctx, r, `SELECT id, check_id FROM connections`, filter, "check_requested_at")
	for _, next := range waiting {
		if !slices.Contains(ask.Doing, next.CheckID) {
			return next.ID, err
		}
	}
	return "", err
}

// handOver returns nil if another agent was quicker.
func (s *Service) handOver(ctx context.Context, agent *fleet.Agent, ask agentproto.ErrandRequest, connectionID string) (*agentproto.Errand, error) {
	return db.Change(ctx, s.DB, func(tx *db.Tx) (*agentproto.Errand, error) {
		if engaged, err := agent.Engage(ctx, tx); !engaged || agent.ExitedAt != 0 {
			return nil, errs.First(err, events.ErrIneligible)
		}
		c, err := s.acquire(ctx, tx, connectionID)
		if c == nil || err != nil {
			return nil, err
		}
		if next, err := nextErrand(ctx, tx, tx.Now, agent, ask); next != c.ID {
			tx.Announce(errandTopic(agent.PoolID)) // there may be another
			return nil, err
		}
		if c.AgentID != agent.ID {
			c.AgentID, c.AgentName, c.Deadline = agent.ID, agent.Name, tx.Now.Add(reportWithin)
		}
		encoded, err := json.Marshal(c.credential)
		return &agentproto.Errand{ID: c.CheckID, Organization: c.Organization, Connection: c.Name, Credential: encoded}, errs.First(err, connections.Update(ctx, tx, c))
	})
}

// ReportErrand ends a check. A report that comes late still counts, since a token
// may have been spent on it. One that is repeated or superseded is dropped.
func (s *Service) ReportErrand(ctx context.Context, credentials fleet.Credentials, errandID string, report agentproto.CheckReport) error {
	agent, err := s.Fleet.Authenticate(ctx, credentials)
	if err != nil {
		return err
	}
	connectionID, err := db.Find[string](ctx, s.DB, `SELECT id FROM connections WHERE check_id = $1 AND check_agent_id = $2`, errandID, agent.ID)
	if connectionID == nil {
		return err
	}
	return s.DB.Write(ctx, func(tx *db.Tx) error {
		c, err := s.acquire(ctx, tx, *connectionID)
		if c == nil || err != nil || c.CheckID != errandID || c.AgentID != agent.ID || c.Status == Passed || c.Status == Failed {
			return err
		}
		c.conclude(tx.Now, report)
		tx.Announce(checkTopic(c.ID))
		tx.Announce(fleet.DemandTopic(agent.PoolID))
		if err := errs.First(s.enrol(ctx, tx, c, report), s.announceExpiry(ctx, tx, c)); err != nil {
			return err
		}
		return connections.Update(ctx, tx, c)
	})
}

func (c *Connection) conclude(now db.Time, report agentproto.CheckReport) {
	c.Status, c.Reason, c.FinishedAt = Passed, "", now
	if _, failed := report.Failure(); failed || len(report.Steps) == 0 {
		c.Status = Failed
	}
	// Every member reads these, and a target's refusal may quote what it was sent.
	masker := mask.New(slices.DeleteFunc(c.credential.Secrets(), func(secret string) bool { return len(secret) < agentproto.MinMaskedInCheck })...)
	tidy := func(text string) string {
		runes := []rune(errs.Scrub(text))
		return string(runes[:min(len(runes), maxStepText)])
	}
	for _, step := range report.Steps[:min(len(report.Steps), maxSteps)] {
		// A fix quotes no answer, and a gap in its words would show a password such as "password".
		step.Detail, step.Fix = tidy(masker.String(step.Detail)), tidy(step.Fix)
		c.Steps.V = append(c.Steps.V, step)
	}
	if len(report.Certificates) > 0 {
		c.Presented.V = agentproto.PresentedCertificate{Subject: tidy(report.Certificates[0].Subject), NotAfter: report.Certificates[0].NotAfter}
	}
}

// enrol keeps what a check learned of an LXD server. A fingerprint, once there is one, never changes by it.
func (s *Service) enrol(ctx context.Context, tx *db.Tx, c *Connection, report agentproto.CheckReport) error {
	known := c.credential.LXD
	if known == nil || report.ServerCertificate == "" || known.Fingerprint != "" && known.Fingerprint != report.Fingerprint {
		return nil
	}
	met, learned := *known, c.credential
	met.Addresses, met.Fingerprint, met.ServerCertificate = []string{report.Address}, report.Fingerprint, report.ServerCertificate
	if report.Enrolled {
		met.Token = ""
	}
	if met.Token == known.Token && met.ServerCertificate == known.ServerCertificate && slices.Equal(met.Addresses, known.Addresses) {
		return nil
	}
	learned.LXD = &met
	if err := s.seal(c, learned); err != nil {
		return err
	}
	return c.record(ctx, tx, access.System(), "connection.enrol", "agent "+c.AgentName+" met "+c.Target+", whose fingerprint is "+met.Fingerprint)
}
