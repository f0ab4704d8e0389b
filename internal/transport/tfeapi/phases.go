package tfeapi

import (
	"bufio"
	"net/http"
	"strconv"

	"github.com/hashicorp/go-version"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

// runID is the run that the path names, itself or by its plan or apply.
func (c *call) runID() string { return id.Rename(c.id(), "run") }

func (a *API) getPhase(phase agentproto.Phase) handler {
	return func(c *call) error {
		r, err := a.Runs.Get(c.ctx, c.caller, c.runID())
		if err != nil {
			return err
		}
		if phase == agentproto.Apply && c.cli() != "" {
			if err := a.cliTurnsToApply(c, r); err != nil {
				return err
			}
		}
		return jsonapi.WriteOne(c.w, http.StatusOK, c.renderPhase(r, phase))
	}
}

func (a *API) cliTurnsToApply(c *call, r *run.Run) error {
	// OpenTofu skips the confirmation here, and would then wait for the log for ever.
	if r.Status == run.PlannedAndSaved && !r.ApplyRequested && c.cli() == agentproto.OpenTofu {
		return errs.New(errs.Invalid, "the saved plan was never confirmed, because OpenTofu does not do that with -auto-approve: "+
			"run `echo yes | tofu apply PLAN` instead")
	}
	// So would a CLI that counts on auto-apply.
	if r.Status == run.Planned && r.Withheld != "" && !r.ApplyRequested {
		return errs.New(errs.Invalid, "%s The run waits: end it on its page, or with `headland runs apply %s` or `headland runs discard %[2]s`", r.Withheld, r.ID)
	}
	return a.Runs.NoteFollower(c.ctx, c.caller, r)
}

func (a *API) getPlanJSON(c *call) error {
	return c.stream("application/json")(a.Runs.PlanJSON(c.ctx, c.caller, c.runID()))
}

func (c *call) fromCloudBlock() bool { return c.r.Header.Get("X-Terraform-Integration") == "cloud" }

// firstRenderer is the first Terraform that can render a redacted plan.
var firstRenderer = version.Must(version.NewVersion("1.4.0"))

// rendersPlans reports whether the request comes from a CLI that can.
func (c *call) rendersPlans() bool {
	if !c.fromCloudBlock() {
		return false
	}
	release, err := version.NewVersion(c.r.Header.Get("Terraform-Version"))
	return c.cli() == agentproto.OpenTofu || err == nil && !release.LessThan(firstRenderer)
}

func (a *API) getRedactedPlan(c *call) error {
	c.w.Header().Set("Content-Type", "application/json")
	return a.Runs.RedactedPlan(c.ctx, c.caller, c.runID(), c.w)
}

func (a *API) readLog(phase agentproto.Phase) handler {
	return func(c *call) error {
		var want run.LogRange
		for name, target := range map[string]*int64{"offset": &want.Offset, "limit": &want.Limit} {
			if text := c.query.Get(name); text != "" {
				n, err := strconv.ParseUint(text, 10, 60)
				if err != nil {
					return errs.New(errs.Malformed, "%s must be a number of bytes, not %.40q", name, text)
				}
				*target = int64(n)
			}
		}
		c.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		// The CLI reads each answer once, so small chunks should go out together.
		out := bufio.NewWriterSize(c.w, 64<<10)
		if err := a.Runs.ReadLog(c.ctx, c.id(), phase, want, out); err != nil {
			return err
		}
		return out.Flush()
	}
}
