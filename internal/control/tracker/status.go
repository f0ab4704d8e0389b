package tracker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/control/rollout"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/id"
)

// Applies have contexts of their own. Were a plan's pending again, a branch rule
// that requires it would refuse the `headland apply` that ends the wait.
const (
	planContext  = "headland/"
	applyContext = "headland-apply/"
)

// marking is the statuses of one commit under one context.
type marking struct {
	context, commit, branch string
	rollouts                []*rollout.Rollout
	// instead stands for the whole, and for each workspace with no step, if not all could run.
	instead *forge.Status
	// bystanders get a passing status if they have no step.
	bystanders []string
}

func (p reporter) reportPush(ctx context.Context, rolloutID string) error {
	r, err := rollout.Load(ctx, p.DB, rolloutID)
	if err != nil {
		return err
	}
	all, err := rollout.OfCommit(ctx, p.DB, p.link.ID, r.CommitID)
	if err != nil {
		return err
	}
	return p.mark(ctx, marking{context: applyContext, commit: r.CommitID, branch: cmp.Or(r.Origin.V.Branch, r.Origin.V.Tag), rollouts: ofKind(all, rollout.Apply)})
}

func (p reporter) markRequest(ctx context.Context, r *request, rollouts []*rollout.Rollout) error {
	m := marking{context: planContext, commit: r.Head, rollouts: ofKind(rollouts, rollout.Plan)}
	if !r.Fork {
		m.branch = r.HeadBranch
	}
	switch {
	case r.State != forge.Open && len(m.rollouts) == 0:
		return nil
	case r.awaitsPermission() && r.State == forge.Open:
		m.instead = &forge.Status{Outcome: forge.Pending, Description: "A request from a fork waits for permission to run", URL: r.URL}
	case r.Trouble != "", r.Obstacle != "":
		m.instead, m.rollouts = &forge.Status{Outcome: forge.Failure, Description: "The request cannot be planned: see the comment", URL: r.URL}, nil
	case p.organization.PassUntriggered:
		followers, err := workspace.Followers(ctx, p.DB, p.link.ID)
		if err != nil {
			return err
		}
		for _, w := range followers {
			if cmp.Or(w.Branch, p.link.DefaultBranch) == r.BaseBranch {
				m.bystanders = append(m.bystanders, w.Name)
			}
		}
	}
	if err := p.mark(ctx, m); err != nil {
		return err
	}
	applies := slices.DeleteFunc(slices.Clone(rollouts), func(of *rollout.Rollout) bool { return !of.BeforeMerge() })
	if len(applies) == 0 {
		return nil
	}
	return p.mark(ctx, marking{context: applyContext, commit: m.commit, branch: m.branch, rollouts: applies})
}

// mark sets the statuses that differ from what the forge was last told, the whole last.
func (p reporter) mark(ctx context.Context, m marking) error {
	type posted struct {
		Context string `db:"context"`
		Digest  string `db:"digest"`
	}
	earlier, err := db.Select[*posted](ctx, p.DB, `SELECT context, digest FROM commit_statuses WHERE repository_id = $1 AND commit_id = $2 ORDER BY context`, p.link.ID, m.commit)
	if err != nil {
		return err
	}
	told, contexts := db.Index(earlier, func(s *posted) string { return s.Context })
	for _, status := range p.statuses(m, contexts) {
		status.Branch = m.branch
		digest := id.Derive("status", string(status.Outcome), status.Description, status.URL)
		if last := told[status.Context]; last != nil && last.Digest == digest {
			continue
		}
		if err := p.link.Forge.SetStatus(ctx, p.link.Identifier, m.commit, status); err != nil {
			return fmt.Errorf("setting status %s: %w", status.Context, err)
		}
		err := p.DB.Write(ctx, func(tx *db.Tx) error {
			return tx.Exec(ctx, `INSERT INTO commit_statuses (repository_id, commit_id, context, digest, posted_at) VALUES ($1, $2, $3, $4, $5)
				ON CONFLICT (repository_id, commit_id, context) DO UPDATE SET digest = $4, posted_at = $5`, p.link.ID, m.commit, status.Context, digest, tx.Now)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// statuses also settles the contexts of workspaces that had a step for an earlier base.
func (p reporter) statuses(m marking, earlier []string) []forge.Status {
	name, accounts := m.context+p.link.Organization, tally(m.rollouts)
	idle := *cmp.Or(m.instead, &forge.Status{Outcome: forge.Success, Description: "Not affected"})
	whole := *cmp.Or(m.instead, &forge.Status{Outcome: forge.Success, Description: "No workspace is affected"})
	if len(accounts) > 0 && m.instead == nil {
		whole = summarize(accounts)
		whole.URL = p.rolloutURL(m.rollouts[len(m.rollouts)-1].ID)
	}
	var all []forge.Status
	done := map[string]bool{}
	add := func(context string, status forge.Status) {
		if !done[context] {
			status.Context, done[context] = context, true
			all = append(all, status)
		}
	}
	for _, a := range accounts {
		if context := name + "/" + a.latest.Workspace; !p.organization.AggregateStatuses || slices.Contains(earlier, context) {
			add(context, p.statusOf(a.latest))
		}
	}
	for _, bystander := range m.bystanders {
		add(name+"/"+bystander, idle)
	}
	for _, context := range earlier {
		if strings.HasPrefix(context, name+"/") {
			add(context, idle)
		}
	}
	add(name, whole)
	return all
}

func outcomeOf(step *rollout.Step) forge.Outcome {
	switch {
	case step.State.Open():
		return forge.Pending
	case step.State == rollout.Replaced && (step.Triggered || step.Successor() != ""):
		return forge.Success
	case step.State.Blocks():
		return forge.Failure
	default:
		return forge.Success
	}
}

// label does not tell a queued step from one that plans, to spare the forge's rate limit.
func label(step *rollout.Step) string {
	if step.State == rollout.Queued {
		return rollout.Planning.Label()
	}
	return step.State.Label()
}

func (p reporter) statusOf(step *rollout.Step) forge.Status {
	status := forge.Status{Outcome: outcomeOf(step), Description: label(step), URL: p.stepURL(step)}
	switch planned, applied := step.PlannedChanges.V, step.AppliedChanges.V; {
	case step.State == rollout.Applied:
		status.Description += fmt.Sprintf(": %d added, %d changed, %d destroyed", applied.Add, applied.Change, applied.Destroy)
	case step.HasChanges && !step.State.Blocks():
		status.Description += fmt.Sprintf(": %d to add, %d to change, %d to destroy", planned.Add, planned.Change, planned.Destroy)
	}
	return status
}

// summarize fails as soon as one workspace does, and counts them only once all have ended.
func summarize(accounts accounts) forge.Status {
	var labels []string
	counts, outcomes := map[string]int{}, map[forge.Outcome]bool{}
	for _, a := range accounts {
		text := strings.ToLower(label(a.latest))
		if counts[text]++; counts[text] == 1 {
			labels = append(labels, text)
		}
		outcomes[outcomeOf(a.latest)] = true
	}
	for i, text := range labels {
		labels[i] = fmt.Sprintf("%s: %d", text, counts[text])
	}
	status := forge.Status{Outcome: forge.Success, Description: "Workspaces " + strings.Join(labels, ", ")}
	switch {
	case outcomes[forge.Failure]:
		status.Outcome = forge.Failure
	case counts["needs approval"] > 0:
		status.Outcome, status.Description = forge.Pending, "A plan waits for approval"
	case outcomes[forge.Pending]:
		status.Outcome, status.Description = forge.Pending, "In progress"
	}
	return status
}
