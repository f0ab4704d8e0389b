package forge

import (
	"context"
	"net/http"
	"slices"
	"strings"
)

type gitLabStatus struct {
	State       string `json:"state"`
	Name        string `json:"name"`
	Description string `json:"description"`
	TargetURL   string `json:"target_url,omitempty"`
	Ref         string `json:"ref,omitempty"`
	PipelineID  int64  `json:"pipeline_id,omitempty"`
}

// SetStatus cannot change the words of a pending status, since GitLab takes
// those only with a change of state.
func (g *gitLab) SetStatus(ctx context.Context, repository, commit string, status Status) error {
	status = status.fit(maxField)
	s := gitLabStatus{State: string(status.Outcome), Name: status.Context, Description: status.Description}
	if status.Outcome == Failure {
		s.State = "failed"
	}
	if len(status.URL) <= maxField {
		s.TargetURL = status.URL
	}
	pipeline, err := g.pipelineFor(ctx, repository, commit, status.Branch)
	if err != nil {
		return err
	}
	s.Ref, s.PipelineID = pipeline.Ref, pipeline.ID

	err = briefly(ctx, func() (bool, error) {
		err := g.in(repository).at("/statuses/%s", commit).send(ctx, http.MethodPost, s, nil)
		return refused(err, http.StatusConflict, ""), err // another status of the commit is being written
	})
	if status.Outcome == Pending && refused(err, http.StatusBadRequest, "Cannot transition status") {
		return nil
	}
	return err
}

// pipelineFor says where a status belongs. Beside a request's own pipeline it
// would start a second, whose success GitLab would take for the request's.
func (g *gitLab) pipelineFor(ctx context.Context, repository, commit, branch string) (gitLabPipeline, error) {
	var found struct {
		Last gitLabPipeline `json:"last_pipeline"`
	}
	if err := g.in(repository).at("/repository/commits/%s", commit).get(ctx, &found); err != nil {
		return gitLabPipeline{}, err
	}
	if last := found.Last; last.ID != 0 && (branch == "" || last.Ref == branch || strings.HasPrefix(last.Ref, "refs/merge-requests/")) {
		return last, nil
	}
	if branch != "" && len(branch) <= maxField {
		return gitLabPipeline{Ref: branch}, nil
	}
	// Left to itself GitLab looks for a branch with the commit, and a fork's is on none.
	requests, err := g.OpenRequests(ctx, repository)
	if i := slices.IndexFunc(requests, func(r Request) bool { return r.Head == commit }); i >= 0 {
		return gitLabPipeline{Ref: requests[i].HeadRef}, nil
	}
	return gitLabPipeline{}, err
}
