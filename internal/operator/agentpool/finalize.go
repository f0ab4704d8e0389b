package agentpool

import (
	"context"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/operator/condition"
)

// patience is how long a deletion waits for a server that cannot be used.
const patience = 2 * time.Minute

const draining = "Draining"

// finalize returns nil when the object may go.
func (p *pass) finalize(ctx context.Context) error {
	err := inHalfTheTime(ctx, p.disband)
	if err == nil || !condition.Explain(err).Failed {
		return err
	}
	outcome := *condition.Explain(err)
	pods, err := p.pods(ctx)
	if err != nil {
		return err
	}
	wait := patience
	if pods = slices.DeleteFunc(pods, ended); len(pods) == 0 && (outcome.NeedsPerson || p.namespaceIsGoing(ctx)) {
		wait = 0
	}
	for _, pod := range pods {
		if pod.Labels[protectedKey] == "true" {
			wait = max(wait, gracePeriod(&pod.Spec))
		}
	}
	deadline := p.failingSince().Add(wait)
	if p.now.Before(deadline) {
		outcome.After = 10 * time.Second
		outcome.Message += " The object goes anyway at " + deadline.UTC().Format(time.RFC3339) + ", or when you remove its finalizer."
		return &outcome
	}
	p.note(corev1.EventTypeWarning, "PoolRetained", "The pool, if there is one, is left on the server with its token. %s", outcome.Message)
	return nil
}

// failingSince is when the deletion ran into trouble, which may be hours into a job. Ready's time of transition keeps it.
func (p *pass) failingSince() time.Time {
	since := p.object.DeletionTimestamp.Time
	ready := meta.FindStatusCondition(p.object.Status.Conditions, condition.Ready)
	if ready == nil {
		return since
	}
	if ready.Reason == draining {
		ready.LastTransitionTime.Time = p.now
	}
	if ready.LastTransitionTime.After(since) {
		return ready.LastTransitionTime.Time
	}
	return since
}

func (p *pass) namespaceIsGoing(ctx context.Context) bool {
	var namespace corev1.Namespace
	return p.live.Get(ctx, kube.ObjectKey{Name: p.object.Namespace}, &namespace) == nil && namespace.DeletionTimestamp != nil
}

// disband removes the token, each agent once it has no job, and then the pool.
func (p *pass) disband(ctx context.Context) (err error) {
	if p.server, err = p.links.For(ctx, p.object.Namespace); err != nil {
		return err
	}
	pool, err := p.findPool(ctx)
	if pool == nil || err != nil {
		return err
	}
	own := pool.ManagedBy == p.links.OwnerMark(p.object)
	if !own && pool.ID != p.object.Status.PoolID {
		return nil
	}
	p.object.Status.PoolID = pool.ID
	crew, err := p.muster(ctx)
	if err != nil {
		return err
	}
	var plan plan
	for _, m := range crew.members {
		if m.active() && m.state != busy {
			plan.retire = append(plan.retire, m)
		}
	}
	if err := p.tend(ctx, crew, plan, nil); err != nil {
		return err
	}
	// A busy agent finishes its job without the token, and then gets no other.
	if _, err := p.revokeTokens(ctx, func(string) bool { return false }); err != nil {
		return err
	}
	if left := p.object.Status.Pods; left > 0 {
		return condition.Wait(draining, "Waiting for %d pods to finish their jobs and end.", left)
	}
	if !own {
		return nil
	}
	if err = p.server.DeletePool(ctx, pool.ID); client.Refused(err, http.StatusUnprocessableEntity) {
		p.note(corev1.EventTypeNormal, "PoolRetained", "The pool is left on the server: %v", err)
		return nil
	}
	return err
}
