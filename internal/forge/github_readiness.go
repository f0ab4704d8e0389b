package forge

import (
	"context"
	"errors"
	"net/http"
	"slices"
)

type gitHubPull struct {
	commonPull
	MergeableState string `json:"mergeable_state"`
}

// Readiness counts an approval of an older commit until GitHub dismisses it,
// which it does on a push if the base branch's rules say so.
func (g *gitHub) Readiness(ctx context.Context, repository string, number int, head string) (Readiness, error) {
	var pull gitHubPull
	if err := briefly(ctx, func() (bool, error) {
		// The first call is what sets GitHub to work it out.
		err := g.in(repository).at("/pulls/%d", number).get(ctx, &pull)
		return err == nil && pull.MergeableState == "unknown" && !pull.Draft && outOfDate(pull.request(0), head) == "", err
	}); err != nil {
		return Readiness{}, err
	}
	if why := outOfDate(pull.request(0), head); why != "" {
		return Readiness{Why: why}, nil
	}
	verdicts, err := g.verdicts(ctx, repository, number)
	if err != nil {
		return Readiness{}, err
	}
	opinion, err := weigh(ctx, g, repository, User(pull.User), verdicts)
	if err != nil {
		return Readiness{}, err
	}
	obstacle, err := g.obstacle(ctx, repository, pull, len(opinion.approvers))
	if err != nil {
		return Readiness{}, err
	}
	return opinion.readiness(obstacle), nil
}

func (g *gitHub) verdicts(ctx context.Context, repository string, number int) (verdicts []verdict, err error) {
	type review struct {
		User  commonUser `json:"user"`
		State string     `json:"state"`
	}
	reviews, err := list[review](ctx, g.in(repository).at("/pulls/%d/reviews", number))
	for _, r := range reviews {
		if r.State != "COMMENTED" && r.State != "PENDING" {
			verdicts = append(verdicts, verdict{by: User(r.User), approves: r.State == "APPROVED", blocks: r.State == "CHANGES_REQUESTED"})
		}
	}
	return verdicts, err
}

func (g *gitHub) obstacle(ctx context.Context, repository string, pull gitHubPull, approvals int) (string, error) {
	if pull.Draft {
		return isDraft, nil
	}
	switch pull.MergeableState {
	case "clean", "has_hooks", "unstable": // the last is for checks that are not required
		return "", nil
	case "dirty":
		return conflicts, nil
	case "behind":
		return isBehind, nil
	case "blocked":
		return g.blocker(ctx, repository, pull, approvals)
	default:
		return undecided, nil
	}
}

// blocker looks for what blocks a request, which GitHub does not say. It finds
// nothing if one of Headland's checks explains it, and checks and reviews are
// otherwise in order. Rarer rules, as for signed commits, can hide behind that.
func (g *gitHub) blocker(ctx context.Context, repository string, pull gitHubPull, approvals int) (string, error) {
	required, requiredApprovals, err := g.requirements(ctx, repository, pull.Base.Ref)
	if err != nil {
		return "", err
	}
	passed, runsHidden, err := g.checks(ctx, repository, pull.Head.SHA, required)
	if err != nil {
		return "", err
	}
	lacking := slices.DeleteFunc(required, func(check string) bool { return passed[check] })
	if i := slices.IndexFunc(lacking, func(check string) bool { return !own(check) }); i >= 0 {
		if _, seen := passed[lacking[i]]; runsHidden && !seen {
			return notPassed(lacking[i]) + ", or is a check run, which takes the permission Checks to see", nil
		}
		return notPassed(lacking[i]), nil
	}
	if approvals < requiredApprovals {
		return needsReview, nil
	}
	if why, err := g.reviewBlocker(ctx, repository, pull.Number); why != "" || err != nil {
		return why, err
	}
	if len(lacking) == 0 {
		return ruledOut, nil
	}
	return "", nil
}

// requirements joins a branch's protection and its rulesets.
func (g *gitHub) requirements(ctx context.Context, repository, branch string) (checks []string, approvals int, err error) {
	var found struct {
		Protection struct {
			Checks struct {
				Contexts []string `json:"contexts"`
			} `json:"required_status_checks"`
		} `json:"protection"`
	}
	if err := g.in(repository).at("/branches/%s", branch).get(ctx, &found); err != nil {
		return nil, 0, err
	}
	type rule struct {
		Parameters struct {
			Approvals int `json:"required_approving_review_count"`
			Checks    []struct {
				Context string `json:"context"`
			} `json:"required_status_checks"`
		} `json:"parameters"`
	}
	rules, err := list[rule](ctx, g.in(repository).at("/rules/branches/%s", branch))
	// Older servers have no rulesets, nor have private repositories on the free plan.
	if err != nil && !errors.Is(err, ErrNotFound) && !refused(err, http.StatusForbidden, "Upgrade to GitHub") {
		return nil, 0, err
	}
	checks = found.Protection.Checks.Contexts
	for _, r := range rules {
		approvals = max(approvals, r.Parameters.Approvals)
		for _, check := range r.Parameters.Checks {
			checks = append(checks, check.Context)
		}
	}
	return checks, approvals, nil
}

// checks says which statuses and check runs have passed. A name that is both must pass as both.
func (g *gitHub) checks(ctx context.Context, repository, commit string, required []string) (passed map[string]bool, runsHidden bool, err error) {
	type check struct {
		Context    string `json:"context"`
		State      string `json:"state"`
		Name       string `json:"name"`
		Conclusion string `json:"conclusion"`
	}
	type page struct {
		Statuses []check `json:"statuses"`
		Runs     []check `json:"check_runs"`
	}
	all, err := listWithin(ctx, g.in(repository).at("/commits/%s/status", commit), func(p page) []check { return p.Statuses })
	if err != nil {
		return nil, false, err
	}
	// Check runs take a permission of their own, which fine-grained tokens are not offered.
	if slices.ContainsFunc(required, func(name string) bool { return !own(name) }) {
		runs, err := listWithin(ctx, g.in(repository).at("/commits/%s/check-runs", commit), func(p page) []check { return p.Runs })
		if runsHidden = refused(err, http.StatusForbidden, "not accessible"); err != nil && !runsHidden {
			return nil, false, err
		}
		all = append(all, runs...)
	}
	passed = map[string]bool{}
	for _, c := range all {
		name := c.Context + c.Name
		soFar, seen := passed[name]
		passed[name] = (soFar || !seen) && slices.Contains([]string{"success", "neutral", "skipped"}, c.State+c.Conclusion)
	}
	return passed, runsHidden, nil
}

// reviewBlocker asks GraphQL, which alone knows of code owners and resolved threads.
func (g *gitHub) reviewBlocker(ctx context.Context, repository string, number int) (string, error) {
	type thread struct{ IsResolved bool }
	var pull struct {
		ReviewDecision string
		ReviewThreads  struct{ Nodes []thread }
	}
	switch err := g.queryPull(ctx, repository, number, "reviewDecision reviewThreads(last: 100) { nodes { isResolved } }", &pull); {
	case err != nil:
		return "", err
	case pull.ReviewDecision != "" && pull.ReviewDecision != "APPROVED":
		return needsReview, nil
	case slices.Contains(pull.ReviewThreads.Nodes, thread{IsResolved: false}):
		return unresolved, nil
	default:
		return "", nil
	}
}
