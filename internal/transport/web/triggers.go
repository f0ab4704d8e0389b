package web

import (
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/transport/web/ui"
)

// neighbours are the workspaces that one is connected with.
type neighbours struct {
	inbound, outbound []workspace.Trigger
	consumers         workspaceChoice
}

func showTriggers(v *visit) (err error) {
	var n neighbours
	if n.inbound, err = items(v.Workspaces.Triggers(v.ctx, v.caller, v.ws.ID, false, everything)); err != nil {
		return err
	}
	if n.outbound, err = items(v.Workspaces.Triggers(v.ctx, v.caller, v.ws.ID, true, everything)); err != nil {
		return err
	}
	consumerIDs, err := v.consumerIDs()
	if err != nil {
		return err
	}
	if n.consumers, err = v.workspaceChoice(consumerIDs); err != nil {
		return err
	}
	return v.show(triggersPage(v, n))
}

// consumerIDs lists those that are named one by one, and that the caller can see.
func (v *visit) consumerIDs() ([]string, error) {
	if v.ws.GlobalRemoteState {
		return nil, nil
	}
	list, err := v.Workspaces.Consumers(v.ctx, v.caller, v.ws.ID, everything)
	_, ids := db.Index(list.Pointers(), func(w *workspace.Workspace) string { return w.ID })
	return ids, err
}

func addTrigger(v *visit) (result, error) {
	sourceID, err := v.workspaceNamed("sourceable", v.field("sourceable"))
	if err == nil {
		_, err = v.Workspaces.AddTrigger(v.ctx, v.caller, v.ws.ID, sourceID)
	}
	return result{to: v.wsURL("settings", "triggers"), notice: "The trigger is added."}, err
}

func removeTrigger(v *visit) (result, error) {
	return result{to: v.wsURL("settings", "triggers"), notice: "The trigger is removed."}, v.Workspaces.RemoveTrigger(v.ctx, v.caller, v.id())
}

// shareState removes and adds, so that consumers which the form did not show stay.
func shareState(v *visit) (result, error) {
	done := result{to: v.wsURL("settings", "triggers"), notice: "The sharing is saved."}
	added, err := v.chosenWorkspaces("consumers", nil)
	if err != nil {
		return done, err
	}
	if added != nil {
		_, dropped := ui.Toggled(v.form, "consumers")
		for change, ids := range map[workspace.SetChange][]string{workspace.Add: *added, workspace.Remove: dropped} {
			if len(ids) == 0 {
				continue
			}
			if err := v.Workspaces.ChangeConsumers(v.ctx, v.caller, v.ws.ID, change, ids); err != nil {
				return done, err
			}
		}
	}
	_, err = v.Workspaces.Update(v.ctx, v.caller, v.ws.ID, workspace.Settings{GlobalRemoteState: settings[workspace.Settings](v).GlobalRemoteState})
	return done, err
}
