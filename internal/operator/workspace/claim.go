package workspace

import (
	"context"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	ctrl "sigs.k8s.io/controller-runtime"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/headland-iac/headland/api/workspace/v1alpha1"
	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/operator/condition"
)

// ownerTag starts the tag that says which object a workspace belongs to.
const ownerTag = "owner:"

func (p *pass) mark() string { return ownerTag + p.Links.OwnerMark(p.object) }

func (p *pass) owns() bool { return slices.Contains(p.workspace.TagNames, p.mark()) }

func (p *pass) otherOwners() []string {
	return slices.DeleteFunc(slices.Clone(p.workspace.TagNames), func(tag string) bool { return !strings.HasPrefix(tag, ownerTag+"k8s-") || tag == p.mark() })
}

// follow has the object reconciled when its workspace changes. One that is refused half-way would
// be woken by its own writes without end, and so is only told when the server is back.
func (p *pass) follow(workspaceID string) {
	if p.balked() {
		workspaceID = ""
	}
	p.feeds.follow(ctrl.Request{NamespacedName: kube.ObjectKeyFromObject(p.object)}, p.server, p.object.Spec.Organization, workspaceID)
}

func (p *pass) balked() bool {
	ready := meta.FindStatusCondition(p.object.Status.Conditions, condition.Ready)
	return ready != nil && slices.Contains([]string{condition.Refused, condition.Retrying, dependencyMissing, invalidOutput, nameTaken}, ready.Reason)
}

// find reads the workspace that the status names or, if that is gone, the one with the object's name.
func (p *pass) find(ctx context.Context) (found bool, err error) {
	if known := p.object.Status.WorkspaceID; known != "" {
		p.follow(known)
		if p.workspace, err = p.server.WorkspaceByID(ctx, known); !client.Refused(err, http.StatusNotFound) {
			return err == nil, err
		}
	}
	p.workspace, err = p.server.Workspace(ctx, client.Slug{Organization: p.object.Spec.Organization, Name: p.object.WorkspaceName()})
	if client.Refused(err, http.StatusNotFound) {
		return false, nil
	}
	return err == nil, err
}

// claim finds, adopts or creates the object's workspace.
func (p *pass) claim(ctx context.Context) error {
	found, err := p.find(ctx)
	switch {
	case err != nil:
	case !found:
		err = p.create(ctx)
	case !p.owns():
		err = p.adopt(ctx)
	}
	if err != nil || p.object.Status.WorkspaceID == p.workspace.ID {
		return err
	}
	p.object.Status = api.WorkspaceStatus{
		Conditions: p.object.Status.Conditions, ObservedGeneration: p.object.Status.ObservedGeneration, WorkspaceID: p.workspace.ID,
	}
	p.follow(p.workspace.ID)
	if err := p.save(ctx); err != nil {
		return err
	}
	p.workspace, err = p.server.WorkspaceByID(ctx, p.workspace.ID)
	return err
}

func (p *pass) create(ctx context.Context) error {
	settings, err := p.settings(ctx)
	if err != nil {
		return err
	}
	// The tag comes in the same request, so that no crash leaves a workspace that is nobody's.
	settings.Name, settings.TagNames = p.object.WorkspaceName(), &[]string{p.mark()}
	settings.Description = new("Managed by the Kubernetes object " + p.object.Namespace + "/" + p.object.Name + ".")
	if settings.AutoApply == nil {
		settings.AutoApply = new(true)
	}
	settings.AutoApplyTriggered = settings.AutoApply
	if p.workspace, err = p.server.CreateWorkspace(ctx, p.object.Spec.Organization, settings); err == nil {
		p.note("Created", "Created the workspace %s.", p.workspace.Slug())
	}
	return err
}

func (p *pass) adopt(ctx context.Context) error {
	others := p.otherOwners()
	switch {
	case len(others) > 0 && p.progress.ConfiguredGeneration > 0: // or two objects would take it from each other for ever
		return condition.Stall("NotOwned", "Another object has taken over the workspace %s. Delete this one, which destroys nothing.", p.workspace.Slug())
	case !p.Links.AdoptExisting:
		return condition.Stall("NotOwned", "The workspace %s exists, and is not this object's. Rename the object or, to take the workspace over, "+
			"give it the tag %s or run the operator with --adopt-existing.", p.workspace.Slug(), p.mark())
	}
	if err := p.server.AddTags(ctx, p.workspace.ID, []string{p.mark()}); err != nil {
		return err
	}
	p.note("Adopted", "Took over the workspace %s.", p.workspace.Slug())
	return nil
}

// evict takes the marks of earlier owners off a workspace that the object has just come to own.
func (p *pass) evict(ctx context.Context) error {
	if p.progress.ConfiguredGeneration > 0 {
		return nil
	}
	return p.server.RemoveTags(ctx, p.workspace.ID, p.otherOwners())
}

func (p *pass) note(reason, format string, args ...any) {
	p.recorder.Eventf(p.object, nil, corev1.EventTypeNormal, reason, "Reconcile", format, args...)
}
