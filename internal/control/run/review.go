package run

import (
	"context"
	"io"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/planjson"
	"github.com/headland-iac/headland/internal/statefile"
	"github.com/headland-iac/headland/internal/valuediff"
)

// Review is a plan as a person reads it: an outline at once, and the differences
// a few at a time. It holds no sensitive value.
type Review struct {
	*planjson.Outline
	service *Service
	run     *Run
}

// Review returns the plan of a run, or nil if it has none, or none any more.
func (s *Service) Review(ctx context.Context, caller *access.Caller, runID string) (*Review, error) {
	r, err := s.authorize(ctx, caller, runID, access.ReadRuns)
	if err != nil || r.Progress(agentproto.Plan).Status != PhaseFinished || r.PlanRemovedAt != 0 {
		return nil, err
	}
	// Others may be waiting for it, so it is read to the end even if this caller leaves.
	outline, err := s.outlines.get(r.PlanJobID, func() (*planjson.Outline, error) { return s.readOutline(context.WithoutCancel(ctx), r) })
	if err != nil {
		return nil, err
	}
	return &Review{Outline: outline, service: s, run: r}, nil
}

func (s *Service) readOutline(ctx context.Context, r *Run) (*planjson.Outline, error) {
	mask, err := s.maskOf(ctx, r)
	if err != nil {
		return nil, err
	}
	plan, err := s.openArtifact(ctx, r, agentproto.ArtifactPlanJSON)
	if err != nil {
		return nil, err
	}
	defer plan.Close()
	return planjson.ReadOutline(plan, func(text string) bool { return statefile.SecretText(text) || mask != nil && mask(text) != text })
}

// Diffs returns how some of the entries change, by their indexes.
func (v *Review) Diffs(ctx context.Context, entries []planjson.Entry) (map[int]valuediff.Node, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	plan, err := v.service.openArtifact(ctx, v.run, agentproto.ArtifactPlanJSON)
	if err != nil {
		return nil, err
	}
	defer plan.Close()
	return v.Outline.Diffs(plan, entries)
}

// Search returns the resources that have a text in their address or their diff.
func (v *Review) Search(ctx context.Context, text string) ([]planjson.Entry, error) {
	return v.Outline.Search(text, func() (io.ReadCloser, error) { return v.service.openArtifact(ctx, v.run, agentproto.ArtifactPlanJSON) })
}
