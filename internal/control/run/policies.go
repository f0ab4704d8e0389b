package run

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/policy"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	effects "github.com/headland-iac/headland/internal/platform/jobs"
	"github.com/headland-iac/headland/internal/platform/seal"
)

// Verdict is what policies have made of a plan.
type Verdict string

// The verdicts. A run to which no policy set applies has none.
const (
	VerdictDue        Verdict = "due" // and never given, if the plan fails or changes nothing
	VerdictPassed     Verdict = "passed"
	VerdictFailed     Verdict = "failed"
	VerdictOverridden Verdict = "overridden"
)

// NeedsOverride is the reason of a run that awaits a decision.
const NeedsOverride = "A mandatory policy failed. The plan can go on only if someone overrides that, and gives a reason."

var evaluating = effects.Policy{Timeout: 30 * time.Minute, Patience: time.Hour}

// expectPolicies notes that some apply. The CLIs ask that once, when the run is made.
func (c *change) expectPolicies(ctx context.Context, r *Run) (bool, error) {
	if r.Source == AssessmentSource {
		return false, nil
	}
	applies, err := policy.Applies(ctx, c.tx, c.ws)
	if applies {
		r.Verdict = VerdictDue
	}
	return applies, err
}

// submit puts a finished plan before the policies. Its log stays open for their results.
func (c *change) submit(ctx context.Context, r *Run) error {
	return errs.First(c.move(ctx, r, submit, ""), c.evaluations.Enqueue(ctx, c.tx, r.ID, r.ID))
}

func (s *Service) evaluate(ctx context.Context, job effects.Job[string]) error {
	r, err := load(ctx, s.DB, job.Payload)
	if errs.Is(err, errs.NotFound) || err == nil && r.Status != PostPlanRunning {
		return nil
	} else if err != nil {
		return err
	}
	results, trouble := s.consultPolicies(ctx, r)
	if trouble != nil && !job.LastChance {
		return trouble
	}
	ctx = context.WithoutCancel(ctx) // so that an attempt that timed out can still say so
	return errs.First(s.change(ctx, access.System(), r.WorkspaceID, func(c *change) error {
		switch r, err := load(ctx, c.tx, r.ID); {
		case err != nil || r.Status != PostPlanRunning:
			return err
		case trouble != nil:
			return c.end(ctx, r, fail, "The policies could not be evaluated, because the server's storage kept failing: see its log, and start a new run.")
		default:
			return errs.First(s.keepResults(ctx, c.tx, r, results), c.judge(ctx, r, results))
		}
	}), trouble)
}

// consultPolicies masks what they say, since they see the plan in clear.
func (s *Service) consultPolicies(ctx context.Context, r *Run) ([]policy.SetResult, error) {
	w, err := workspace.LoadWhole(ctx, s.DB, r.WorkspaceID)
	if err != nil {
		return nil, err
	}
	results, err := s.Policies.Evaluate(ctx, w, func() (io.ReadCloser, error) { return s.policyInput(ctx, w, r) })
	if err != nil {
		return nil, err
	}
	mask, err := s.maskOf(ctx, r)
	if mask == nil {
		return results, err
	}
	for i, set := range results {
		results[i].Error = mask(set.Error)
		for _, result := range set.Results {
			for j, message := range result.Messages {
				result.Messages[j] = mask(message)
			}
		}
	}
	return results, err
}

func (c *change) judge(ctx context.Context, r *Run, results []policy.SetResult) error {
	blocking := slices.DeleteFunc(slices.Clone(results), func(set policy.SetResult) bool { return !set.Blocks() })
	final := slices.IndexFunc(blocking, func(set policy.SetResult) bool { return !set.Overridable })
	report := strings.Join(append([]string{"Policies:"}, Recount(results, true)...), "\n")
	if len(blocking) == 0 {
		r.Verdict = VerdictPassed
		return errs.First(c.note(ctx, r, report), c.move(ctx, r, release, ""), c.conclude(ctx, r))
	}
	r.Verdict = VerdictFailed
	reason := fmt.Sprintf("The plan does not pass the policy set %q.", blocking[0].Set)
	switch {
	case final >= 0:
		reason = fmt.Sprintf("The plan does not pass the policy set %q, which cannot be overridden.", blocking[final].Set)
	case !r.PlanOnly:
		hint := fmt.Sprintf("%s\n\n%s\nDo that on the run's page, or with: headland runs override %s --reason TEXT", report, NeedsOverride, r.ID)
		return errs.First(c.note(ctx, r, hint), c.move(ctx, r, object, ""))
	}
	return errs.First(c.note(ctx, r, report+"\n\nError: "+reason), c.move(ctx, r, release, ""), c.move(ctx, r, fail, reason))
}

// Recount puts results into lines of plain text. Unless all, it leaves out the policies that passed.
func Recount(results []policy.SetResult, all bool) (lines []string) {
	const mostMessages = 10
	for _, set := range results {
		if set.Error != "" {
			lines = append(lines, fmt.Sprintf("  %s: errored: %s", set.Set, oneLine(set.Error)))
		}
		for _, result := range set.Results {
			if !all && result.Status == policy.Passed {
				continue
			}
			lines = append(lines, fmt.Sprintf("  %s/%s (%s): %s", set.Set, oneLine(result.Policy), result.Level, result.Status))
			for _, message := range result.Messages[:min(len(result.Messages), mostMessages)] {
				lines = append(lines, "    - "+oneLine(message))
			}
			if more := len(result.Messages) - mostMessages; more > 0 {
				lines = append(lines, fmt.Sprintf("    - and %d more", more))
			}
		}
	}
	return lines
}

func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(errs.Scrub(text), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}

func resultsOf(runID string) string { return "policy results of " + runID }

func (s *Service) keepResults(ctx context.Context, tx *db.Tx, r *Run, results []policy.SetResult) error {
	sealed, err := seal.Value(s.Keys, resultsOf(r.ID), results)
	if err != nil {
		return err
	}
	return tx.Exec(ctx, `INSERT INTO run_policy_results (run_id, sealed_results) VALUES ($1, $2)`, r.ID, sealed)
}

// PolicyResults returns a run, and what each policy set made of its plan. They are none until there is a verdict.
func (s *Service) PolicyResults(ctx context.Context, caller *access.Caller, runID string) (*Run, []policy.SetResult, error) {
	r, err := s.authorize(ctx, caller, runID, access.ReadRuns)
	if err != nil || r.Verdict == "" || r.Verdict == VerdictDue {
		return r, nil, err
	}
	sealed, err := db.Get[[]byte](ctx, s.DB, `SELECT sealed_results FROM run_policy_results WHERE run_id = $1`, r.ID)
	if err != nil {
		return nil, nil, err
	}
	results, err := seal.Open[[]policy.SetResult](s.Keys, resultsOf(r.ID), sealed)
	return r, results, err
}

// ToOverride is the permission that the caller needs to override the run's policies. A right
// on the workspace counts only for a delegate, or its administrators could give it to themselves.
func (r *Run) ToOverride(caller *access.Caller) access.Permission {
	if !caller.Can(access.OverridePolicies, r.Scope()) && caller.Can(access.BeDelegated, r.Scope()) {
		return access.OverrideAsDelegate
	}
	return access.OverridePolicies
}

// Override lets a plan go on that a mandatory policy stopped.
func (s *Service) Override(ctx context.Context, caller *access.Caller, runID, reason string) error {
	return s.act(ctx, caller, runID, "override", reason, func(c *change, r *Run) error {
		if r.Status.Allows(Override) && strings.TrimSpace(reason) == "" {
			return errs.Field("comment", "is required, to say why the policy is overridden: "+
				"use the run's page, or `headland runs override %s --reason TEXT`", r.ID)
		}
		if err := c.move(ctx, r, Override, ""); err != nil {
			return err
		}
		r.Verdict = VerdictOverridden
		return errs.First(c.remember(ctx, r, Overridden, reason), c.conclude(ctx, r))
	})
}
