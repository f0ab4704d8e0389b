package web

import (
	"time"

	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/sshkey"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/web/ui"
)

type workspaceOptions struct {
	projects, executions, sshKeys []ui.Option
}

func showWorkspaceSettings(v *visit) (err error) {
	var o workspaceOptions
	if o.projects, err = v.projectOptions(); err != nil {
		return err
	}
	if o.executions, err = v.executionOptions("project"); err != nil {
		return err
	}
	keys, err := items(v.SSHKeys.List(v.ctx, v.caller, v.org.Name, everything))
	if err != nil {
		return err
	}
	o.sshKeys = orAny("None", options(keys, func(k *sshkey.Key) ui.Option { return ui.Option{Value: k.ID, Label: k.Name} }))
	return v.show(workspaceSettingsPage(v, o))
}

func updateWorkspace(v *visit) (result, error) {
	s := v.workspaceSettings()
	s.Tags, s.SSHKeyID = v.tags(v.ws.Tags), ifEdited(v, "ssh-key", db.Ref(v.field("ssh-key")))
	w, err := v.Workspaces.Update(v.ctx, v.caller, v.ws.ID, s)
	if err != nil {
		return result{}, err
	}
	return result{to: v.workspaceURL(w.Name) + "/settings", notice: "The settings are saved."}, nil
}

func timeoutText(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return d.String()
}

func showDestruction(v *visit) error { return v.show(destructionPage(v)) }

// The schedules of destruction.
const (
	destroyAsProject = "project"
	destroyNever     = "never"
	destroyWhenIdle  = "idle"
	destroyAtTime    = "time"

	// minuteLayout is that of a datetime-local input.
	minuteLayout = "2006-01-02T15:04"
)

func destructionSchedule(w *workspace.Workspace) (schedule, at string) {
	switch {
	case w.InheritsAutoDestroy:
		return destroyAsProject, ""
	case w.DestroyWhenIdle != "":
		return destroyWhenIdle, ""
	case w.DestroyArmed:
		return destroyAtTime, w.DestroyNotBefore.Time().Format(minuteLayout)
	default:
		return destroyNever, ""
	}
}

func scheduleDestruction(v *visit) (result, error) {
	done := result{to: v.wsURL("settings", "destruction"), notice: "The schedule is saved."}
	if !v.edited("schedule") && !v.edited("auto-destroy-activity-duration") && !v.edited("auto-destroy-at") {
		return done, nil
	}
	s := workspace.Settings{InheritsAutoDestroy: new(v.field("schedule") == destroyAsProject)}
	switch v.field("schedule") {
	case destroyNever:
		s.DestroyAt, s.DestroyWhenIdle = new(db.Time), new(org.Idle)
	case destroyWhenIdle:
		if s.DestroyWhenIdle = new(org.Idle(v.field("auto-destroy-activity-duration"))); *s.DestroyWhenIdle == "" {
			return result{}, errs.Field("auto-destroy-activity-duration", "is required")
		}
	case destroyAtTime:
		at, err := time.Parse(minuteLayout, v.field("auto-destroy-at"))
		if err != nil || at.Before(time.Now()) {
			return result{}, errs.Field("auto-destroy-at", "must be a time in the future, in UTC")
		}
		s.DestroyAt = new(db.At(at))
	}
	_, err := v.Workspaces.Update(v.ctx, v.caller, v.ws.ID, s)
	return done, err
}

func deleteWorkspace(v *visit) (result, error) {
	if err := v.confirmed(v.ws.Name); err != nil {
		return result{}, err
	}
	remove := v.Workspaces.SafeDelete
	if v.checked("force") {
		remove = v.Workspaces.Delete
	}
	return result{to: v.orgURL("workspaces"), notice: v.ws.Name + " is deleted."}, remove(v.ctx, v.caller, v.ws.ID)
}
