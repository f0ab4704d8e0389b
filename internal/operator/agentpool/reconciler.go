// Package agentpool reconciles AgentPool objects: a pool on the server, its token,
// and the pods of its agents.
package agentpool

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	kube "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/headland-iac/headland/api/agentpool/v1alpha1"
	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/operator/condition"
	"github.com/headland-iac/headland/internal/operator/finalizer"
	"github.com/headland-iac/headland/internal/operator/link"
)

const (
	guard finalizer.Name = "headland.dev/agent-pool"
	// resync is how long a revoked token, or a pod that never joins, may go unnoticed.
	resync = time.Minute
)

type reconciler struct {
	cluster kube.Client
	// live bypasses the cache, which would not yet show a pod or a token that was just made.
	live    kube.Reader
	events  events.EventRecorder
	links   *link.Links
	image   string
	demands *demands
}

// Register adds the reconciler to a manager. image is for templates that name none.
func Register(manager ctrl.Manager, links *link.Links, image string) error {
	if err := policyv1.AddToScheme(manager.GetScheme()); err != nil {
		return err
	}
	r := &reconciler{
		cluster: manager.GetClient(), live: manager.GetAPIReader(), events: manager.GetEventRecorder("headland-operator"),
		links: links, image: image, demands: &demands{links: links, followed: map[kube.ObjectKey]follower{}},
	}
	return ctrl.NewControllerManagedBy(manager).
		For(&v1alpha1.AgentPool{}, builder.WithPredicates(predicate.Or(predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}))).
		Owns(&corev1.Pod{}, builder.OnlyMetadata).Owns(&corev1.Secret{}).Owns(&policyv1.PodDisruptionBudget{}).
		Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(r.usersOf)).
		WatchesRawSource(r.demands).
		Complete(r)
}

// usersOf returns the pools that a Secret has the credentials of.
func (r *reconciler) usersOf(ctx context.Context, secret kube.Object) (requests []ctrl.Request) {
	var pools v1alpha1.AgentPoolList
	if secret.GetName() != link.SecretName || r.cluster.List(ctx, &pools, kube.InNamespace(secret.GetNamespace())) != nil {
		return nil
	}
	for _, pool := range pools.Items {
		requests = append(requests, ctrl.Request{NamespacedName: kube.ObjectKeyFromObject(&pool)})
	}
	return requests
}

// pass is one reconciliation of one object.
type pass struct {
	*reconciler
	object *v1alpha1.AgentPool
	server *client.Client
	now    time.Time
	// again is when to look next, if nothing changes before.
	again time.Duration
}

// Reconcile brings a pool and its pods in line with their object.
func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	p := &pass{reconciler: r, object: &v1alpha1.AgentPool{}, now: time.Now(), again: resync}
	err := r.live.Get(ctx, request.NamespacedName, p.object)
	if kube.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}
	deleting := p.object.DeletionTimestamp != nil
	if err != nil || deleting && !guard.On(p.object) {
		r.demands.drop(request.NamespacedName)
		return ctrl.Result{}, nil
	}
	if !deleting {
		if err := guard.Add(ctx, r.cluster, p.object); err != nil {
			return ctrl.Result{}, err
		}
	}

	status := &p.object.Status
	before := status.DeepCopy()
	if !deleting {
		err = inHalfTheTime(ctx, p.converge)
	} else if err = p.finalize(ctx); err == nil {
		r.demands.drop(request.NamespacedName)
		return ctrl.Result{}, guard.Remove(ctx, r.cluster, p.object)
	}
	status.ObservedGeneration = p.object.Generation
	result, err := condition.Conclude(r.events, p.object, &status.Conditions, p.summary(), err)
	result.RequeueAfter = min(result.RequeueAfter, p.again)
	if !equality.Semantic.DeepEqual(before, status) {
		if err := r.cluster.Status().Update(ctx, p.object); err != nil {
			return ctrl.Result{}, kube.IgnoreNotFound(err)
		}
	}
	return result, err
}

// inHalfTheTime leaves the other half for dealing with a server that never answers.
func inHalfTheTime(ctx context.Context, step func(context.Context) error) error {
	deadline, ok := ctx.Deadline()
	if !ok {
		return step(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Until(deadline)/2)
	defer cancel()
	return step(ctx)
}

func (p *pass) converge(ctx context.Context) (err error) {
	if p.server, err = p.links.For(ctx, p.object.Namespace); err != nil {
		return err
	}
	if err := p.ensurePool(ctx); err != nil {
		return err
	}
	secret, err := p.ensureToken(ctx)
	if err != nil {
		return err
	}
	crew, err := p.muster(ctx)
	if err != nil {
		return err
	}
	if err := p.ensureBudget(ctx); err != nil {
		return err
	}
	model, invalid := newPod(p.object, p.image, p.links.Address.String(), secret)
	if invalid != nil {
		// The pods that there are go on, and are looked after.
		return cmp.Or(p.tend(ctx, crew, crew.decide(p.object.Spec, "", p.now), nil), error(condition.Stall("InvalidTemplate", "spec.template: %v", invalid)))
	}
	plan := crew.decide(p.object.Spec, model.Annotations[revisionKey], p.now)
	if plan.again > 0 {
		p.again = min(p.again, plan.again)
	}
	return cmp.Or(p.tend(ctx, crew, plan, model), plan.trouble)
}

func (p *pass) summary() string {
	if scaling := p.object.Spec.Autoscaling; scaling != nil {
		return fmt.Sprintf("Each job gets a fresh pod, up to %d at a time.", scaling.MaxReplicas)
	}
	return "All agents have joined."
}

// owned is the metadata of something that goes when the object does.
func owned(pool *v1alpha1.AgentPool, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: pool.Namespace, Name: name, Labels: map[string]string{poolKey: pool.Name},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(pool, v1alpha1.GroupVersion.WithKind("AgentPool"))},
	}
}

func (p *pass) note(kind, reason, format string, args ...any) {
	p.events.Eventf(p.object, nil, kind, reason, "Reconcile", "%.900s", fmt.Sprintf(format, args...))
}
