package run

import (
	"context"
	"slices"
	"sync"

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

// Review returns the plan of a run, or nil if it has none yet or never will.
func (s *Service) Review(ctx context.Context, caller *access.Caller, runID string) (*Review, error) {
	r, err := s.authorize(ctx, caller, runID, access.ReadRuns)
	if err != nil || r.Progress(agentproto.Plan).Status != PhaseFinished {
		return nil, err
	}
	outline := s.outlines.find(r.PlanJobID)
	if outline == nil {
		if outline, err = s.readOutline(ctx, r); err != nil {
			return nil, err
		}
		s.outlines.keep(r.PlanJobID, outline)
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

// maxOutlines is how many plans a server keeps at hand. Others are read again.
const maxOutlines = 32

// outlineCache holds the latest outlines by their jobs, whose plans never change.
type outlineCache struct {
	mu     sync.Mutex
	recent []keptOutline
}

type keptOutline struct {
	jobID   string
	outline *planjson.Outline
}

func (c *outlineCache) find(jobID string) *planjson.Outline {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.recent, func(k keptOutline) bool { return k.jobID == jobID }); i >= 0 {
		return c.recent[i].outline
	}
	return nil
}

func (c *outlineCache) keep(jobID string, outline *planjson.Outline) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.recent = append(slices.Delete(c.recent, 0, max(len(c.recent)+1-maxOutlines, 0)), keptOutline{jobID, outline})
}
