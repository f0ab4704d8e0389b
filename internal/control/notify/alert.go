package notify

import (
	"context"
	"slices"

	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// Alert is a trouble that keeps some workspaces from running, and belongs to no run.
type Alert struct {
	OrganizationID, Organization string
	Title, Text                  string
}

// Alert tells the organization's owners by mail, and whoever hears of the failed
// or waiting runs of the workspaces w that pass a filter. Each is told once.
func (s *Service) Alert(ctx context.Context, tx *db.Tx, workspaces *db.Filter, alert Alert) error {
	type listener struct {
		Configuration
		Workspace string `db:"workspace"`
	}
	listeners, err := db.All[listener](ctx, tx, `SELECT c.*, w.name AS workspace FROM notification_configurations c JOIN workspaces w ON w.id = c.workspace_id`,
		workspaces.Where("c.enabled"), "c.created_at")
	if err != nil {
		return err
	}
	var mailing, addresses []string
	told := map[string]bool{}
	for _, c := range listeners {
		trigger := Errored
		if !slices.Contains(c.Triggers.V, Errored) {
			trigger = NeedsAttention
		}
		if err := s.unseal(&c.Configuration); err != nil {
			return err
		}
		switch {
		case !slices.Contains(c.Triggers.V, trigger):
		case c.Destination == Email:
			mailing, addresses = append(mailing, c.ID), append(addresses, c.Addresses.V...)
		case !told[c.URL()]:
			told[c.URL()] = true
			m := message{Trigger: trigger, Title: alert.Title, At: tx.Now, Organization: alert.Organization, Workspace: c.Workspace, Run: Run{Reason: alert.Text}}
			if err := s.deliveries.Enqueue(ctx, tx, c.ID, m); err != nil {
				return err
			}
		}
	}
	return s.mailAlert(ctx, tx, alert, mailing, addresses)
}

func (s *Service) mailAlert(ctx context.Context, tx *db.Tx, alert Alert, configurationIDs, addresses []string) error {
	if !s.Mailer.Configured() {
		return nil
	}
	owner := new(db.Filter).Exists(`SELECT 1 FROM team_members tm JOIN teams t ON t.id = tm.team_id`,
		new(db.Filter).Where("tm.membership_id = m.id AND t.name = ?", identity.OwnersTeam))
	recipient := new(db.Filter).Exists(`SELECT 1 FROM notification_recipients r`,
		db.In(new(db.Filter).Where("r.membership_id = m.id"), "r.configuration_id", configurationIDs))
	members, err := db.All[string](ctx, tx, `SELECT u.email FROM memberships m JOIN users u ON u.id = m.user_id`, new(db.Filter).Either(owner, recipient).
		Where("m.organization_id = ? AND m.status = 'active' AND NOT u.suspended AND u.email <> ''", alert.OrganizationID), "u.email")
	for _, to := range distinct(slices.Concat(members, addresses)) {
		// An address that no relay would take must not keep the others from hearing.
		if failure := s.Mailer.Enqueue(ctx, tx, to, alert.Title+" in "+alert.Organization, plain(alert.Text)+"\n"); !errs.Is(failure, errs.Invalid) {
			err = errs.First(err, failure)
		}
	}
	return err
}
