package notify

import (
	"context"
	"fmt"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/seal"
)

// Create adds a configuration to a workspace.
func (s *Service) Create(ctx context.Context, caller *access.Caller, workspaceID string, settings Settings) (*Configuration, error) {
	configurationID := id.New("nc")
	return s.edit(ctx, caller, func(r db.Reader) (*draft, error) {
		w, err := workspace.Authorize(ctx, r, caller, workspaceID, access.ManageWorkspace)
		if err != nil {
			return nil, err
		}
		count, err := db.Get[int](ctx, r, `SELECT count(*) FROM notification_configurations WHERE workspace_id = $1`, w.ID)
		if err != nil {
			return nil, err
		}
		if count >= maxConfigurations {
			return nil, errs.New(errs.Invalid, "workspace %s has reached the limit of %d notification configurations", w.Slug(), maxConfigurations)
		}
		return s.draft(ctx, r, w, &Configuration{ID: configurationID, WorkspaceID: w.ID}, settings)
	})
}

// Update changes a configuration. What is pending goes to its new address, or
// is dropped if it is switched off.
func (s *Service) Update(ctx context.Context, caller *access.Caller, configurationID string, settings Settings) (*Configuration, error) {
	return s.edit(ctx, caller, func(r db.Reader) (*draft, error) {
		c, w, err := s.authorize(ctx, r, caller, configurationID)
		if err != nil {
			return nil, err
		}
		return s.draft(ctx, r, w, c, settings)
	})
}

// edit saves a draft, if need be after its receiver has accepted a verification.
// No transaction may wait for that, so the draft is made again inside one.
func (s *Service) edit(ctx context.Context, caller *access.Caller, prepare func(db.Reader) (*draft, error)) (*Configuration, error) {
	first, err := prepare(s.DB)
	if err != nil {
		return nil, err
	}
	var proof *Attempt
	if first.unproven {
		if proof, err = s.verify(ctx, first.workspace, first.Configuration); err != nil {
			return nil, err
		}
		if !proof.Successful {
			// A call was made in the caller's name, though nothing is saved.
			err := s.DB.Write(ctx, func(tx *db.Tx) error { return first.record(ctx, tx, caller, first.workspace, "verify") })
			return nil, errs.First(err, errs.New(errs.Malformed, "the configuration was not saved, because its verification failed: %s", proof.Detail))
		}
	}
	c, err := db.Change(ctx, s.DB, func(tx *db.Tx) (*Configuration, error) {
		if err := tx.Lock(ctx, "workspaces", first.WorkspaceID); err != nil {
			return nil, err
		}
		d, err := prepare(tx)
		if err != nil {
			return nil, err
		}
		if err := s.save(ctx, tx, caller, d); err != nil || proof == nil {
			return d.Configuration, err
		}
		return d.Configuration, s.keepProof(ctx, tx, proof)
	})
	if err != nil {
		return nil, err
	}
	return c, s.complete(ctx, c)
}

func (s *Service) save(ctx context.Context, tx *db.Tx, caller *access.Caller, d *draft) (err error) {
	if d.Sealed, err = seal.Value(s.Keys, d.ID, d.endpoint); err != nil {
		return err
	}
	write, verb := configurations.Update, "update"
	if d.UpdatedAt = tx.Now; d.CreatedAt == 0 {
		write, verb, d.CreatedAt = configurations.Insert, "create", tx.Now
	}
	if err := errs.First(write(ctx, tx, d.Configuration), d.saveUsers(ctx, tx)); err != nil {
		return err
	}
	if !d.Enabled {
		err = s.deliveries.Drop(ctx, tx, d.ID)
	}
	return errs.First(err, d.record(ctx, tx, caller, d.workspace, verb))
}

func (d *draft) saveUsers(ctx context.Context, tx *db.Tx) error {
	if d.memberships == nil {
		return nil
	}
	if err := tx.Exec(ctx, `DELETE FROM notification_recipients WHERE configuration_id = $1`, d.ID); err != nil {
		return err
	}
	for _, membershipID := range *d.memberships {
		if err := tx.Exec(ctx, `INSERT INTO notification_recipients (configuration_id, membership_id) VALUES ($1, $2)`, d.ID, membershipID); err != nil {
			return err
		}
	}
	return nil
}

// Delete removes a configuration, and what it has yet to send.
func (s *Service) Delete(ctx context.Context, caller *access.Caller, configurationID string) error {
	return s.DB.Write(ctx, func(tx *db.Tx) error {
		c, w, err := s.authorize(ctx, tx, caller, configurationID)
		if err != nil {
			return err
		}
		return errs.First(
			tx.Lock(ctx, "workspaces", w.ID),
			tx.Exec(ctx, `DELETE FROM notification_configurations WHERE id = $1`, c.ID),
			s.deliveries.Drop(ctx, tx, c.ID),
			c.record(ctx, tx, caller, w, "delete"),
		)
	})
}

// Verify sends a test message now, even for a configuration that is switched
// off, and fails if that does not arrive.
func (s *Service) Verify(ctx context.Context, caller *access.Caller, configurationID string) (*Configuration, error) {
	c, w, err := s.authorize(ctx, s.DB, caller, configurationID)
	if err != nil {
		return nil, err
	}
	proof, err := s.verify(ctx, w, c)
	if err != nil {
		return nil, err
	}
	err = s.DB.Write(ctx, func(tx *db.Tx) error {
		return errs.First(s.keepProof(ctx, tx, proof), c.record(ctx, tx, caller, w, "verify"))
	})
	if err != nil {
		return nil, err
	}
	if !proof.Successful {
		return nil, errs.New(errs.Malformed, "the verification failed: %s", proof.Detail)
	}
	return c, s.complete(ctx, c)
}

func (s *Service) verify(ctx context.Context, w *workspace.Workspace, c *Configuration) (*Attempt, error) {
	return s.send(ctx, c, id.New("task"), 1, message{
		Trigger: verification, Title: "Verification of " + c.Name, Organization: w.Organization, Workspace: w.Name, At: s.DB.Now(),
	})
}

// keepProof records a verification. If it arrived, what is pending need wait no longer.
func (s *Service) keepProof(ctx context.Context, tx *db.Tx, proof *Attempt) error {
	if err := proof.keep(ctx, tx); err != nil || !proof.Successful {
		return err
	}
	return s.deliveries.Hasten(ctx, tx, proof.ConfigurationID)
}

func (c *Configuration) record(ctx context.Context, tx *db.Tx, caller *access.Caller, w *workspace.Workspace, verb string) error {
	detail := fmt.Sprintf("%s (%s)", c.Name, c.Destination)
	if c.Destination != Email {
		detail += " to " + c.origin()
	}
	return w.Record(ctx, tx, caller, "notification."+verb, c.ID, detail)
}
