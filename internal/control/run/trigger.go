package run

import (
	"context"
	"fmt"

	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

const triggerSource = "tfe-run-trigger"

// trigger starts the runs that an apply sets off. It is part of the transaction
// that ends the apply, so each starts exactly once. Its notes name no workspace,
// since their readers may not be allowed to see it.
func (s *Service) trigger(ctx context.Context, c *change, applied *Run) error {
	dependents, err := c.ws.Dependents(ctx, c.tx)
	if err != nil {
		return err
	}
	for _, workspaceID := range dependents {
		if ordered, err := s.ordersItself(ctx, c, applied, workspaceID); err != nil {
			return err
		} else if ordered {
			continue
		}
		w, err := workspace.Acquire(ctx, c.tx, workspaceID)
		if errs.Is(err, errs.NotFound) {
			continue
		} else if err != nil {
			return err
		}
		version, err := configuration.Current(ctx, c.tx, w.ID)
		if err != nil {
			return err
		}
		runID := id.New("run")
		note := fmt.Sprintf("Started %s in %s.", runID, w.ID)
		if version == nil || w.Mode == workspace.Local {
			note = fmt.Sprintf("Started nothing in %s, which has no configuration or runs locally.", w.ID)
		} else {
			request := Request{Message: fmt.Sprintf("Triggered by %s in %s", applied.ID, c.ws.Name), Source: triggerSource, AutoApply: &w.AutoApplyTriggered}
			err = s.begin(c.tx, w, c.caller).do(ctx, func(c *change) error { return s.insert(ctx, c, runID, version, request) })
		}
		if err := errs.First(err, c.remember(ctx, applied, "triggered", note)); err != nil {
			return err
		}
	}
	return nil
}

// ordersItself reports whether the apply's rollout has the dependent as a later step.
func (s *Service) ordersItself(ctx context.Context, c *change, applied *Run, dependentID string) (bool, error) {
	if applied.RolloutID == "" {
		return false, nil
	}
	return s.conductor.Orders(ctx, c.tx, applied.RolloutID, dependentID)
}
