package web

import (
	"fmt"

	"github.com/headland-iac/headland/internal/control/state"
	"github.com/headland-iac/headland/internal/transport/web/ui"
)

func showStateHistory(v *visit) error {
	list, err := v.States.List(v.ctx, v.caller, v.ws.ID, "", v.page())
	if err != nil {
		return err
	}
	return v.show(stateHistoryPage(v, list))
}

// comparison is a version, and how it differs from another.
type comparison struct {
	version *state.Version
	// diff is nil if unreadable says why.
	diff       *state.Diff
	unreadable string
}

func (v *visit) compare(fromID string) (c comparison, err error) {
	if c.version, err = v.States.Get(v.ctx, v.caller, v.id()); err != nil {
		return c, err
	}
	if err := v.belongs("state version", c.version.WorkspaceID); err != nil {
		return c, err
	}
	if fromID == "" && c.version.Status == state.Recoverable {
		fromID = v.ws.CurrentStateID
	}
	c.diff, err = v.States.Diff(v.ctx, v.caller, fromID, c.version.ID)
	c.unreadable, err = explanation(err)
	return c, err
}

func showStateVersion(v *visit) error {
	c, err := v.compare(v.query.Get("from"))
	if err != nil {
		return err
	}
	versions, err := items(v.States.List(v.ctx, v.caller, v.ws.ID, "", everything))
	if err != nil {
		return err
	}
	return v.show(stateVersionPage(v, c, options(versions, func(other *state.Version) ui.Option {
		return ui.Option{Value: other.ID, Label: fmt.Sprintf("Serial %d, %s", other.Serial, other.CreatedAt.Time().Format("2 Jan 2006, 15:04 MST"))}
	})))
}

func showRollback(v *visit) error {
	c, err := v.compare(v.ws.CurrentStateID)
	if err != nil {
		return err
	}
	return v.show(rollbackPage(v, c))
}

func rollBack(v *visit) (result, error) {
	copied, err := v.Runs.RollBack(v.ctx, v.caller, v.ws.ID, v.id(), v.field("seen"))
	if err != nil {
		return result{}, err
	}
	return result{to: v.wsURL("state"), notice: fmt.Sprintf("The state is rolled back, as serial %d. Start a plan to see how it differs from the infrastructure.", copied.Serial)}, nil
}

// onPage returns the part of a list that the query asks for.
func onPage[T any](v *visit, all []T) []T {
	from := min((v.page().Number-1)*pageSize, len(all))
	return all[from:min(from+pageSize, len(all))]
}
