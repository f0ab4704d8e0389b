package run

import (
	"context"
	"fmt"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/notify"
	"github.com/headland-iac/headland/internal/planjson"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// Comparison is how far a run has come that applies only if its plan was reviewed.
type Comparison string

// The comparisons. Other runs have none.
const (
	ToCompare  Comparison = "due"
	AsReviewed Comparison = "same"
	Departs    Comparison = "different"
	Unreviewed Comparison = "unreviewed"
)

// Reason says why a plan waits for a person, or is empty.
func (c Comparison) Reason() string {
	switch c {
	case Departs:
		return "Not applied automatically, because the plan differs from the one that was reviewed."
	case Unreviewed:
		return "Not applied automatically, because no merge request showed a plan of this change."
	default:
		return ""
	}
}

// awaitsComparison reports whether the plan waits for the server, not for a person.
func (r *Run) awaitsComparison() bool { return r.Status == Planned && r.Comparison == ToCompare }

// Compare confirms a plan that awaits comparison if it is the one that was
// reviewed, and otherwise hands it to a person.
func (s *Service) Compare(ctx context.Context, runID string) error {
	r, err := load(ctx, s.DB, runID)
	if err != nil || !r.awaitsComparison() {
		return err
	}
	difference, err := s.difference(ctx, r)
	if err != nil {
		return err
	}
	return s.change(ctx, access.System(), r.WorkspaceID, func(c *change) error {
		r, err := load(ctx, c.tx, runID)
		switch {
		case err != nil || !r.awaitsComparison():
			return err
		case difference == nil:
			return c.leaveToPerson(ctx, r, Unreviewed)
		case len(difference.Departures) > 0:
			return c.leaveToPerson(ctx, r, Departs)
		}
		r.Comparison = AsReviewed
		note := fmt.Sprintf("The changes are those that were reviewed in %s.", r.ReviewedRunID)
		return errs.First(c.remember(ctx, r, "compared", note), c.confirm(ctx, r, appliedAutomatically))
	})
}

func (c *change) leaveToPerson(ctx context.Context, r *Run, result Comparison) error {
	r.Comparison = result
	if err := runs.Update(ctx, c.tx, r); err != nil {
		return err
	}
	r.Reason = result.Reason()
	c.tx.Announce(r.topic())
	return errs.First(c.remember(ctx, r, "withheld", r.Reason), c.announce(ctx, r, notify.NeedsAttention, news[Planned].title), c.tellConductor(ctx, r))
}

// Difference is a plan beside the one that was reviewed.
type Difference struct {
	Departures     []planjson.Departure
	Reviewed, Plan *Review
}

// Difference compares a run's plan with the reviewed one. It returns nil unless there are both.
func (s *Service) Difference(ctx context.Context, caller *access.Caller, runID string) (*Difference, error) {
	r, err := s.authorize(ctx, caller, runID, access.ReadRuns)
	if err != nil {
		return nil, err
	}
	return s.difference(ctx, r)
}

func (s *Service) difference(ctx context.Context, r *Run) (*Difference, error) {
	if r.ReviewedRunID == "" || r.Progress(agentproto.Plan).Status != PhaseFinished {
		return nil, nil
	}
	reviewed, err := s.Review(ctx, Reader(r.WorkspaceID), r.ReviewedRunID)
	if reviewed == nil {
		return nil, err
	}
	plan, err := s.Review(ctx, Reader(r.WorkspaceID), r.ID)
	if plan == nil {
		return nil, err
	}
	return &Difference{Departures: plan.DeparturesFrom(reviewed.Outline), Reviewed: reviewed, Plan: plan}, nil
}

// Reader is the server as a caller who may read one workspace's runs, and nothing else.
func Reader(workspaceID string) *access.Caller {
	caller := access.System()
	caller.Grants = access.Grants{workspaceID: {access.SeeWorkspace, access.ReadRuns}}
	return caller
}
