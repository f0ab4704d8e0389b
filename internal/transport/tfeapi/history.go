package tfeapi

import (
	"net/http"
	"slices"

	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

// renderComment shows a step as a comment, under the step's identifier with another prefix.
func renderComment(step *run.Step) jsonapi.Resource {
	return jsonapi.New("comments", id.Rename(step.ID, "wsc"), struct {
		Body string `json:"body"`
	}{step.Description}, jsonapi.Relationships{"run-event": jsonapi.ToOne("run-events", step.ID)})
}

func (c *call) renderRunEvent(step *run.Step) jsonapi.Resource {
	relationships := jsonapi.Relationships{"actor": toUser(step.ActorID)}
	if step.IsComment() {
		comment := renderComment(step)
		if relationships["comment"] = jsonapi.ToOne(comment.Type, comment.ID); c.includes("comment") {
			c.include(comment)
		}
	}
	return jsonapi.New("run-events", step.ID, struct {
		Action      string  `json:"action"`
		Description *string `json:"description"`
		CreatedAt   db.Time `json:"created-at"`
	}{step.Action, orNull(step.Description), step.CreatedAt}, relationships)
}

func (a *API) listRunEvents(c *call) error {
	return answerAll(c, c.renderRunEvent)(a.Runs.History(c.ctx, c.caller, c.id()))
}

func (a *API) getRunEvent(c *call) error {
	return answer(c, http.StatusOK, c.renderRunEvent)(a.Runs.Step(c.ctx, c.caller, c.id()))
}

func (a *API) listComments(c *call) error {
	steps, err := a.Runs.History(c.ctx, c.caller, c.id())
	return answerAll(c, renderComment)(comments(steps), err)
}

func comments(steps []run.Step) []run.Step {
	return slices.DeleteFunc(slices.Clone(steps), func(step run.Step) bool { return !step.IsComment() })
}

func (a *API) getComment(c *call) error {
	step, err := a.Runs.Step(c.ctx, c.caller, id.Rename(c.id(), "re"))
	if err == nil && !step.IsComment() {
		err = errs.Missing("comment", c.id())
	}
	return answer(c, http.StatusOK, renderComment)(step, err)
}

func (a *API) createComment(c *call) error {
	request, _, err := jsonapi.Read[struct {
		Body string `json:"body"`
	}](c.body())
	if err != nil {
		return err
	}
	return answer(c, http.StatusCreated, renderComment)(a.Runs.Comment(c.ctx, c.caller, c.id(), request.Body))
}
