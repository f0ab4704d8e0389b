// Package workspace reconciles Workspace objects.
//
// An object's status is its whole memory. Before anything that a run would see is
// changed, the status notes that a run is owed. The run is then ordered under a key
// that the status determines, so an operator that is killed anywhere makes it once.
package workspace

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	kube "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	api "github.com/headland-iac/headland/api/workspace/v1alpha1"
	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/operator/condition"
	"github.com/headland-iac/headland/internal/operator/finalizer"
	"github.com/headland-iac/headland/internal/operator/link"
)

// Reasons of conditions that the reconciler itself looks at.
const (
	dependencyMissing = "DependencyMissing"
	invalidOutput     = "InvalidOutput"
	nameTaken         = "NameTaken"
)

const guard finalizer.Name = api.Finalizer

// usesIndex finds objects by the names of the Secrets and ConfigMaps that concern them.
const usesIndex = "uses"

// Reconciler makes workspaces what their objects say.
type Reconciler struct {
	Links *link.Links
	// SecretsDir is what no secretsMountPath may leave.
	SecretsDir string
	// RetryDelay is the wait after a first failed run.
	RetryDelay time.Duration

	kube kube.Client
	// fresh reads past the cache.
	fresh    kube.Reader
	recorder events.EventRecorder
	feeds    *feeds
}

// Register adds the reconciler to a manager.
func (r *Reconciler) Register(ctx context.Context, manager ctrl.Manager) error {
	r.kube, r.fresh, r.recorder, r.feeds = manager.GetClient(), manager.GetAPIReader(), manager.GetEventRecorder("headland-operator"), new(feeds)
	if err := manager.GetFieldIndexer().IndexField(ctx, &api.Workspace{}, usesIndex, uses); err != nil {
		return err
	}
	users := handler.EnqueueRequestsFromMapFunc(r.usersOf)
	return ctrl.NewControllerManagedBy(manager).
		For(&api.Workspace{}, builder.WithPredicates(predicate.Or(predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}))).
		Watches(&corev1.Secret{}, users).Watches(&corev1.ConfigMap{}, users).WatchesRawSource(r.feeds).
		WithOptions(controller.Options{RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](200*time.Millisecond, 30*time.Second)}).
		Complete(r)
}

func uses(object kube.Object) []string {
	w := object.(*api.Workspace)
	names := []string{link.SecretName, variablesSecret, w.Name, outputsName(w)}
	for _, v := range w.Spec.Variables {
		if v.ValueFrom != nil && v.ValueFrom.SecretKeyRef != nil {
			names = append(names, v.ValueFrom.SecretKeyRef.Name)
		}
		if v.ValueFrom != nil && v.ValueFrom.ConfigMapKeyRef != nil {
			names = append(names, v.ValueFrom.ConfigMapKeyRef.Name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func (r *Reconciler) usersOf(ctx context.Context, used kube.Object) (requests []ctrl.Request) {
	var list api.WorkspaceList
	if err := r.kube.List(ctx, &list, kube.InNamespace(used.GetNamespace()), kube.MatchingFields{usesIndex: used.GetName()}); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "finding the users of an object", "name", used.GetName())
	}
	for _, w := range list.Items {
		requests = append(requests, ctrl.Request{NamespacedName: kube.ObjectKeyFromObject(&w)})
	}
	return requests
}

// pass is one look at one object.
type pass struct {
	*Reconciler
	object *api.Workspace
	// progress is a part of the object's status, and stored is that status as the cluster has it.
	progress *api.Progress
	stored   *api.WorkspaceStatus

	server    *client.Client
	workspace client.Workspace
	// own is the last run that the operator started, and newest that or a later one. Either may be zero.
	own, newest client.Run
	// lookAgain shortens the wait for the next look, if it is set.
	lookAgain time.Duration
}

// Reconcile brings one object up to date.
func (r *Reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	object := new(api.Workspace)
	// A stale status would owe a run that has been made.
	if err := r.fresh.Get(ctx, request.NamespacedName, object); err != nil {
		if apierrors.IsNotFound(err) {
			r.feeds.forget(request)
		}
		return ctrl.Result{}, kube.IgnoreNotFound(err)
	}
	p := &pass{Reconciler: r, object: object, progress: &object.Status.Progress, stored: object.Status.DeepCopy()}
	var err error
	switch {
	case object.DeletionTimestamp.IsZero():
		err = p.converge(ctx)
	case !guard.On(object):
		return ctrl.Result{}, nil
	default:
		if err = p.finalize(ctx); err == nil {
			return ctrl.Result{}, guard.Remove(ctx, r.kube, object)
		}
	}
	if apierrors.IsConflict(err) { // the object changed meanwhile, which is nothing to report
		return ctrl.Result{RequeueAfter: time.Millisecond}, nil
	}
	ready := fmt.Sprintf("Run %s has brought the infrastructure up to date.", p.verdict().ID)
	balked := p.balked()
	result, err := condition.Conclude(r.recorder, object, &object.Status.Conditions, ready, err)
	if balked && !p.balked() {
		p.lookAgain = time.Millisecond // to follow the workspace again
	}
	if err == nil && p.lookAgain > 0 {
		result.RequeueAfter = min(result.RequeueAfter, p.lookAgain)
	}
	object.Status.ObservedGeneration = object.Generation
	// The pass may have used up its time, which is worth reporting most of all.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if err := p.save(ctx); err != nil {
		return ctrl.Result{}, kube.IgnoreNotFound(err)
	}
	return result, err
}

func (p *pass) converge(ctx context.Context) error {
	// On a copy, so that the pass goes on with the object that it read.
	if err := guard.Add(ctx, p.kube, p.object.DeepCopy()); err != nil {
		return err
	}
	if p.object.Spec.Suspend {
		return suspended()
	}
	in, err := p.readInputs(ctx)
	if err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{
		p.connect, p.claim, p.readRuns, p.configure,
		func(ctx context.Context) error { return p.drive(ctx, in) },
		func(ctx context.Context) error { return p.publish(ctx, in) },
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if run := p.verdict(); run.Destroy {
		return condition.Stall("Destroyed", "Run %s has destroyed the infrastructure. To make it again, change the object, or its annotation %s.", run.ID, api.RerunAnnotation)
	}
	return nil
}

func suspended() error {
	outcome := condition.Wait("Suspended", "Nothing is done while spec.suspend is true.")
	outcome.After = condition.Resync
	return outcome
}

func (p *pass) connect(ctx context.Context) (err error) {
	p.server, err = p.Links.For(ctx, p.object.Namespace)
	return err
}

// save writes the status, if it has changed. Only the operator writes that, so a spec that
// has changed meanwhile is no conflict, but another object of the same name is.
func (p *pass) save(ctx context.Context) error {
	if equality.Semantic.DeepEqual(p.stored, &p.object.Status) {
		return nil
	}
	before := p.object.DeepCopy()
	before.UID, before.Status = "", *p.stored
	if err := p.kube.Status().Patch(ctx, p.object.DeepCopy(), kube.MergeFrom(before)); err != nil {
		return err
	}
	p.stored = p.object.Status.DeepCopy()
	return nil
}
