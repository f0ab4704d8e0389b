package run

import (
	"slices"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// Filter narrows a list of runs. Zero fields match all.
type Filter struct {
	Statuses, Sources, Workspaces, Pools []string
	// Operations are keys of operations, and Group one of groups.
	Operations []string
	Group      string
	// Search is a part of a run's identifier or message.
	Search string
	// User is a part of the name of the user who started a run.
	User string
	// Commit is a part of a commit's hash, which only runs from a repository have.
	Commit string
	// Timeframe is a year such as "2030", or "year" for the last twelve months.
	Timeframe string
}

// The conditions behind HCP Terraform's names for kinds of run. Options are JSON,
// in which a quote within a string is escaped, so these cannot match an address.
var (
	operations = map[string]string{
		"plan_only":      `r.plan_only`,
		"save_plan":      `r.save_plan`,
		"destroy":        `r.options LIKE '%"destroy":true%'`,
		"refresh_only":   `r.options LIKE '%"refresh_only":true%'`,
		"empty_apply":    `r.options LIKE '%"allow_empty_apply":true%'`,
		"plan_and_apply": `NOT (r.plan_only OR r.save_plan OR r.options LIKE '%"destroy":true%' OR r.options LIKE '%"refresh_only":true%')`,
	}
	groups = map[string]string{
		"":            `TRUE`,
		"non_final":   `r.finished_at = 0`,
		"final":       `r.finished_at > 0`,
		"discardable": `r.status IN ('pending', 'post_plan_awaiting_decision', 'planned', 'planned_and_saved', 'confirmed')`,
	}
)

func (f Filter) narrow(filter *db.Filter) error {
	if groups[f.Group] == "" {
		return errs.New(errs.Malformed, "filter[status_group] must be non_final, final or discardable, not %.40q", f.Group)
	}
	filter.Where(groups[f.Group])
	if !slices.Contains(f.Sources, AssessmentSource) {
		filter.Where("NOT " + isAssessment)
	}
	if len(f.Statuses) > 0 {
		db.In(filter, "r.status", f.Statuses)
	}
	if len(f.Sources) > 0 {
		db.In(filter, "r.source", f.Sources)
	}
	if len(f.Workspaces) > 0 {
		filter.Among("r.workspace_id", `SELECT w.id FROM workspaces w`, db.In(new(db.Filter), "w.name", f.Workspaces))
	}
	if len(f.Pools) > 0 {
		filter.Among("r.workspace_id", `SELECT w.id FROM workspaces w JOIN agent_pools p ON p.id = w.agent_pool_id`, db.In(new(db.Filter), "p.name", f.Pools))
	}
	if f.Search != "" {
		filter.Match("r.id || ' ' || r.message", "*"+f.Search+"*")
	}
	if f.User != "" {
		filter.Exists(`SELECT 1 FROM users u`, new(db.Filter).Where("u.id = r.created_by_id").Match("u.username", "*"+f.User+"*"))
	}
	if f.Commit != "" {
		filter.Exists(`SELECT 1 FROM configuration_versions cv`, new(db.Filter).Where("cv.id = r.configuration_version_id").Match("cv.commit_id", "*"+f.Commit+"*"))
	}
	var kinds []string
	for _, operation := range f.Operations {
		if operations[operation] == "" {
			return errs.New(errs.Malformed, "filter[operation] names %.40q, which is no kind of run", operation)
		}
		kinds = append(kinds, operations[operation])
	}
	if kinds != nil {
		filter.Where(strings.Join(kinds, " OR "))
	}
	return f.narrowTime(filter)
}

func (f Filter) narrowTime(filter *db.Filter) error {
	switch year, err := time.Parse("2006", f.Timeframe); {
	case f.Timeframe == "":
	case f.Timeframe == "year":
		filter.Where("r.created_at >= ?", db.At(time.Now().AddDate(-1, 0, 0)))
	case err == nil:
		filter.Where("r.created_at >= ? AND r.created_at < ?", db.At(year), db.At(year.AddDate(1, 0, 0)))
	default:
		return errs.New(errs.Malformed, `filter[timeframe] must be a year such as 2030, or "year" for the last twelve months, not %.40q`, f.Timeframe)
	}
	return nil
}
