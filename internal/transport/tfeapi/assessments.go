package tfeapi

import (
	"net/http"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/drift"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

func (a *API) assessmentRoutes() map[string]handler {
	return map[string]handler{
		"GET organizations/{org}/assessment-results":    a.listTroubledAssessments,
		"GET workspaces/{id}/assessment-results":        a.listAssessments,
		"POST workspaces/{id}/assessment-results":       a.createAssessment,
		"GET workspaces/{id}/current-assessment-result": a.getCurrentAssessment,
		"GET assessment-results/{id}":                   a.getAssessment,
		"GET assessment-results/{id}/json-output":       a.ofAssessedRun(a.getPlanJSON),
		"GET assessment-results/{id}/json-schema":       a.ofAssessedRun(a.getSchemas),
		"GET assessment-results/{id}/log-output":        a.ofAssessedRun(a.getPlanLog),
		"GET assessment-results/{id}/sanitized-plan":    a.ofAssessedRun(a.getRedactedPlan),
		"POST assessment-results/{id}/actions/revert":   a.resolveDrift(drift.Revert),
		"POST assessment-results/{id}/actions/accept":   a.resolveDrift(drift.Accept),
	}
}

func renderAssessment(r *drift.Result) jsonapi.Resource {
	resource := jsonapi.New("assessment-results", r.ID, struct {
		Drifted            bool    `json:"drifted"`
		Succeeded          bool    `json:"succeeded"`
		AllChecksSucceeded bool    `json:"all-checks-succeeded"`
		Error              *string `json:"error-msg"`
		CreatedAt          db.Time `json:"created-at"`
		drift.Counts

		Status     drift.Status   `json:"status"`
		Summary    string         `json:"summary"`
		Outdated   bool           `json:"outdated"`
		Workspace  string         `json:"workspace-name"`
		FinishedAt db.Time        `json:"finished-at"`
		Details    *drift.Details `json:"details,omitempty"`
	}{
		r.Drifted(), r.Status == drift.Finished, r.AllChecksSucceeded(), orNull(r.Reason), r.CreatedAt, r.Counts.V,
		r.Status, r.Summary(), r.Outdated, r.Workspace, r.FinishedAt, r.Details,
	}, jsonapi.Relationships{"workspace": jsonapi.ToOne("workspaces", r.WorkspaceID), "run": jsonapi.ToOne("runs", r.RunID)})
	self := basePath + "assessment-results/" + r.ID
	resource.Links = map[string]string{"self": self}
	if r.RunID != "" {
		for _, file := range []string{"json-output", "json-schema", "log-output", "sanitized-plan"} {
			resource.Links[file] = self + "/" + file
		}
	}
	return resource
}

func (a *API) listTroubledAssessments(c *call) error {
	return answerPage(c, renderAssessment, func(page db.Page) (db.List[drift.Result], error) {
		return a.Drift.Troubled(c.ctx, c.caller, c.organization(), page)
	})
}

func (a *API) listAssessments(c *call) error {
	return answerPage(c, renderAssessment, func(page db.Page) (db.List[drift.Result], error) {
		return a.Drift.List(c.ctx, c.caller, c.id(), page)
	})
}

func (a *API) createAssessment(c *call) error {
	return answer(c, http.StatusCreated, renderAssessment)(a.Drift.Check(c.ctx, c.caller, c.id()))
}

func (a *API) getCurrentAssessment(c *call) error {
	return answer(c, http.StatusOK, renderAssessment)(a.Drift.Current(c.ctx, c.caller, c.id()))
}

func (a *API) getAssessment(c *call) error {
	return answer(c, http.StatusOK, renderAssessment)(a.Drift.Get(c.ctx, c.caller, c.id(), drift.Status(c.query.Get("wait-while"))))
}

func (a *API) resolveDrift(remedy drift.Remedy) handler {
	return func(c *call) error {
		return c.answerRun(http.StatusCreated)(a.Drift.Resolve(c.ctx, c.caller, c.id(), remedy, c.source()))
	}
}

// ofAssessedRun lets a handler for a run's identifier serve that of the result which it made.
func (a *API) ofAssessedRun(h handler) handler {
	return func(c *call) error {
		runID, err := a.Drift.RunOf(c.ctx, c.caller, c.id())
		if err != nil {
			return err
		}
		c.r.SetPathValue("id", runID)
		return h(c)
	}
}

func (a *API) getSchemas(c *call) error {
	return c.stream("application/json")(a.Runs.Schemas(c.ctx, c.caller, c.runID()))
}

func (a *API) getPlanLog(c *call) error {
	log, err := a.Runs.Log(c.ctx, c.caller, c.runID(), agentproto.Plan)
	if err != nil {
		return err
	}
	c.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	return log.Copy(c.w, 0, log.Size)
}
