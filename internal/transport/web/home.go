package web

import (
	"fmt"
	"os"
	"slices"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/connection"
	"github.com/headland-iac/headland/internal/control/drift"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/control/vcs"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// home answers "what needs me?".
type home struct {
	concerns []concern
	// others are the runs that need an approval which the caller cannot give.
	others     concern
	recent     []run.Run
	workspaces int
	troubled   []vcs.Connection
	expiring   []connection.Connection
	drifted    db.List[drift.Result]
}

// concern is the first of the runs in one group of statuses.
type concern struct {
	statusGroup
	db.List[run.Run]
	// all is where the rest are.
	all string
}

// where keeps the first few of the runs that a caller may apply, or of those that they may not.
func (c concern) where(caller *access.Caller, applies bool, few int) concern {
	runs := slices.DeleteFunc(slices.Clone(c.Items), func(r run.Run) bool { return caller.Can(access.ApplyRun, r.Scope()) != applies })
	c.Items, c.Total = runs[:min(len(runs), few)], len(runs)
	return c
}

func (v *visit) concern(group statusGroup, page db.Page) (concern, error) {
	if group.name == failed.name {
		// A failure matters until another run takes its place.
		list, err := v.Runs.Failures(v.ctx, v.caller, v.org.Name, page)
		return concern{group, list, v.orgURL("workspaces") + "?status=" + group.name}, err
	}
	// The group lets the database pass over all finished runs.
	list, err := v.Runs.ListOrganization(v.ctx, v.caller, v.org.Name, run.Filter{Statuses: texts(group.statuses), Group: "non_final"}, page)
	return concern{group, list, v.orgURL("runs") + "?status=" + group.name}, err
}

func showHome(v *visit) error {
	first := db.Page{Number: 1, Size: 8}
	var h home
	for _, group := range []statusGroup{awaiting, failed, running, waiting} {
		page, divided := first, group.name == awaiting.name && !v.can(access.ApplyRun)
		if divided {
			page = everything
		}
		c, err := v.concern(group, page)
		if err != nil {
			return err
		}
		if divided {
			c, h.others = c.where(v.caller, true, first.Size), c.where(v.caller, false, first.Size)
			h.others.label = "Waiting for someone else's approval"
		}
		h.concerns = append(h.concerns, c)
	}
	workspaces, err := v.Workspaces.List(v.ctx, v.caller, v.org.Name, workspace.Filter{}, db.Page{Number: 1, Size: 1})
	if err != nil {
		return err
	}
	h.workspaces = workspaces.Total
	if h.recent, err = v.Runs.Recent(v.ctx, v.caller, v.org.Name, first.Size); err != nil {
		return err
	}
	if h.troubled, err = v.troubledConnections(); err != nil {
		return err
	}
	if h.expiring, err = v.expiringInfrastructure(); err != nil {
		return err
	}
	if h.drifted, err = v.Drift.Troubled(v.ctx, v.caller, v.org.Name, first); err != nil {
		return err
	}
	return v.show(homePage(v, h))
}

const caName = "headland-ca.pem"

func downloadCA(v *visit) error {
	if v.CAFile == "" {
		return errs.New(errs.NotFound, "this server has no certificate authority of its own")
	}
	certificate, err := os.ReadFile(v.CAFile)
	if err != nil {
		return err
	}
	v.download(caName, "application/x-pem-file")
	_, err = v.w.Write(certificate)
	return err
}

// cloudBlock points a configuration at a workspace.
func (v *visit) cloudBlock(workspace string) string {
	return fmt.Sprintf(`terraform {
  cloud {
    hostname     = %q
    organization = %q
    workspaces {
      name = %q
    }
  }
}`, v.host(), v.org.Name, workspace)
}
