package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/headland-iac/headland/internal/client"
)

// Verdict is what a plan says of a workspace that has moved.
type Verdict string

const (
	// Clean means that state, variables and configuration agree with the infrastructure.
	Clean Verdict = "no changes"
	// Changes means that an apply would change something.
	Changes Verdict = "changes"
	// Unverified means that no plan could be made.
	Unverified Verdict = "unverified"
)

// Plan is the outcome of verifying a workspace.
type Plan struct {
	Verdict Verdict `json:"verdict"`
	RunID   string  `json:"run-id,omitempty"`
	Reason  string  `json:"reason,omitempty"`
}

const planMessage = "Verifying a migration"

func (m *migration) verify(ctx context.Context, r *Result) *Plan {
	ctx, cancel := context.WithTimeoutCause(ctx, m.PlanTimeout, fmt.Errorf("the plan did not end within %s", m.PlanTimeout))
	defer cancel()
	runID, err := m.startPlan(ctx, r)
	if err != nil {
		return &Plan{Verdict: Unverified, Reason: err.Error()}
	}
	for status := ""; ; {
		run, err := m.to.client.Patient().Run(ctx, runID, status)
		switch status = run.Status; {
		case err != nil:
			m.abandon(ctx, runID)
			return &Plan{Unverified, runID, cmp.Or(context.Cause(ctx), err).Error()}
		case status == "planned_and_finished" && run.HasChanges:
			return &Plan{Verdict: Changes, RunID: runID}
		case status == "planned_and_finished":
			return &Plan{Verdict: Clean, RunID: runID}
		case status == "errored" || status == "canceled" || status == "force_canceled" || status == "discarded":
			return &Plan{Unverified, runID, cmp.Or(run.Reason, "the plan is "+status)}
		}
	}
}

func (m *migration) abandon(ctx context.Context, runID string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_ = m.to.client.Act(ctx, runID, "cancel", "") // a plan that goes on changes nothing
}

func (m *migration) startPlan(ctx context.Context, r *Result) (runID string, err error) {
	w, err := m.to.client.Patient().WorkspaceByID(ctx, r.placed.ID)
	switch {
	case err != nil:
		return "", err
	case w.Mode == "local":
		return "", errors.New("its execution mode is local: plan it on your machine")
	case w.Mode == "agent":
		if agents, err := m.to.client.Agents(ctx, w.PoolID); err == nil && len(agents) == 0 {
			return "", errors.New("its pool has no agent yet")
		}
	}
	if w.ConfigurationID != "" || setting[Settings](r.placed.Attributes, "vcs-repo") != nil {
		run, err := m.to.exchange(ctx, http.MethodPost, "runs", body(resource{
			Attributes: Settings{"plan-only": encode(true), "message": encode(planMessage)}, Relationships: relations{}.set("workspace", w.ID),
		}))
		return run.ID, err
	}
	if m.Configuration == nil {
		return "", errors.New("it has no configuration: name one with --configuration")
	}
	archive, err := m.Configuration(r.Name)
	if err != nil {
		return "", err
	}
	defer archive.Close()
	info, err := archive.Stat()
	if err != nil {
		return "", err
	}
	run, err := m.to.client.StartRun(ctx, w.ID, io.NewSectionReader(archive, 0, info.Size()), client.RunOptions{PlanOnly: true, Message: planMessage}, nil)
	return run.ID, err
}
