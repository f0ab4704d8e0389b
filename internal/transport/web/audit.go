package web

import (
	"time"

	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/platform/db"
)

// auditFilter is for the organization in the path, or else for the whole site.
func (v *visit) auditFilter() audit.Filter {
	filter := audit.Filter{Actor: v.query.Get("actor"), ResourceID: v.query.Get("resource")}
	if action := v.query.Get("action"); action != "" {
		filter.Action = "*" + action + "*"
	}
	if day, err := time.Parse(time.DateOnly, v.query.Get("since")); err == nil {
		filter.Since = db.At(day)
	}
	if day, err := time.Parse(time.DateOnly, v.query.Get("until")); err == nil {
		filter.Until = db.At(day.AddDate(0, 0, 1))
	}
	if v.org != nil {
		filter.OrganizationID = v.org.ID
	}
	return filter
}

func showAudit(v *visit) error {
	list, err := v.Audit.List(v.ctx, v.caller, v.auditFilter(), v.page())
	if err != nil {
		return err
	}
	return v.show(auditPage(v, list))
}

func exportAudit(v *visit) error {
	v.download("audit.jsonl", "application/jsonl")
	return v.Audit.Export(v.ctx, v.caller, v.auditFilter(), v.w)
}
