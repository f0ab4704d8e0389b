package tfeapi

import (
	"net/http"
	"strconv"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/rollout"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/control/tracker"
	"github.com/headland-iac/headland/internal/planjson"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

type rolloutAttributes struct {
	Kind         rollout.Kind   `json:"kind"`
	Status       rollout.Status `json:"status"`
	Revision     string         `json:"revision"`
	Repository   string         `json:"repository"`
	Commit       *string        `json:"commit-sha"`
	Message      *string        `json:"commit-message"`
	Author       *string        `json:"commit-author"`
	CommitURL    *string        `json:"commit-url"`
	Branch       *string        `json:"branch"`
	Tag          *string        `json:"tag"`
	Request      *int           `json:"merge-request"`
	RequestTitle *string        `json:"merge-request-title"`
	RequestURL   *string        `json:"merge-request-url"`
	BeforeMerge  bool           `json:"before-merge"`
	AutoApply    bool           `json:"auto-apply"`
	Resumable    bool           `json:"is-resumable"`
	CreatedBy    *string        `json:"created-by-name"`
	CreatedAt    db.Time        `json:"created-at"`
	FinishedAt   db.Time        `json:"finished-at"`
	URL          string         `json:"html-url"`
	// Steps are no resources of their own, since none is ever read or changed by itself.
	Steps  []rolloutStep `json:"steps"`
	Hidden int           `json:"hidden-steps"`
}

type rolloutStep struct {
	WorkspaceID  string              `json:"workspace-id"`
	Workspace    string              `json:"workspace-name"`
	Sources      []string            `json:"source-workspace-ids"`
	Triggered    bool                `json:"triggered"`
	State        rollout.State       `json:"state"`
	Reason       *string             `json:"reason"`
	RunID        *string             `json:"run-id"`
	RunStatus    *run.Status         `json:"run-status"`
	Comparison   *run.Comparison     `json:"comparison"`
	Planned      *agentproto.Changes `json:"planned-changes"`
	Applied      *agentproto.Changes `json:"applied-changes"`
	SupersededBy *string             `json:"superseded-by-rollout-id"`
}

func (c *call) renderRollout(r *rollout.View) jsonapi.Resource {
	in := r.Origin.V
	attributes := rolloutAttributes{
		Kind: r.Kind, Status: r.Status, Revision: r.Revision(), Repository: r.Repository,
		Commit: orNull(r.CommitID), Message: orNull(in.Message), Author: orNull(in.Author), CommitURL: orNull(in.CommitURL), Branch: orNull(in.Branch), Tag: orNull(in.Tag),
		Request: orNull(in.RequestNumber), RequestTitle: orNull(in.RequestTitle), RequestURL: orNull(in.RequestURL), BeforeMerge: r.BeforeMerge(),
		AutoApply: r.AutoApply, Resumable: r.Resumable, CreatedBy: orNull(r.CreatedByName), CreatedAt: r.CreatedAt, FinishedAt: r.FinishedAt,
		URL: c.link(r.Path()), Steps: make([]rolloutStep, len(r.Steps)), Hidden: r.Hidden,
	}
	for i, step := range r.Steps {
		attributes.Steps[i] = renderRolloutStep(step)
	}
	return jsonapi.New("rollouts", r.ID, attributes, jsonapi.Relationships{
		"organization": jsonapi.ToOne("organizations", r.Organization),
		"created-by":   toUser(r.CreatedByID),
	})
}

func renderRolloutStep(s *rollout.Step) rolloutStep {
	step := rolloutStep{
		WorkspaceID: s.WorkspaceID, Workspace: s.Workspace, Sources: append([]string{}, s.Sources.V...), Triggered: s.Triggered,
		State: s.State, Reason: orNull(s.Reason), RunID: orNull(s.RunID), RunStatus: orNull(s.RunStatus), Comparison: orNull(s.Comparison),
		SupersededBy: orNull(s.Successor()),
	}
	if s.HasPlan() {
		step.Planned = &s.PlannedChanges.V
	}
	if s.HasApplied() {
		step.Applied = &s.AppliedChanges.V
	}
	return step
}

func (c *call) answerRollout(status int) func(rollout.View, error) error {
	return func(r rollout.View, err error) error { return answer(c, status, c.renderRollout)(&r, err) }
}

func (a *API) createRollout(c *call) error {
	order, _, err := jsonapi.Read[tracker.Order](c.body())
	if err != nil {
		return err
	}
	return c.answerRollout(http.StatusCreated)(a.Tracker.Start(c.ctx, c.caller, c.organization(), order))
}

func (a *API) listRollouts(c *call) error {
	filter := rollout.Filter{
		Repository: c.query.Get("filter[repository]"), WorkspaceID: c.query.Get("filter[workspace][id]"), Commit: c.query.Get("filter[commit]"),
		Kind: rollout.Kind(c.query.Get("filter[kind]")), Status: rollout.Status(c.query.Get("filter[status]")),
	}
	return answerPage(c, c.renderRollout, func(page db.Page) (db.List[rollout.View], error) {
		return a.Rollouts.List(c.ctx, c.caller, c.organization(), filter, page)
	})
}

func (a *API) getRollout(c *call) error {
	return c.answerRollout(http.StatusOK)(a.Rollouts.Watch(c.ctx, c.caller, c.id(), c.query.Get("wait-while")))
}

func (a *API) resumeRollout(c *call) error {
	return c.answerRollout(http.StatusOK)(a.Rollouts.Resume(c.ctx, c.caller, c.id()))
}

type departureAttributes struct {
	Address  string           `json:"address"`
	Reviewed *planjson.Effect `json:"reviewed-action"`
	Planned  *planjson.Effect `json:"planned-action"`
	Summary  string           `json:"summary"`
}

func (a *API) listDepartures(c *call) error {
	difference, err := a.Runs.Difference(c.ctx, c.caller, c.id())
	if err != nil {
		return err
	}
	// An empty list would say that the plan is the one that was reviewed.
	if difference == nil {
		return errs.New(errs.Conflict, "run %s cannot be compared: it has no plan, or no merge request showed one before it", c.id())
	}
	effect := func(e *planjson.Entry) *planjson.Effect {
		if e == nil {
			return nil
		}
		return &e.Effect
	}
	resources := make([]jsonapi.Resource, len(difference.Departures))
	for i, d := range difference.Departures {
		attributes := departureAttributes{Address: d.Address, Reviewed: effect(d.Then), Planned: effect(d.Now), Summary: d.String()}
		resources[i] = jsonapi.New("departures", id.Derive("dep", c.id(), strconv.Itoa(i)), attributes, nil)
	}
	return jsonapi.WriteAll(c.w, c.query, resources)
}
