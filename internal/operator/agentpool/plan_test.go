package agentpool

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/headland-iac/headland/api/agentpool/v1alpha1"
	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/operator/condition"
)

// crewOf makes a pod of each word, such as "old-busy" or "failed@30", which is 30 s old.
func crewOf(words string, queued int, now time.Time) crew {
	var pods []*corev1.Pod
	demand := client.Demand{Queued: queued}
	for word := range strings.FieldsSeq(words) {
		_, seconds, _ := strings.Cut(word, "@")
		age, _ := time.ParseDuration(seconds + "s")
		has := func(trait string) bool { return strings.Contains(word, trait) }
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: word, CreationTimestamp: metav1.NewTime(now.Add(-age))}}
		if !has("old") {
			pod.Annotations = map[string]string{revisionKey: "now"}
		}
		if has("deleted") {
			pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = new(metav1.NewTime(now.Add(time.Hour-age))), new(int64(3600))
		}
		for trait, phase := range map[string]corev1.PodPhase{"failed": corev1.PodFailed, "done": corev1.PodSucceeded} {
			if has(trait) {
				pod.Status.Phase = phase
			}
		}
		if has("meshed") { // the agent has ended, and a sidecar that was put before it has not
			end := &corev1.ContainerStateTerminated{}
			if pod.Status.Phase == corev1.PodFailed {
				end.ExitCode = 1
			}
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, joinedKey, "true")
			pod.Spec.Containers = []corev1.Container{{Name: "proxy"}, {Name: "agent", Env: []corev1.EnvVar{{Name: "TFC_AGENT_SINGLE"}}}}
			pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{
				{Name: "agent", State: corev1.ContainerState{Terminated: end}}, {Name: "proxy"},
			}}
		}
		for trait, names := range map[string]*[]string{"busy": &demand.Busy, "idle": &demand.Idle, "retired": &demand.Retired, "exited": &demand.Exited} {
			if has(trait) {
				*names = append(*names, word)
			}
		}
		pods = append(pods, pod)
	}
	return newCrew(pods, demand)
}

func TestPlans(t *testing.T) {
	scaled := v1alpha1.AgentPoolSpec{Autoscaling: &v1alpha1.Autoscaling{MaxReplicas: 3}}
	fixed := v1alpha1.AgentPoolSpec{Replicas: new(int32(2))}
	for _, c := range []struct {
		spec   v1alpha1.AgentPoolSpec
		pods   string
		queued int
		want   string
	}{
		{scaled, "", 0, ""},
		{scaled, "", 9, "+3"},
		{scaled, "busy new", 1, ""},
		{scaled, "busy new", 9, "+1"},
		{scaled, "busy idle new", 1, "retire:new"},
		{scaled, "old-busy old-idle retired exited", 0, "retire:old-idle retire:retired"},
		{scaled, "exited-done", 1, "+1 sweep:exited-done"},
		{scaled, "busy deleted deleted-busy@600", 9, ""},
		{scaled, "busy deleted@600", 9, "+2"},
		{scaled, "busy deleted-busy@9000", 9, "+2"},
		{scaled, "meshed-done@60", 1, "+1 sweep:meshed-done@60"},
		{scaled, "meshed-failed@2 meshed-failed@9", 9, "PodsFailing"},
		{scaled, "new@600", 1, "PodsStuck"},
		{scaled, "failed", 9, ""},
		{scaled, "failed@2", 9, "+1"},
		{scaled, "failed@2 new", 9, ""},
		{scaled, "failed@2 failed@9", 9, "PodsFailing"},
		{scaled, "done@4 done@9", 9, "+1 PodsFailing"},
		{scaled, "failed@1 failed@2 failed@3 failed@4 failed@5 failed@6 failed@7", 9, "sweep:failed@7 PodsFailing"},
		{scaled, "failed@5 failed@9 busy@1", 9, "+2 sweep:failed@5 sweep:failed@9"},
		{scaled, "old-failed", 1, "+1 sweep:old-failed"},
		{scaled, "failed@9000", 0, "sweep:failed@9000"},
		{fixed, "", 9, "+2 AgentsStarting"},
		{fixed, "busy idle", 9, ""},
		{fixed, "busy@1 busy@2 busy@3 idle", 0, "retire:idle"},
		{fixed, "old-busy idle", 0, "AgentsStarting"},
	} {
		now := time.Now()
		p := crewOf(c.pods, c.queued, now).decide(c.spec, "now", now)
		var got []string
		if p.start > 0 {
			got = append(got, fmt.Sprintf("+%d", p.start))
		}
		for _, m := range p.retire {
			got = append(got, "retire:"+m.Name)
		}
		for _, m := range p.sweep {
			got = append(got, "sweep:"+m.Name)
		}
		if p.trouble != nil {
			got = append(got, condition.Explain(p.trouble).Reason)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("with %q and %d queued, the plan is %q, want %q", c.pods, c.queued, got, c.want)
		}
	}
}

func TestABadTemplateIsExplained(t *testing.T) {
	for spec, want := range map[string]string{
		`{"contianers": []}`:                                      `unknown field "spec.contianers"`,
		`{"containers": "agent"}`:                                 "spec.containers",
		`{"containers": [{}, {}]}`:                                "initContainers",
		`{"restartPolicy": "Always"}`:                             "can only be Never",
		`{"containers": [{"args": ["-name=x"]}]}`:                 "remove the flag --name",
		`{"containers": [{"env": [{"name": "TFC_AGENT_NAME"}]}]}`: "remove the variable TFC_AGENT_NAME",
	} {
		pool := &v1alpha1.AgentPool{Spec: v1alpha1.AgentPoolSpec{Template: &runtime.RawExtension{Raw: []byte(`{"spec": ` + spec + `}`)}}}
		if _, err := newPod(pool, "image", "https://headland", &corev1.Secret{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", spec, err, want)
		}
	}
}
