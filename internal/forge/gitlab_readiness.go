package forge

import (
	"context"
	"fmt"
	"slices"
	"strconv"
)

func (m gitLabRequest) undecided() bool {
	return slices.Contains([]string{"unchecked", "checking", "preparing", "approvals_syncing"}, m.MergeStatus)
}

// Readiness counts the approvals that GitLab lists. They are tied to no commit,
// and outlast a push unless the project is set to remove them then.
func (g *gitLab) Readiness(ctx context.Context, repository string, number int, head string) (Readiness, error) {
	var m gitLabRequest
	if err := briefly(ctx, func() (bool, error) {
		err := g.mergeRequest(repository, number).get(ctx, &m)
		return err == nil && m.undecided() && !m.Draft && outOfDate(m.request(), head) == "", err
	}); err != nil {
		return Readiness{}, err
	}
	if why := outOfDate(m.request(), head); why != "" {
		return Readiness{Why: why}, nil
	}
	verdicts, approvalsLeft, err := g.verdicts(ctx, repository, number)
	if err != nil {
		return Readiness{}, err
	}
	opinion, err := weigh(ctx, g, repository, User(m.Author), verdicts)
	if err != nil {
		return Readiness{}, err
	}
	obstacle, err := g.obstacle(ctx, repository, m, approvalsLeft)
	if err != nil {
		return Readiness{}, err
	}
	return opinion.readiness(obstacle), nil
}

func (g *gitLab) verdicts(ctx context.Context, repository string, number int) (verdicts []verdict, approvalsLeft int, err error) {
	type reviewer struct {
		User  gitLabUser `json:"user"`
		State string     `json:"state"`
	}
	var approvals struct {
		Left int        `json:"approvals_left"`
		By   []reviewer `json:"approved_by"`
	}
	if err := g.mergeRequest(repository, number).at("/approvals").get(ctx, &approvals); err != nil {
		return nil, 0, err
	}
	for _, r := range approvals.By {
		verdicts = append(verdicts, verdict{by: User(r.User), approves: true})
	}
	reviewers, err := list[reviewer](ctx, g.mergeRequest(repository, number).at("/reviewers"))
	for _, r := range reviewers {
		if r.State == "requested_changes" {
			verdicts = append(verdicts, verdict{by: User(r.User), blocks: true})
		}
	}
	return verdicts, approvals.Left, err
}

func (g *gitLab) obstacle(ctx context.Context, repository string, m gitLabRequest, approvalsLeft int) (string, error) {
	switch status := m.MergeStatus; {
	case m.Draft:
		return isDraft, nil
	case m.undecided():
		return undecided, nil
	case m.HasConflicts, status == "conflict":
		return conflicts, nil
	case approvalsLeft > 0, status == "not_approved":
		return needsReview, nil
	case status == "mergeable":
		return "", nil
	case status == "need_rebase":
		return isBehind, nil
	case status == "discussions_not_resolved":
		return unresolved, nil
	case status == "ci_must_pass", status == "ci_still_running":
		// GitLab names the pipeline only when all else is in order.
		return g.failingJob(ctx, repository, m)
	default:
		return fmt.Sprintf("GitLab gives its merge status as %.50q", status), nil
	}
}

// failingJob finds nothing if Headland's statuses alone keep the pipeline from succeeding.
func (g *gitLab) failingJob(ctx context.Context, repository string, m gitLabRequest) (string, error) {
	const unfinished = "its pipeline has not succeeded"
	pipeline := m.HeadPipeline
	if pipeline.ID == 0 || pipeline.ProjectID != m.TargetProjectID {
		return unfinished, nil
	}
	type job struct {
		Name         string `json:"name"`
		Status       string `json:"status"`
		AllowFailure bool   `json:"allow_failure"`
	}
	jobs, err := list[job](ctx, g.in(repository).at("/repository/commits/%s/statuses", pipeline.SHA).with("pipeline_id", strconv.FormatInt(pipeline.ID, 10)))
	if err != nil {
		return "", err
	}
	obstacle := unfinished
	for _, j := range jobs {
		switch {
		case j.Status == "success", j.Status == "skipped", j.AllowFailure:
		case own(j.Name):
			obstacle = ""
		default:
			return notPassed(j.Name), nil
		}
	}
	return obstacle, nil
}
