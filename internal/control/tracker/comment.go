package tracker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/rollout"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/plancomment"
	"github.com/headland-iac/headland/internal/planjson"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/seal"
	"github.com/headland-iac/headland/internal/valuediff"
)

const maxRemarks = 30

// comment rewrites a request's one comment, and notes which plans it shows. A
// request that affects no workspace gets none.
func (p reporter) comment(ctx context.Context, r *request, rollouts []*rollout.Rollout) error {
	accounts := tally(rollouts)
	c := plancomment.Comment{Marker: "headland " + r.ID, Heading: p.heading(r), Footer: p.footer(r, rollouts)}
	c.Notices = slices.DeleteFunc([]string{r.Notice, r.Obstacle, r.Trouble}, func(text string) bool { return text == "" })
	if r.CommentID == 0 && len(accounts) == 0 && len(c.Notices) == 0 {
		return nil
	}
	if len(accounts) == 0 && r.MergedTree != "" {
		c.Notices = append(c.Notices, "No workspace is affected.")
	}
	for _, a := range accounts {
		row, err := p.row(ctx, a)
		if err != nil {
			return err
		}
		c.Rows = append(c.Rows, row)
	}
	body := c.Markdown(p.link.Forge.MaxComment())
	digest := id.Derive("comment", body)
	if digest == r.CommentDigest {
		return nil
	}
	commentID, err := p.put(ctx, r, c.Marker, body)
	if err != nil {
		return fmt.Errorf("commenting on request %d: %w", r.Number, err)
	}
	return p.DB.Write(ctx, func(tx *db.Tx) error {
		err := tx.Exec(ctx, `UPDATE merge_requests SET comment_id = $2, comment_digest = $3 WHERE id = $1`, r.ID, commentID, digest)
		for _, a := range accounts {
			if a.planned != nil && !a.planned.Triggered && r.State == forge.Open {
				err = errs.First(err, tx.Exec(ctx, `INSERT INTO shown_plans (request_id, workspace_id, run_id) SELECT $1, id, $3 FROM workspaces WHERE id = $2
					ON CONFLICT (request_id, workspace_id) DO UPDATE SET run_id = $3`, r.ID, a.planned.WorkspaceID, a.planned.RunID))
			}
		}
		return err
	})
}

// put first looks for a comment whose identifier was lost on its way back.
func (p reporter) put(ctx context.Context, r *request, marker, body string) (int64, error) {
	commentID := r.CommentID
	if commentID == 0 {
		comments, err := p.link.Forge.Comments(ctx, p.link.Identifier, r.Number, 0)
		if err != nil {
			return 0, err
		}
		for _, c := range comments {
			if strings.EqualFold(c.Author.Login, p.link.Login) && plancomment.Begins(c.Body, marker) {
				commentID = c.ID
			}
		}
	}
	return p.link.Forge.PutComment(ctx, p.link.Identifier, r.Number, commentID, body)
}

func (p reporter) heading(r *request) string {
	name := "Headland, " + plancomment.Code(p.link.Organization)
	switch r.State {
	case forge.Merged:
		return fmt.Sprintf("%s: merged into %s", name, plancomment.Code(r.BaseBranch))
	case forge.Closed:
		return name + ": closed without a merge"
	default:
		return fmt.Sprintf("%s: %.8s merged into %s at %.8s", name, r.Head, plancomment.Code(r.BaseBranch), cmp.Or(r.Base, "nothing"))
	}
}

func (p reporter) footer(r *request, rollouts []*rollout.Rollout) string {
	var parts []string
	if len(rollouts) > 0 {
		parts = append(parts, fmt.Sprintf("[Open the rollout](%s).", p.rolloutURL(rollouts[len(rollouts)-1].ID)))
	}
	if r.State == forge.Open {
		parts = append(parts, "Comment `headland plan` to plan again or, where a workspace allows it, `headland apply` to apply before the merge.")
	}
	return strings.Join(parts, " ") + "\n"
}

func (p reporter) row(ctx context.Context, a *account) (row plancomment.Row, err error) {
	step := a.latest
	row = plancomment.Row{Workspace: step.Workspace, URL: p.stepURL(step), Status: label(step)}
	switch {
	case step.RunStatus == run.AwaitingOverride:
		row.Status = "**Needs an override**"
	case step.State == rollout.Replaced && step.Successor() != "":
		row.Status = fmt.Sprintf("[%s](%s)", row.Status, p.rolloutURL(step.SupersededBy))
	case step.State == rollout.Failed, step.State == rollout.NeedsApproval:
		row.Status = "**" + row.Status + "**"
	}
	if a.planned != nil {
		if row.Plan, err = p.excerpt(ctx, a.planned); err != nil {
			return row, err
		}
	}
	if row.Remarks, err = p.remarks(ctx, step); err != nil {
		return row, err
	}
	findings, err := p.findings(ctx, step)
	if err != nil {
		return row, err
	}
	objections, err := p.objections(ctx, step)
	row.Remarks = slices.Insert(row.Remarks, min(len(row.Remarks), 1), append(objections, findings...)...) // after the reason, and ahead of what may be cut
	if more := len(row.Remarks) - maxRemarks; more > 0 {
		row.Remarks = append(row.Remarks[:maxRemarks], fmt.Sprintf("and %d more", more))
	}
	return row, err
}

// remarks leaves out the details of an engine's errors, in which providers quote what they were sent.
func (p reporter) remarks(ctx context.Context, step *rollout.Step) ([]string, error) {
	if step.Reason == "" || step.State == rollout.Waiting || step.State == rollout.Skipped {
		return nil, nil
	}
	lines, reader := []string{step.Reason}, run.Reader(step.WorkspaceID)
	switch {
	case step.State == rollout.NeedsApproval && step.Comparison == run.Departs:
		difference, err := p.Runs.Difference(ctx, reader, step.RunID)
		if difference == nil {
			return lines, err
		}
		for _, departure := range difference.Departures {
			lines = append(lines, "- "+departure.String())
		}
	case step.State == rollout.Failed && step.RunID != "":
		diagnostics, err := p.Runs.Diagnostics(ctx, reader, step.RunID)
		if err != nil {
			return nil, err
		}
		for _, d := range diagnostics.List {
			if d.Severity == agentproto.Error && d.File != "" {
				lines = append(lines, fmt.Sprintf("- %s:%d: %s", d.File, d.Line, d.Summary))
			}
		}
	}
	return lines, nil
}

// objections are the policies that a plan did not pass.
func (p reporter) objections(ctx context.Context, step *rollout.Step) ([]string, error) {
	if !step.HasChanges || step.State == rollout.Replaced {
		return nil, nil
	}
	r, results, err := p.Runs.PolicyResults(ctx, run.Reader(step.WorkspaceID), step.RunID)
	lines := run.Recount(results, false)
	switch {
	case len(lines) == 0:
		return nil, err
	case r.Verdict == run.VerdictOverridden:
		return append([]string{"Policies, overridden:"}, lines...), nil
	default:
		return append([]string{"Policies:"}, lines...), nil
	}
}

// findings are left out once a plan is applied or set aside, when they can no longer help.
func (p reporter) findings(ctx context.Context, step *rollout.Step) (lines []string, _ error) {
	if step.RunID == "" || !slices.Contains([]rollout.State{rollout.Failed, rollout.Planned, rollout.NeedsApproval}, step.State) {
		return nil, nil
	}
	findings, err := p.Runs.Findings(ctx, run.Reader(step.WorkspaceID), step.RunID)
	for _, f := range findings {
		title := "Cause: "
		if f.Severity == agentproto.Warning {
			title = "Caution: "
		}
		lines = append(lines, title+f.Cause)
		if place := f.Place(); place != "" {
			lines = append(lines, "  In: "+place)
		}
		lines = append(lines, "  Fix: "+f.Fix)
		for line := range strings.Lines(f.Example) {
			lines = append(lines, "    "+strings.TrimRight(line, "\n"))
		}
	}
	return lines, err
}

// excerpt reads a plan once, since a comment is rewritten whenever any of its workspaces moves.
func (p reporter) excerpt(ctx context.Context, step *rollout.Step) (*plancomment.Excerpt, error) {
	if !step.HasChanges {
		return &plancomment.Excerpt{}, nil
	}
	owner := "excerpt of " + step.RunID
	sealed, err := db.Find[[]byte](ctx, p.DB, `SELECT sealed_excerpt FROM plan_excerpts WHERE run_id = $1`, step.RunID)
	if err != nil {
		return nil, err
	} else if sealed != nil {
		return seal.Open[*plancomment.Excerpt](p.Keys, owner, *sealed)
	}
	review, err := p.Runs.Review(ctx, run.Reader(step.WorkspaceID), step.RunID)
	if review == nil {
		return nil, err
	}
	excerpt, err := plancomment.NewExcerpt(review.Outline, func(entries []planjson.Entry) (map[int]valuediff.Node, error) { return review.Diffs(ctx, entries) })
	if err != nil {
		return nil, err
	}
	fresh, err := seal.Value(p.Keys, owner, excerpt)
	if err != nil {
		return nil, err
	}
	return excerpt, p.DB.Write(ctx, func(tx *db.Tx) error {
		return tx.Exec(ctx, `INSERT INTO plan_excerpts (run_id, sealed_excerpt) VALUES ($1, $2) ON CONFLICT DO NOTHING`, step.RunID, fresh)
	})
}
