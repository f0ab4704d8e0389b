//go:build linux

package operator_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/e2e/lab/kubelet"
)

// release is the chart as "lab", in a namespace that admits only restricted pods.
type release struct {
	*scene
	// address is where a server's pod must listen to be found at its URL.
	address string
}

func newRelease(t testing.TB) *release {
	t.Helper()
	r := &release{scene: &scene{t: t, namespace: newNamespace(t, "")}, address: freeAddress(t)}
	r.cluster, r.kube = furnishedCluster(t)
	var namespace corev1.Namespace
	namespace.Name = r.namespace
	r.patch(&namespace, "metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}")
	return r
}

// helm runs a command such as install, with values in YAML.
func (r *release) helm(command, values string) lab.Result {
	r.t.Helper()
	dir := lab.TempDir(r.t)
	lab.Files{"values.yaml": values}.Write(r.t, dir)
	return r.cluster.Helm(r.t, command, "lab", chart, "-n", r.namespace, "-f", filepath.Join(dir, "values.yaml")).Run(r.t)
}

// installReachable installs a server at the release's address.
func (r *release) installReachable(values string) {
	r.t.Helper()
	r.helm("install", strings.ReplaceAll(values, "$URL", "https://"+r.address)).Exits(0)
}

func (r *release) create(secret string, data map[string]string) {
	r.t.Helper()
	lab.Check(r.t, r.kube.Create(r.t.Context(), &corev1.Secret{ObjectMeta: r.named(secret), StringData: data}))
}

func (r *release) keys() *corev1.Secret {
	r.t.Helper()
	keys := new(corev1.Secret)
	r.get("lab-keys", keys)
	return keys
}

const component = "app.kubernetes.io/component"

// awaitPods waits until a part has so many pods, which the cluster has then admitted.
func (r *release) awaitPods(part string, want int) []corev1.Pod {
	r.t.Helper()
	var pods corev1.PodList
	lab.Eventually(r.t, fmt.Sprintf("%d pods of the %s", want, part), func() bool {
		lab.Check(r.t, r.kube.List(r.t.Context(), &pods, kube.InNamespace(r.namespace), kube.MatchingLabels{component: part}))
		return len(pods.Items) == want
	})
	return pods.Items
}

// node runs the pods that the selector matches.
func (r *release) node(selector string, env ...string) *kubelet.Kubelet {
	r.t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", r.cluster.Kubeconfig(r.t, ""))
	lab.Check(r.t, err)
	config.QPS = -1
	client, err := kubernetes.NewForConfig(config)
	lab.Check(r.t, err)
	return kubelet.Start(r.t, kubelet.Config{Client: client, Namespace: r.namespace, Selector: selector, Env: env})
}

func (r *release) awaitLog(node *kubelet.Kubelet, pod corev1.Pod, phrase string) {
	r.t.Helper()
	lab.Eventually(r.t, fmt.Sprintf("%s to print %q", pod.Name, phrase), func() bool {
		if r.get(pod.Name, &pod); pod.Status.Phase == corev1.PodFailed {
			r.t.Fatalf("%s failed:\n%s", pod.Name, node.Output(pod.Name))
		}
		return strings.Contains(node.Output(pod.Name), phrase)
	})
}

// runServerAndAgent runs the pod of each.
func (r *release) runServerAndAgent() (servers *kubelet.Kubelet) {
	r.t.Helper()
	servers = r.node(component+"=server", "HEADLAND_LISTEN="+r.address, "HEADLAND_OFFLINE=true")
	r.awaitLog(servers, r.awaitPods("server", 1)[0], "listening")
	r.runAgent()
	return servers
}

func (r *release) runAgent() {
	r.t.Helper()
	r.awaitLog(r.node(component+"=agents"), r.awaitPods("agents", 1)[0], "agent joined")
}

func (r *release) runOperator() {
	r.t.Helper()
	lab.OperatorBinary(r.t)
	pod, request := r.awaitPods("operator", 1)[0], new(authenticationv1.TokenRequest)
	lab.Check(r.t, r.kube.SubResource("token").Create(r.t.Context(), &corev1.ServiceAccount{ObjectMeta: r.named(pod.Spec.ServiceAccountName)}, request))
	node := r.node(component+"=operator", "KUBECONFIG="+r.cluster.Kubeconfig(r.t, request.Status.Token), "HEADLAND_PROBES_ADDRESS=0", "HEADLAND_METRICS_ADDRESS=0")
	r.awaitLog(node, pod, "acquired lease")
}

// headland is the administrator's command line, set up as the chart's notes say.
func (r *release) headland(address string, files lab.Files) *lab.CLI {
	r.t.Helper()
	keys, dir := r.keys().Data, lab.TempDir(r.t)
	lab.Files{"ca.pem": string(keys["ca.crt"])}.Write(r.t, dir)
	return lab.HeadlandAlone(r.t, files,
		"HEADLAND_ADDRESS=https://"+address, "HEADLAND_TOKEN="+string(keys["admin-token"]), "HEADLAND_CA_FILE="+filepath.Join(dir, "ca.pem"))
}

func example(t testing.TB, path string) string {
	t.Helper()
	return lab.ReadFile(t, "../../examples", path)
}
