package agentpool

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/headland-iac/headland/api/agentpool/v1alpha1"
	"github.com/headland-iac/headland/internal/operator/condition"
)

// Failed pods are kept, for their logs and as the count of failures.
const (
	maxFailures = 6
	// failuresLast is how long after the latest failure all are forgotten.
	failuresLast = 15 * time.Minute
	// provenAfter is the age at which an idle agent shows that pods work again.
	provenAfter = 10 * time.Second
	joinWithin  = 3 * time.Minute
	// burst leaves time in a reconciliation for its status. The new pods bring on the next.
	burst = 20
)

// A plan is what to do about a crew.
type plan struct {
	start int
	// retire is to be deleted if the server agrees, and sweep in any case.
	retire, sweep []member
	again         time.Duration
	// trouble is why the pool is not ready.
	trouble error
}

// decide plans for pods of a revision. An empty one outdates none.
func (c crew) decide(spec v1alpha1.AgentPoolSpec, revision string, now time.Time) (p plan) {
	var present, working, outdated int
	var spare, failed, current []member
	for _, m := range c.members {
		if m.present(now) {
			present++
		}
		fresh := revision == "" || m.Annotations[revisionKey] == revision
		if fresh {
			current = append(current, m)
		}
		switch {
		case m.DeletionTimestamp != nil:
		case ended(m.Pod) && fresh && m.failed():
			failed = append(failed, m)
		case ended(m.Pod):
			p.sweep = append(p.sweep, m)
		case m.state == busy:
			if working++; !fresh {
				outdated++
			}
		case m.state == retired || !fresh:
			p.retire = append(p.retire, m)
		case m.state != exited: // which is left to end, and to show how
			spare = append(spare, m)
		}
	}

	limit, wanted := bounds(spec, c.queued, working)
	p.retire = append(p.retire, spare[min(wanted, len(spare)):]...)
	spare = spare[:min(wanted, len(spare))]
	p.start = max(0, min(wanted-len(spare), limit-present, burst))

	joining := slices.DeleteFunc(slices.Clone(spare), func(m member) bool { return m.state != unheard })
	if ready := working - outdated + len(spare) - len(joining); spec.Autoscaling == nil && ready < limit {
		p.trouble = condition.Wait("AgentsStarting", "%d of %d agents have joined, and %d of an earlier template are finishing their jobs.", ready, limit, outdated)
	}
	for _, m := range joining {
		if obstacle := m.obstacle(now); obstacle != "" {
			p.trouble = &condition.Outcome{Reason: "PodsStuck", Message: "The pod " + m.Name + " " + obstacle, Failed: true, After: resync}
		}
	}
	p.backOff(failed, current, len(joining), now)
	return p
}

// bounds returns how many pods there may be, and how many should be free for a job.
func bounds(spec v1alpha1.AgentPoolSpec, queued, working int) (limit, wanted int) {
	if spec.Autoscaling != nil {
		limit = int(spec.Autoscaling.MaxReplicas)
		return limit, max(0, min(queued, limit-working))
	}
	if spec.Replicas != nil {
		limit = int(*spec.Replicas)
	}
	return limit, max(0, limit-working)
}

// backOff lets pods start one by one, ever more seldom, until one of them works.
func (p *plan) backOff(failed, all []member, joining int, now time.Time) {
	if len(failed) == 0 {
		return
	}
	slices.SortFunc(failed, func(a, b member) int { return cmp.Or(b.endedAt().Compare(a.endedAt()), cmp.Compare(a.Name, b.Name)) })
	latest := failed[0]
	if now.Sub(latest.endedAt()) > failuresLast || slices.ContainsFunc(all, func(m member) bool { return m.CreationTimestamp.After(latest.endedAt()) && m.proven(now) }) {
		p.sweep = append(p.sweep, failed...)
		return
	}
	count := min(len(failed), maxFailures)
	p.sweep = append(p.sweep, failed[count:]...)
	delay := time.Second
	for range count - 1 {
		delay *= 3
	}
	p.start, p.again = min(p.start, 1), provenAfter
	if left := latest.endedAt().Add(delay).Sub(now); left > 0 {
		p.start, p.again = 0, left
	} else if joining > 0 {
		p.start = 0
	}
	if count > 1 {
		p.trouble = condition.Stall("PodsFailing", "Pods keep failing, and are now started %s apart. The latest, %s, %s", delay, latest.Name, latest.cause())
	}
}

// failed is also true of a pod that ended well without ever being an agent.
func (m member) failed() bool {
	return phase(m.Pod) == corev1.PodFailed || phase(m.Pod) == corev1.PodSucceeded && !m.joined()
}

func (m member) proven(now time.Time) bool {
	if ended(m.Pod) {
		return !m.failed()
	}
	return m.state == busy || m.state == idle && now.Sub(m.CreationTimestamp.Time) >= provenAfter
}

func (m member) containers() []corev1.ContainerStatus {
	return slices.Concat(m.Status.InitContainerStatuses, m.Status.ContainerStatuses)
}

func (m member) endedAt() time.Time {
	at := m.CreationTimestamp.Time
	for _, c := range m.containers() {
		if end := c.State.Terminated; end != nil && end.FinishedAt.After(at) {
			at = end.FinishedAt.Time
		}
	}
	return at
}

func (m member) cause() string {
	if phase(m.Pod) == corev1.PodSucceeded {
		return "ended without joining the pool: its command must run `headland agent`."
	}
	for _, c := range slices.Backward(m.containers()) {
		if end := c.State.Terminated; end != nil && end.ExitCode != 0 && m.Status.Reason == "" {
			lines := strings.Split(strings.TrimSpace(end.Message), "\n")
			return fmt.Sprintf("exited with %d (%s): %s", end.ExitCode, end.Reason, lines[len(lines)-1])
		}
	}
	return fmt.Sprintf("failed (%s): %s", m.Status.Reason, m.Status.Message)
}

// obstacle says what keeps an agent from joining, or is empty while it may only need time.
func (m member) obstacle(now time.Time) string {
	for _, c := range m.containers() {
		if w := c.State.Waiting; w != nil && w.Reason != "" && w.Reason != "ContainerCreating" && w.Reason != "PodInitializing" {
			return fmt.Sprintf("cannot start (%s): %s", w.Reason, w.Message)
		}
	}
	if now.Sub(m.CreationTimestamp.Time) < joinWithin {
		return ""
	}
	for _, c := range m.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return "has no node: " + c.Message
		}
	}
	return "is not in touch with the server. See its log and its events."
}
