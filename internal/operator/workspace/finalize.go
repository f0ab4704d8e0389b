package workspace

import (
	"context"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/headland-iac/headland/api/workspace/v1alpha1"
	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/operator/condition"
)

// finalize returns nil when the object may go, and otherwise says how to let go of it.
func (p *pass) finalize(ctx context.Context) error {
	err := p.retire(ctx)
	if err == nil {
		return nil
	}
	outcome := *condition.Explain(err)
	if outcome.Failed {
		outcome.Message = fmt.Sprintf(`%.3500s (To let go, and keep the workspace and its state: kubectl patch -n %s workspaces.app.terraform.io/%s --type=merge -p '{"spec":{"deletionPolicy":"retain"}}')`,
			outcome.Message, p.object.Namespace, p.object.Name)
	}
	return &outcome
}

func (p *pass) retire(ctx context.Context) error {
	// No run is ordered before the status names the workspace.
	if p.object.Spec.DeletionPolicy == api.Retain || p.object.Status.WorkspaceID == "" {
		return nil
	}
	// A namespace is deleted by a slip more often than its infrastructure is meant to go with it.
	var namespace corev1.Namespace
	if err := p.fresh.Get(ctx, kube.ObjectKey{Name: p.object.Namespace}, &namespace); err != nil || !namespace.DeletionTimestamp.IsZero() {
		return err
	}
	if p.object.Spec.Suspend {
		return suspended()
	}
	if err := p.connect(ctx); err != nil {
		return err
	}
	found, err := p.find(ctx)
	if err != nil {
		return err
	}
	if !found || !p.owns() {
		p.recorder.Eventf(p.object, nil, corev1.EventTypeWarning, "NothingDestroyed", "Delete",
			"The workspace %s is gone, out of the token's sight or another object's, so nothing more is destroyed.", p.object.Status.WorkspaceID)
		return nil
	}
	if err := p.readRuns(ctx); err != nil {
		return err
	}
	if p.progress.Destroying && underWay(p.own) {
		return p.await(ctx, p.own)
	}
	if err := p.clearRuns(ctx); err != nil {
		return err
	}
	return p.destroy(ctx)
}

// clearRuns ends the runs that have changed nothing yet, and waits for the others.
func (p *pass) clearRuns(ctx context.Context) error {
	runs, err := p.server.WorkspaceRuns(ctx, p.workspace.ID, client.RunFilter{Unfinished: true})
	for _, run := range runs {
		const why = "The object is being deleted."
		switch {
		case err != nil:
		case run.Destroy: // an operator before this one ordered it, or a person did
			return p.await(ctx, run)
		case run.Actions.Discardable:
			err = p.server.Act(ctx, run.ID, "discard", why)
		case run.Actions.Cancelable && run.Status != "applying":
			err = p.server.Act(ctx, run.ID, "cancel", why)
		}
	}
	if err == nil && len(runs) > 0 {
		return condition.Wait("Destroying", "Waiting for run %s to end.", runs[0].ID)
	}
	return err
}

// destroy deletes the workspace if Headland finds it empty, and otherwise has it emptied.
func (p *pass) destroy(ctx context.Context) error {
	err := p.server.DeleteWorkspace(ctx, p.workspace.ID, false)
	if !client.Refused(err, http.StatusConflict) {
		return err
	}
	// The first try uses what was last run. If that fails, a mended object or Secret may help.
	var in *inputs
	switch {
	case !p.progress.Destroying:
		p.progress.Failures = 0
		if p.newest.Actions.Acknowledgeable {
			return p.awaitRetry(ctx, p.newest, nil)
		}
	case succeeded(p.own) && !p.rerunAsked():
		return condition.Stall("NotEmpty", "Run %s has destroyed what it could, but %v. To try again, change the annotation %s.", p.own.ID, err, api.RerunAnnotation)
	default:
		in, _ = p.readInputs(ctx) // a Secret that has gone already must not stand in the way
		if edited := in != nil && p.object.Generation != p.object.Status.ObservedGeneration; !edited && !p.rerunAsked() {
			if err := p.awaitRetry(ctx, p.own, nil); err != nil {
				return err
			}
		}
		// The fault may lie in the version, the pool or the key.
		if err := p.update(ctx); err != nil {
			return err
		}
		if err := p.assignSSHKey(ctx); err != nil {
			return err
		}
	}
	return p.start(ctx, in, true)
}

func (p *pass) rerunAsked() bool {
	return p.progress.Rerun != p.object.Annotations[api.RerunAnnotation]
}
