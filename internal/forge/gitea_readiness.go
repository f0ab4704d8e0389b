package forge

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
)

// giteaRule is the protection of a branch.
type giteaRule struct {
	RequiredApprovals int      `json:"required_approvals"`
	DismissStale      bool     `json:"dismiss_stale_approvals"`
	IgnoreStale       bool     `json:"ignore_stale_approvals"`
	BlockOutdated     bool     `json:"block_on_outdated_branch"`
	BlockRequested    bool     `json:"block_on_official_review_requests"`
	RequiresChecks    bool     `json:"enable_status_check"`
	Checks            []string `json:"status_check_contexts"`
}

type giteaReview struct {
	ID        int64      `json:"id"`
	User      commonUser `json:"user"`
	State     string     `json:"state"`
	CommitID  string     `json:"commit_id"`
	Official  bool       `json:"official"`
	Dismissed bool       `json:"dismissed"`
}

// Readiness applies the base branch's protection itself, since what Gitea calls
// mergeable is only the lack of conflicts. An approval of an older commit counts
// unless that protection dismisses or ignores stale ones.
func (g *gitea) Readiness(ctx context.Context, repository string, number int, head string) (Readiness, error) {
	var pull giteaPull
	if err := briefly(ctx, func() (bool, error) {
		err := g.in(repository).at("/pulls/%d", number).get(ctx, &pull)
		// A request that is still being checked looks like one with conflicts.
		return err == nil && !pull.Mergeable && !pull.Draft && outOfDate(pull.request(), head) == "", err
	}); err != nil {
		return Readiness{}, err
	}
	if why := outOfDate(pull.request(), head); why != "" {
		return Readiness{Why: why}, nil
	}
	rule, err := g.rule(ctx, repository, pull.Base.Ref)
	if err != nil {
		return Readiness{}, err
	}
	reviews, err := list[giteaReview](ctx, g.in(repository).at("/pulls/%d/reviews", number))
	if err != nil {
		return Readiness{}, err
	}
	verdicts, enough := rule.read(reviews, head)
	opinion, err := weigh(ctx, g, repository, User(pull.User), verdicts)
	if err != nil {
		return Readiness{}, err
	}

	var obstacle string
	switch {
	case pull.Draft:
		obstacle = isDraft
	case !pull.Mergeable:
		obstacle = conflicts + " or is still being checked"
	case rule.BlockOutdated && pull.MergeBase != pull.Base.SHA:
		obstacle = isBehind
	case !enough:
		obstacle = needsReview
	case rule.RequiresChecks:
		if obstacle, err = g.failingCheck(ctx, repository, head, rule.Checks); err != nil {
			return Readiness{}, err
		}
	}
	return opinion.readiness(obstacle), nil
}

func (g *gitea) rule(ctx context.Context, repository, branch string) (rule giteaRule, err error) {
	var found struct {
		Protected bool   `json:"protected"`
		Rule      string `json:"effective_branch_protection_name"`
	}
	if err := g.in(repository).at("/branches/%s", branch).get(ctx, &found); err != nil || !found.Protected {
		return rule, err
	}
	err = g.in(repository).at("/branch_protections/%s", cmp.Or(found.Rule, branch)).get(ctx, &rule)
	return rule, err
}

// read returns the reviews' verdicts, and whether they satisfy the rule.
func (rule giteaRule) read(reviews []giteaReview, head string) (verdicts []verdict, enough bool) {
	slices.SortFunc(reviews, func(a, b giteaReview) int { return cmp.Compare(a.ID, b.ID) })
	approvals, awaited := 0, false
	for _, r := range reviews {
		// Gitea marks a review as stale only some time after the push.
		stale := r.CommitID != head && (rule.DismissStale || rule.IgnoreStale)
		v := verdict{by: User(r.User), approves: r.State == "APPROVED" && !r.Dismissed && !stale, blocks: r.State == "REQUEST_CHANGES" && !r.Dismissed}
		if r.State == "APPROVED" || r.State == "REQUEST_CHANGES" {
			verdicts = append(verdicts, v)
		}
		// Only a person's last review is official.
		if r.Official && v.approves {
			approvals++
		}
		awaited = awaited || r.Official && r.State == "REQUEST_REVIEW" && rule.BlockRequested
	}
	return verdicts, approvals >= rule.RequiredApprovals && !awaited
}

// failingCheck takes patterns, each of which must match some check. With none, every check counts.
func (g *gitea) failingCheck(ctx context.Context, repository, head string, patterns []string) (string, error) {
	type status struct {
		ID      int64  `json:"id"`
		Context string `json:"context"`
		Status  string `json:"status"`
	}
	history, err := list[status](ctx, g.in(repository).at("/commits/%s/statuses", head).with("sort", "highestindex"))
	if err != nil {
		return "", err
	}
	slices.SortFunc(history, func(a, b status) int { return cmp.Or(cmp.Compare(a.Context, b.Context), cmp.Compare(b.ID, a.ID)) })
	latest := slices.CompactFunc(history, func(a, b status) bool { return a.Context == b.Context })

	if len(patterns) == 0 {
		patterns = []string{"*"}
	}
	for _, pattern := range patterns {
		matches, met := glob(pattern), own(pattern)
		for _, s := range latest {
			if !matches.MatchString(s.Context) {
				continue
			}
			if met = true; !own(s.Context) && s.Status != "success" && s.Status != "skipped" {
				return notPassed(s.Context), nil
			}
		}
		if !met {
			return notPassed(pattern), nil
		}
	}
	return "", nil
}

// glob knows * and ?, which match slashes too. A pattern with rarer syntax
// matches nothing, and so holds the request back.
func glob(pattern string) *regexp.Regexp {
	return regexp.MustCompile("^" + strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(pattern)) + "$")
}
