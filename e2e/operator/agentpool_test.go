//go:build linux

package operator_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/hashicorp/go-tfe"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	pools "github.com/headland-iac/headland/api/agentpool/v1alpha1"
	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/e2e/lab/kubelet"
)

// poolScene is a scene for the AgentPool "crew", whose pods run and must be "restricted".
type poolScene struct {
	*scene
	clients kubernetes.Interface
	gate    *lab.Gate
}

const poolPods = "headland.dev/agent-pool"

func newPoolScene(t *testing.T) *poolScene {
	s := &poolScene{scene: newScene(t, lab.SharedServer(t)).start()}
	s.patch(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}}, `metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}`)
	config, err := clientcmd.BuildConfigFromFlags("", s.cluster.Kubeconfig(t, ""))
	lab.Check(t, err)
	config.QPS = -1
	s.clients, s.gate = kubernetes.NewForConfigOrDie(config), s.server.NewGate()
	kubelet.Start(t, kubelet.Config{
		Client: s.clients, Namespace: s.namespace, Selector: poolPods, Env: []string{"HEADLAND_ALLOW_PATH=" + filepath.Dir(s.gate.Path())},
	})
	return s
}

func poolManifest(spec string) string {
	return `{apiVersion: headland.dev/v1alpha1, kind: AgentPool, metadata: {name: crew}, spec: {organization: $ORG, ` + spec + `}}`
}

// awaitPool waits until the current generation's readiness has a reason.
func (s *poolScene) awaitPool(reason string) (pool *pools.AgentPool, message lab.Text) {
	s.t.Helper()
	var ready *metav1.Condition
	lab.Eventually(s.t, "the pool's reason to be "+reason, func() bool {
		pool = new(pools.AgentPool)
		s.get("crew", pool)
		ready = meta.FindStatusCondition(pool.Status.Conditions, "Ready")
		return pool.Status.ObservedGeneration == pool.Generation && ready.Reason == reason
	})
	return pool, lab.NewText(s.t, "the pool's condition", ready.Message)
}

func (s *poolScene) awaitPods(what string, done func([]corev1.Pod) bool) []corev1.Pod {
	s.t.Helper()
	var pods corev1.PodList
	lab.Eventually(s.t, what, func() bool {
		lab.Check(s.t, s.kube.List(s.t.Context(), &pods, kube.InNamespace(s.namespace), kube.HasLabels{poolPods}))
		return done(pods.Items)
	})
	return pods.Items
}

func (s *poolScene) awaitPodCount(n int) []corev1.Pod {
	s.t.Helper()
	return s.awaitPods(fmt.Sprint(n, " pods"), func(pods []corev1.Pod) bool { return len(pods) == n })
}

func (s *poolScene) pooledWorkspace(pool *pools.AgentPool) *lab.Workspace {
	return s.org.NewWorkspace("app", lab.Attrs{"execution-mode": "agent", "agent-pool-id": pool.Status.PoolID})
}

func (s *poolScene) gatedApply() lab.Files {
	return lab.Config(fmt.Sprintf("resource \"terraform_data\" \"x\" {\n provisioner \"local-exec\" { command = %q }\n}", s.gate.Command()))
}

func (s *poolScene) deletePool(pool *pools.AgentPool) {
	lab.Check(s.t, s.kube.Delete(s.t.Context(), pool))
}

func (s *poolScene) awaitPoolGone() {
	s.t.Helper()
	lab.Eventually(s.t, "the object to go", func() bool { return !s.exists("crew", new(pools.AgentPool)) })
}

func TestAPoolScalesFromZeroWithAFreshPodForEachJob(t *testing.T) {
	t.Parallel()
	s := newPoolScene(t)
	s.apply(poolManifest("autoscaling: {maxReplicas: 3}"))
	pool, _ := s.awaitPool("Ready")
	lab.Equal(t, "the pool's name", pool.Status.PoolName, s.namespace+"-crew")
	ws := s.pooledWorkspace(pool)

	// Any target will do that an agent can report on.
	s.server.Headland(nil).Start("connection", "add", "registry", s.org.Name+"/charts", "--url="+s.server.URL, "--username=robot", "--pool="+pool.Status.PoolName).
		Feed("a-password").Wait().Exits(1).Has("tcp passed", "from the agent crew-")
	s.awaitPodCount(0)

	ws.CreateRun(tfe.RunCreateOptions{ConfigurationVersion: ws.Upload(s.gatedApply()), PlanOnly: new(true)}).Await(tfe.RunPlannedAndFinished)
	run := ws.StartPlan(s.gatedApply()).Await(tfe.RunPlanned)
	behind := ws.StartPlan(s.gatedApply())
	s.awaitPodCount(0)

	run.Action("apply").OK()
	s.gate.AwaitArrival()
	behind.Action("discard").OK()
	pod := s.awaitPods("a running pod", func(pods []corev1.Pod) bool { return len(pods) == 1 && pods[0].Status.Phase == corev1.PodRunning })[0]
	err := s.clients.PolicyV1().RESTClient().Post().AbsPath("/api/v1/namespaces", s.namespace, "pods", pod.Name, "eviction").MaxRetries(0).
		Body(&policyv1.Eviction{ObjectMeta: s.named(pod.Name)}).Do(t.Context()).Error()
	if !apierrors.IsTooManyRequests(err) {
		t.Fatalf("evicting a busy pod gave %v", err)
	}

	s.deletePool(pool)
	s.awaitPool("Draining")
	lab.Equal(t, "the busy pod's deletion", s.awaitPodCount(1)[0].DeletionTimestamp, nil)
	s.gate.Open()
	run.Await(tfe.RunApplied)
	s.awaitPoolGone()

	// The pool is in use, so it stays, and shows which agents there were.
	listed, err := s.org.API.Agents.List(t.Context(), pool.Status.PoolID, nil)
	lab.Check(t, err)
	lab.Equal(t, "the agents of a check, two plans and an apply", len(listed.Items), 4)
	s.apply(poolManifest("replicas: 0"))
	again, _ := s.awaitPool("Ready")
	lab.Equal(t, "the pool of a new object", again.Status.PoolID, pool.Status.PoolID)
}

func TestAFixedPoolHealsAndKeepsItsBusyAgent(t *testing.T) {
	t.Parallel()
	s := newPoolScene(t)
	s.apply(poolManifest("replicas: 2"))
	pool, _ := s.awaitPool("Ready")
	awaitReplacements := func(cause func()) {
		t.Helper()
		former := s.awaitPodCount(2)
		cause()
		s.awaitPods("two new agents", func(pods []corev1.Pod) bool {
			return len(pods) == 2 && !slices.ContainsFunc(pods, func(p corev1.Pod) bool {
				return p.Name == former[0].Name || p.Name == former[1].Name || p.Annotations["headland.dev/joined"] == ""
			})
		})
	}
	tokens := func() []*tfe.AgentToken {
		list, err := s.org.API.AgentTokens.List(t.Context(), pool.Status.PoolID)
		lab.Check(t, err)
		lab.Equal(t, "the number of tokens", len(list.Items), 1)
		return list.Items
	}
	awaitReplacements(func() {
		lab.Check(t, s.kube.Delete(t.Context(), &corev1.Secret{ObjectMeta: s.named("crew-agent-token")}))
	})
	awaitReplacements(func() { lab.Check(t, s.org.API.AgentTokens.Delete(t.Context(), tokens()[0].ID)) })

	// A restart reconciles it, and must write nothing.
	lab.Eventually(t, "the status to settle", func() bool {
		pool, _ = s.awaitPool("Ready")
		return pool.Status.Pods == 2
	})
	token := tokens()[0].ID
	s.kill()
	s.start("--no-leader-election")
	lab.Eventually(t, "a reconciliation", func() bool {
		return regexp.MustCompile(`controller="agentpool",result="requeue_after"} [1-9]`).MatchString(fetch(s.metrics, "/metrics"))
	})
	same, _ := s.awaitPool("Ready")
	lab.Equal(t, "the object and its token", same.ResourceVersion+tokens()[0].ID, pool.ResourceVersion+token)

	ws := s.pooledWorkspace(pool)
	run := ws.StartApply(s.gatedApply())
	s.gate.AwaitArrival()
	s.apply(poolManifest("replicas: 0, template: {metadata: {labels: {changed: it}}}"))
	kept := s.awaitPods("only the busy pod", func(pods []corev1.Pod) bool {
		return len(pods) == 1 && pods[0].Labels["headland.dev/protected"] == "true"
	})
	lab.Equal(t, "the busy pod's deletion", kept[0].DeletionTimestamp, nil)
	s.gate.Open()
	run.Await(tfe.RunApplied)
	s.awaitPodCount(0)

	ws.Patch(lab.Attrs{"execution-mode": "remote"}).OK()
	s.deletePool(pool)
	s.awaitPoolGone()
	s.server.Request(http.MethodGet, "agent-pools/"+pool.Status.PoolID, nil).Refused(http.StatusNotFound)
}

func TestAPoolExplainsWhatIsWrong(t *testing.T) {
	t.Parallel()
	s := newPoolScene(t)
	for spec, want := range map[string]string{
		"name: x": "set either replicas or autoscaling", "replicas: -1": "greater than or equal to 0", "autoscaling: {maxReplicas: 0}": "greater than or equal to 1",
	} {
		lab.NewText(t, "the refusal", fmt.Sprint(s.tryApply(poolManifest(spec)))).Has(want)
	}
	expect := func(spec, reason, phrase string) *pools.AgentPool {
		t.Helper()
		s.apply(poolManifest("name: theirs, replicas: 1, " + spec))
		pool, message := s.awaitPool(reason)
		message.Has(phrase)
		return pool
	}
	theirs := s.org.NewPool("theirs")
	s.deletePool(expect("", "NotOwned", "--adopt-existing"))
	s.awaitPoolGone()
	s.server.Get("agent-pools/" + theirs.ID)

	s.kill()
	s.start("--adopt-existing", "--no-leader-election")
	expect("template: {spec: {contianers: []}}", "InvalidTemplate", "spec.contianers")
	expect("template: {spec: {hostPID: true}}", "PodRefused", "PodSecurity")
	expect("template: {spec: {containers: [{envFrom: [{secretRef: {name: absent}}]}]}}", "PodsStuck", `"absent" not found`)
	expect("template: {spec: {containers: [{args: [--hyok]}]}}", "PodsFailing", "hyok")
	lab.Equal(t, "the adopted pool", expect("", "Ready", "joined").Status.PoolID, theirs.ID)
	s.server.Get("authentication-tokens/" + theirs.Token.ID)

	// A server that cannot be used does not hold up a deletion, once the pods are gone.
	s.setToken("wrong")
	pool, _ := s.awaitPool("Unauthorized")
	lab.Check(t, s.kube.Delete(t.Context(), pool, kube.PropagationPolicy(metav1.DeletePropagationForeground)))
	s.awaitPoolGone()
}
