package workspace

import (
	"context"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// AutoDestroy is when a workspace's resources are destroyed with nobody asking:
// once at a fixed time, or whenever its state has been idle for a period.
type AutoDestroy struct {
	// InheritsAutoDestroy makes DestroyWhenIdle a copy of the project's.
	InheritsAutoDestroy bool     `db:"auto_destroy_inherited" audit:"inherits-project-auto-destroy"`
	DestroyWhenIdle     org.Idle `db:"auto_destroy_idle" audit:"auto-destroy-activity-duration"`
	// DestroyNotBefore is the fixed time, or the end of a period that began when
	// it was set. Workspace.DestroyAt takes later states into account.
	DestroyNotBefore db.Time `db:"auto_destroy_at" audit:"auto-destroy-at"`
	// DestroyArmed is off once a fixed time has been dealt with. The time itself
	// stays, or a tool that keeps settings in step would set it, and destroy, again.
	DestroyArmed bool `db:"auto_destroy_armed"`
	// DestroyOutcome tells what happened when the time last came.
	DestroyOutcome string `db:"auto_destroy_outcome"`
}

// DestroyAt returns when the workspace's resources are to be destroyed, or zero.
func (w *Workspace) DestroyAt() db.Time {
	if w.DestroyWhenIdle == "" {
		return w.DestroyNotBefore
	}
	return max(w.DestroyNotBefore, w.StateWrittenAt.Add(w.DestroyWhenIdle.Duration()))
}

// DueForDestruction lists the workspaces whose time may have come.
func DueForDestruction(ctx context.Context, r db.Reader, now db.Time) ([]string, error) {
	return db.Select[string](ctx, r, `SELECT id FROM workspaces WHERE auto_destroy_armed AND auto_destroy_at <= $1 ORDER BY auto_destroy_at`, now)
}

// Recaller ends the runs that a workspace's auto-destroy has started, and that are not
// applying yet. tx has acquired the workspace. why completes "because ...".
type Recaller func(ctx context.Context, tx *db.Tx, caller *access.Caller, w *Workspace, why string) error

// recallDestruction keeps a run from outliving the settings that started it.
func (s *Service) recallDestruction(ctx context.Context, tx *db.Tx, caller *access.Caller, before, w *Workspace) error {
	switch {
	case w.DestroyWhenIdle != before.DestroyWhenIdle, w.DestroyNotBefore != before.DestroyNotBefore:
		return s.recall(ctx, tx, caller, w, caller.Name+" changed or called off the auto-destroy")
	case before.AllowDestroyPlan && !w.AllowDestroyPlan:
		return s.recall(ctx, tx, caller, w, caller.Name+" switched off allow-destroy-plan")
	}
	return nil
}

// Rearm moves on from a time that has been dealt with.
func (a *AutoDestroy) Rearm(now db.Time) {
	if a.DestroyArmed = a.DestroyWhenIdle != ""; a.DestroyArmed {
		a.DestroyNotBefore = now.Add(a.DestroyWhenIdle.Duration())
	}
}

// setIdle starts a new period now, so that it destroys nothing at once.
func (a *AutoDestroy) setIdle(idle org.Idle, now db.Time) {
	if idle != a.DestroyWhenIdle {
		a.DestroyWhenIdle, a.DestroyNotBefore, a.DestroyOutcome = idle, 0, ""
		a.Rearm(now)
	}
}

func (a *AutoDestroy) setTime(at db.Time) {
	if a.DestroyWhenIdle != "" || at != a.DestroyNotBefore {
		a.DestroyWhenIdle, a.DestroyNotBefore, a.DestroyArmed, a.DestroyOutcome = "", at, at != 0, ""
	}
}

func (s Settings) applyAutoDestroy(a *AutoDestroy, project *org.Project, now db.Time) error {
	fixed, idle := s.DestroyAt != nil && *s.DestroyAt != 0, s.DestroyWhenIdle != nil && *s.DestroyWhenIdle != ""
	inherited := a.InheritsAutoDestroy
	a.InheritsAutoDestroy = inherited && !fixed && !idle
	db.Set(&a.InheritsAutoDestroy, s.InheritsAutoDestroy)
	switch {
	case fixed && *s.DestroyAt < 0:
		// Such as the zero of a client's own type, which would destroy at once.
		return errs.Field("auto-destroy-at", "must be after 1970: send null for no time")
	case fixed && idle:
		return errs.Field("auto-destroy-at", "cannot be combined with auto-destroy-activity-duration: choose one")
	case a.InheritsAutoDestroy && (fixed || idle):
		return errs.Field("inherits-project-auto-destroy", "cannot be combined with a time or duration of the workspace's own")
	case idle:
		a.setIdle(*s.DestroyWhenIdle, now)
	case fixed:
		a.setTime(*s.DestroyAt)
	case a.InheritsAutoDestroy && project.DestroyWhenIdle != "":
		a.setIdle(project.DestroyWhenIdle, now)
	case a.InheritsAutoDestroy, inherited,
		a.DestroyWhenIdle != "" && s.DestroyWhenIdle != nil,
		a.DestroyWhenIdle == "" && s.DestroyAt != nil:
		a.setTime(0)
	}
	return a.DestroyWhenIdle.Check()
}
