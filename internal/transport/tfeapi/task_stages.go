package tfeapi

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/policy"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

// A run to which policies apply has one task stage, with one evaluation. Their
// identifiers are the run's own under other prefixes, and an outcome's adds its position.
const (
	stagePrefix      = "ts"
	evaluationPrefix = "poleval"
	outcomePrefix    = "psout"
)

type judged struct {
	*run.Run
	results []policy.SetResult
}

// judged returns the run that the path names, which must have a stage.
func (c *call) judged(noun string) (judged, error) {
	own, _, _ := strings.Cut(c.id(), ".")
	r, results, err := c.api.Runs.PolicyResults(c.ctx, c.caller, id.Rename(own, "run"))
	if errs.Is(err, errs.NotFound) && r == nil || err == nil && r.Verdict == "" {
		err = errs.Missing(noun, c.id())
	}
	return judged{r, results}, access.Through(err, noun, c.id())
}

func stageStatus(r *run.Run) string {
	switch {
	case r.Status == run.PostPlanRunning:
		return "running"
	case r.Status == run.AwaitingOverride:
		return "awaiting_override"
	case r.Verdict == run.VerdictFailed:
		return "failed"
	case r.Verdict != run.VerdictDue:
		return "passed"
	case r.Times.V[run.PostPlanRunning] != 0 && r.Status == run.Errored:
		return "errored"
	case r.Times.V[run.PostPlanRunning] != 0:
		return "canceled"
	case r.Progress(agentproto.Plan).Status.Final():
		return "unreachable"
	default:
		return "pending"
	}
}

func evaluationStatus(r *run.Run) string {
	if r.Verdict == run.VerdictFailed || r.Verdict == run.VerdictOverridden {
		return string(r.Verdict)
	}
	return stageStatus(r)
}

type stageTimes struct {
	Status     string             `json:"status"`
	Timestamps map[string]db.Time `json:"status-timestamps"`
	CreatedAt  db.Time            `json:"created-at"`
	UpdatedAt  db.Time            `json:"updated-at"`
}

func timesOf(r *run.Run, status string) stageTimes {
	at := r.Times.V
	began, ended := at[run.PostPlanRunning], cmp.Or(at[run.PostPlanCompleted], at[run.AwaitingOverride], r.FinishedAt)
	times := stageTimes{Status: status, Timestamps: map[string]db.Time{}, CreatedAt: r.CreatedAt, UpdatedAt: cmp.Or(ended, began, r.CreatedAt)}
	if began != 0 {
		times.Timestamps["running-at"] = began
	}
	if began != 0 && ended != 0 {
		times.Timestamps[strings.ReplaceAll(status, "_", "-")+"-at"] = ended
	}
	return times
}

func (c *call) renderStage(r *run.Run) jsonapi.Resource {
	type permissions struct {
		Override       bool `json:"can-override"`
		OverridePolicy bool `json:"can-override-policy"`
		OverrideTasks  bool `json:"can-override-tasks"`
	}
	type actions struct {
		Overridable bool `json:"is-overridable"`
	}
	may := c.caller.Can(r.ToOverride(c.caller), r.Scope())
	return jsonapi.New("task-stages", id.Rename(r.ID, stagePrefix), struct {
		stageTimes
		Stage       string      `json:"stage"`
		Permissions permissions `json:"permissions"`
		Actions     actions     `json:"actions"`
	}{timesOf(r, stageStatus(r)), "post_plan", permissions{Override: may, OverridePolicy: may}, actions{r.Status.Allows(run.Override)}}, jsonapi.Relationships{
		"run":                jsonapi.ToOne("runs", r.ID),
		"task-results":       jsonapi.ToMany("task-results", nil),
		"policy-evaluations": jsonapi.ToMany("policy-evaluations", []string{id.Rename(r.ID, evaluationPrefix)}),
	})
}

// stagesOf returns the run's one stage, or none.
func (c *call) stagesOf(r *run.Run) []jsonapi.Resource {
	if r.Verdict == "" {
		return []jsonapi.Resource{}
	}
	return []jsonapi.Resource{c.renderStage(r)}
}

type resultCount struct {
	AdvisoryFailed  int `json:"advisory-failed"`
	MandatoryFailed int `json:"mandatory-failed"`
	Passed          int `json:"passed"`
	Errored         int `json:"errored"`
}

func countResults(sets ...policy.SetResult) (count resultCount) {
	for _, set := range sets {
		if set.Error != "" && len(set.Results) == 0 {
			count.Errored++
		}
		for _, result := range set.Results {
			switch {
			case result.Status == policy.Passed:
				count.Passed++
			case result.Status == policy.Errored:
				count.Errored++
			case result.Blocks():
				count.MandatoryFailed++
			default:
				count.AdvisoryFailed++
			}
		}
	}
	return count
}

func (j judged) evaluation() jsonapi.Resource {
	return jsonapi.New("policy-evaluations", id.Rename(j.ID, evaluationPrefix), struct {
		stageTimes
		Kind  string      `json:"policy-kind"`
		Count resultCount `json:"result-count"`
	}{timesOf(j.Run, evaluationStatus(j.Run)), "opa", countResults(j.results...)}, nil)
}

func (j judged) outcome(position int, set policy.SetResult) jsonapi.Resource {
	type outcome struct {
		Level       policy.Level  `json:"enforcement_level"`
		Query       string        `json:"query"`
		Status      policy.Status `json:"status"`
		Policy      string        `json:"policy_name"`
		Description string        `json:"description"`
		Messages    []string      `json:"messages"`
	}
	outcomes := make([]outcome, len(set.Results))
	for i, r := range set.Results {
		outcomes[i] = outcome{r.Level, r.Query, r.Status, r.Policy, r.Description, append([]string{}, r.Messages...)}
	}
	return jsonapi.New("policy-set-outcomes", id.Rename(j.ID, outcomePrefix)+"."+strconv.Itoa(position), struct {
		Outcomes    []outcome   `json:"outcomes"`
		Error       *string     `json:"error"`
		Overridable bool        `json:"overridable"`
		Set         string      `json:"policy-set-name"`
		Description string      `json:"policy-set-description"`
		Count       resultCount `json:"result_count"`
	}{outcomes, orNull(set.Error), set.Overridable, set.Set, set.Description, countResults(set)}, jsonapi.Relationships{
		"policy-evaluation": jsonapi.ToOne("policy-evaluations", id.Rename(j.ID, evaluationPrefix)),
	})
}

func (a *API) listStages(c *call) error {
	r, err := a.Runs.Get(c.ctx, c.caller, c.id())
	if err != nil {
		return err
	}
	return jsonapi.WriteAll(c.w, c.query, c.stagesOf(r))
}

func (a *API) getStage(c *call) error {
	j, err := c.judged("task stage")
	if err != nil {
		return err
	}
	if c.includes("policy_evaluations") {
		c.include(j.evaluation())
	}
	return jsonapi.WriteOne(c.w, http.StatusOK, c.renderStage(j.Run), c.included...)
}

func (a *API) overrideStage(c *call) error {
	reason, err := c.remark()
	if err != nil {
		return err
	}
	if err := a.Runs.Override(c.ctx, c.caller, c.runID(), reason); err != nil {
		return access.Through(err, "task stage", c.id())
	}
	return a.getStage(c)
}

func (a *API) listEvaluations(c *call) error {
	j, err := c.judged("task stage")
	if err != nil {
		return err
	}
	return jsonapi.WriteAll(c.w, c.query, []jsonapi.Resource{j.evaluation()})
}

func (a *API) listOutcomes(c *call) error {
	j, err := c.judged("policy evaluation")
	if err != nil {
		return err
	}
	outcomes := []jsonapi.Resource{}
	for i, set := range j.results {
		all := len(set.Results)
		if set.Results = slices.DeleteFunc(set.Results, func(r policy.Result) bool { return !c.wantsResult(r) }); len(set.Results) > 0 || all == 0 {
			outcomes = append(outcomes, j.outcome(i, set))
		}
	}
	return jsonapi.WriteAll(c.w, c.query, outcomes)
}

// wantsResult reads filter[N][status] and filter[N][enforcement_level]. A result must fit both parts of any N.
func (c *call) wantsResult(r policy.Result) bool {
	fits := map[string]bool{}
	for name := range c.query {
		if group, field, ok := strings.Cut(name, "]["); ok && strings.HasPrefix(group, "filter[") {
			has := string(r.Level)
			if field == "status]" {
				has = string(r.Status)
			}
			soFar, seen := fits[group]
			fits[group] = (soFar || !seen) && c.query.Get(name) == has
		}
	}
	return len(fits) == 0 || slices.Contains(slices.Collect(maps.Values(fits)), true)
}

func (a *API) getOutcome(c *call) error {
	const noun = "policy set outcome"
	j, err := c.judged(noun)
	if err != nil {
		return err
	}
	for i, set := range j.results {
		if outcome := j.outcome(i, set); outcome.ID == c.id() {
			return jsonapi.WriteOne(c.w, http.StatusOK, outcome)
		}
	}
	return errs.Missing(noun, c.id())
}

func (a *API) getPolicyInput(c *call) error {
	return c.stream("application/json")(a.Runs.PolicyInput(c.ctx, c.caller, c.id()))
}
