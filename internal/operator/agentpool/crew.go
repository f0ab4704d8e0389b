package agentpool

import (
	"cmp"
	"context"
	"crypto/rand"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/operator/condition"
)

// state is what the server says of a pod's agent. Those that are best kept come first.
type state int

const (
	busy state = iota
	idle
	unheard // has not joined yet, or has gone silent
	retired
	exited
)

// A member is a pod with its agent, which has the same name.
type member struct {
	*corev1.Pod
	state state
}

// A crew is a pool's pods, and the jobs that wait for them.
type crew struct {
	members []member
	queued  int
}

func newCrew(pods []*corev1.Pod, demand client.Demand) crew {
	states := map[string]state{}
	for s, names := range map[state][]string{busy: demand.Busy, idle: demand.Idle, retired: demand.Retired, exited: demand.Exited} {
		for _, name := range names {
			if other, twice := states[name]; !twice || s < other {
				states[name] = s
			}
		}
	}
	c := crew{queued: demand.Queued}
	for _, pod := range pods {
		s, heard := states[pod.Name]
		if !heard {
			s = unheard
		}
		c.members = append(c.members, member{pod, s})
	}
	slices.SortFunc(c.members, func(a, b member) int {
		return cmp.Or(cmp.Compare(a.state, b.state), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return c
}

// phase goes by the agent's container once that has ended, since a sidecar that a webhook put in may run for ever.
func phase(pod *corev1.Pod) corev1.PodPhase {
	agent := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return hasEnv(&c, singleVariable) })
	for _, c := range pod.Status.ContainerStatuses {
		if end := c.State.Terminated; end != nil && agent >= 0 && c.Name == pod.Spec.Containers[agent].Name && pod.Status.Phase != corev1.PodFailed {
			if end.ExitCode != 0 {
				return corev1.PodFailed
			}
			return corev1.PodSucceeded
		}
	}
	return pod.Status.Phase
}

func ended(pod *corev1.Pod) bool {
	return phase(pod) == corev1.PodSucceeded || phase(pod) == corev1.PodFailed
}

func (m member) active() bool { return !ended(m.Pod) && m.DeletionTimestamp == nil }

func (m member) joined() bool { return m.state != unheard || m.Annotations[joinedKey] != "" }

// present is false of a pod that has ended, or should have long ago: its node may be dead.
func (m member) present(now time.Time) bool {
	if ended(m.Pod) || m.DeletionTimestamp == nil || m.DeletionGracePeriodSeconds == nil {
		return !ended(m.Pod)
	}
	due := m.DeletionTimestamp.Time // the end of the grace period, which only a job uses
	if m.state != busy {
		due = due.Add(-time.Duration(*m.DeletionGracePeriodSeconds) * time.Second)
	}
	return now.Sub(due) < time.Minute
}

func (p *pass) pods(ctx context.Context) (pods []*corev1.Pod, err error) {
	var list corev1.PodList
	err = p.live.List(ctx, &list, kube.InNamespace(p.object.Namespace), kube.MatchingLabels{poolKey: p.object.Name})
	if apierrors.IsForbidden(err) && p.namespaceIsGoing(ctx) {
		return nil, nil // it has taken the operator's Role, and takes the pods too
	}
	for _, pod := range list.Items {
		if metav1.IsControlledBy(&pod, p.object) {
			pods = append(pods, &pod)
		}
	}
	return pods, err
}

// muster reads the pods before the queue. The other way round, a job that was done in between would get a second pod.
func (p *pass) muster(ctx context.Context) (crew, error) {
	status := &p.object.Status
	p.demands.follow(kube.ObjectKeyFromObject(p.object), status.PoolID)
	pods, err := p.pods(ctx)
	if err != nil {
		return crew{}, err
	}
	demand, err := p.server.Demand(ctx, status.PoolID, "")
	if err != nil {
		return crew{}, err
	}
	c := newCrew(pods, demand)
	status.Pods, status.Busy, status.Queued = 0, 0, c.queued
	for _, m := range c.members {
		if m.present(p.now) {
			if status.Pods++; m.state == busy {
				status.Busy++
			}
		}
	}
	return c, nil
}

// tend carries out a plan. It starts nothing if there is no model.
func (p *pass) tend(ctx context.Context, c crew, plan plan, model *corev1.Pod) error {
	for _, m := range c.members {
		if err := p.mark(ctx, m); err != nil {
			return err
		}
	}
	for _, m := range plan.retire {
		// The server refuses if the agent has claimed a job since.
		if done, err := p.server.RetireAgent(ctx, p.object.Status.PoolID, m.Name); err != nil {
			return err
		} else if done {
			plan.sweep = append(plan.sweep, m)
			p.events.Eventf(p.object, m.Pod, corev1.EventTypeNormal, "PodRetired", "Scale", "Retired the pod %s, which has no job.", m.Name)
		}
	}
	for _, m := range plan.sweep {
		if err := p.cluster.Delete(ctx, m.Pod, kube.Preconditions{UID: &m.UID}); kube.IgnoreNotFound(err) != nil {
			return err
		}
	}
	for i := 0; i < plan.start && model != nil; i++ {
		if err := p.start(ctx, model.DeepCopy()); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) start(ctx context.Context, pod *corev1.Pod) error {
	// Longer than a generated name, since a name that was retired must not come again.
	pod.Name = p.object.Name + "-" + strings.ToLower(rand.Text()[:10])
	name := pod.Name
	err := p.cluster.Create(ctx, pod)
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) {
		return condition.Stall("PodRefused", "Kubernetes refused a pod: %s", strings.ReplaceAll(err.Error(), name, p.object.Name+"-*"))
	}
	if err == nil {
		p.object.Status.Pods++
		p.events.Eventf(p.object, pod, corev1.EventTypeNormal, "PodStarted", "Scale", "Started the pod %s.", name)
	}
	return err
}

// mark notes on a pod what its agent is doing.
func (p *pass) mark(ctx context.Context, m member) error {
	if ended(m.Pod) {
		return nil
	}
	marked := m.DeepCopy()
	protect(marked, m.state == busy || m.Annotations[singleKey] != "")
	if m.joined() {
		marked.Annotations[joinedKey] = "true"
	}
	if equality.Semantic.DeepEqual(marked.ObjectMeta, m.ObjectMeta) {
		return nil
	}
	return kube.IgnoreNotFound(p.cluster.Patch(ctx, marked, kube.MergeFrom(m.Pod)))
}

// protect tells the disruption budget, and the autoscalers of nodes, whether a pod must stay.
func protect(pod *corev1.Pod, on bool) {
	metav1.SetMetaDataLabel(&pod.ObjectMeta, protectedKey, strconv.FormatBool(on))
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "cluster-autoscaler.kubernetes.io/safe-to-evict", strconv.FormatBool(!on))
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "karpenter.sh/do-not-disrupt", strconv.FormatBool(on))
}

// ensureBudget makes a budget that can never be met. One of maxUnavailable: 0 would need a scale subresource.
func (p *pass) ensureBudget(ctx context.Context) error {
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: owned(p.object, p.object.Name+"-busy-agents")}
	err := p.cluster.Get(ctx, kube.ObjectKeyFromObject(budget), budget)
	if err == nil && !metav1.IsControlledBy(budget, p.object) {
		return condition.Stall("BudgetNotOwned", "The PodDisruptionBudget %s exists, and is not this object's. Delete it, or give the object another name.", budget.Name)
	}
	if !apierrors.IsNotFound(err) {
		return err
	}
	budget.Spec = policyv1.PodDisruptionBudgetSpec{
		MinAvailable: new(intstr.FromInt32(math.MaxInt16)),
		Selector:     &metav1.LabelSelector{MatchLabels: map[string]string{poolKey: p.object.Name, protectedKey: "true"}},
	}
	return kube.IgnoreAlreadyExists(p.cluster.Create(ctx, budget))
}
