package run

import (
	"strings"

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
		"discardable": `r.status IN ('pending', 'planned', 'planned_and_saved', 'confirmed')`,
	}
)

func (f Filter) narrow(filter *db.Filter) error {
	if groups[f.Group] == "" {
		return errs.New(errs.Malformed, "filter[status_group] must be non_final, final or discardable, not %.40q", f.Group)
	}
	filter.Where(groups[f.Group])
	for _, in := range []struct {
		column string
		values []string
	}{{"r.status", f.Statuses}, {"r.source", f.Sources}, {"w.name", f.Workspaces}, {"p.name", f.Pools}} {
		if len(in.values) > 0 {
			db.In(filter, in.column, in.values)
		}
	}
	if f.Search != "" {
		filter.Match("r.id || ' ' || r.message", "*"+f.Search+"*")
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
	return nil
}
