//go:build linux

package operator_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/internal/testpg"
)

func TestChartKeepsItsKeys(t *testing.T) {
	t.Parallel()
	r := newRelease(t)
	r.helm("install", `{operator: {enabled: true}, server: {ingress: {enabled: true, host: headland.test}}}`).Exits(0).
		Has("Headland is at https://headland.test", "Back up the Secret lab-keys", "create secret generic terraformrc").
		Lacks("The authority to trust") // users meet the Ingress's certificate
	r.get("lab-server", new(networkingv1.Ingress))
	for part, replicas := range map[string]int{"server": 1, "agents": 2, "operator": 1} {
		if pod := r.awaitPods(part, replicas)[0]; !*pod.Spec.Containers[0].SecurityContext.ReadOnlyRootFilesystem {
			t.Errorf("%s can write to its image", pod.Name)
		}
	}

	first := r.keys()
	var volume, kept corev1.PersistentVolumeClaim
	r.get("lab-server", &volume)
	unchanged := func(after string) {
		t.Helper()
		if r.get("lab-server", &kept); kept.UID != volume.UID || kept.DeletionTimestamp != nil || !reflect.DeepEqual(r.keys().Data, first.Data) {
			t.Fatalf("the keys or the volume did not survive %s", after)
		}
	}
	r.helm("upgrade", `{server: {url: "https://other.test", tls: {mode: secret, secret: mine}}, agents: {clusterAccess: true}}`).Exits(0)
	unchanged("an upgrade")
	r.cluster.Helm(t, "uninstall", "lab", "-n", r.namespace).Run(t).Exits(0)
	unchanged("an uninstall")
	r.helm("install", `{server: {url: "https://other.test", tls: {mode: none}}}`).Exits(0)
	unchanged("a second install")
	r.helm("upgrade", "server: {tls: {mode: generated}}").Exits(0).Has("The authority to trust")

	lab.Check(t, r.kube.Delete(t.Context(), first))
	r.helm("upgrade", "").Exits(1).Has("the Secret lab-keys is missing", "restore it")
	r.helm("template", "").Exits(1).Has("would make new keys", "server.keysSecret")
	r.helm("template", "server: {keysSecret: mine}").Exits(0).Has(`secretName: "mine"`).Lacks("kind: Secret")
}

func TestChartRefusesMistakes(t *testing.T) {
	t.Parallel()
	r := newRelease(t)
	for values, want := range map[string]string{
		"server: {replica: 2}":                                                            "'replica' not allowed",
		"server: {url: headland.test}":                                                    "/server/url",
		"agents: {gracePeriodSeconds: 30}":                                                "/agents/gracePeriodSeconds",
		"server: {replicas: 2, databaseSecret: db}":                                       "several servers cannot share a volume",
		"server: {tls: {secret: mine}}":                                                   "server.tls.mode=secret and server.tls.secret go together",
		"server: {tls: {mode: none}}":                                                     "the CLIs need HTTPS",
		"server: {ingress: {enabled: true}}":                                              "needs server.ingress.host",
		"server: {env: [{name: HEADLAND_SLOTS, value: '4'}]}":                             "server.env names HEADLAND_SLOTS",
		"server: {enabled: false}":                                                        "agents need agents.address and agents.tokenSecret",
		"{server: {enabled: false}, agents: {enabled: false}}":                            "nothing to install",
		"{server: {enabled: false}, agents: {enabled: false}, operator: {enabled: true}}": "needs operator.address",
	} {
		r.helm("install", values).Exits(1).Has(want)
	}
	if r.exists("lab-keys", new(corev1.Secret)) {
		t.Error("a refused install left keys")
	}
}

const greeting = `
resource "terraform_data" "greeting" { input = "hello" }
output "greeting" { value = terraform_data.greeting.output }
`

func TestChartsServerAndAgentDoARun(t *testing.T) {
	t.Parallel()
	r := newRelease(t)
	r.installReachable(`{server: {url: "$URL"}, agents: {replicas: 1}}`)
	node := r.runServerAndAgent()
	cli := r.headland(r.address, lab.Config(greeting))
	cli.OK("workspace", "create", "main/hello")
	cli.OK("run", "-w", "main/hello", "--auto-approve").Has("1 added")

	agent := r.awaitPods("agents", 1)[0]
	if err := r.kube.SubResource("eviction").Create(t.Context(), &agent, new(policyv1.Eviction)); !apierrors.IsTooManyRequests(err) {
		t.Errorf("evicting an agent: %v, want a refusal by its disruption budget", err)
	}

	// Another pod reads the same data, is trusted, and is served by the same agent.
	old := r.awaitPods("server", 1)[0]
	r.helm("upgrade", fmt.Sprintf(`{server: {url: "https://%s", podLabels: {release: second}}, agents: {replicas: 1}}`, r.address)).Exits(0)
	lab.Eventually(t, "the old server to go", func() bool { return !r.exists(old.Name, new(corev1.Pod)) })
	r.awaitLog(node, r.awaitPods("server", 1)[0], "listening")
	cli.OK("run", "-w", "main/hello", "--plan-only").Has("No changes")
}

func TestChartsReplicasShareDataAndAuthority(t *testing.T) {
	t.Parallel()
	r, store := newRelease(t), lab.StartObjectStore(t)
	credentials := map[string]string{}
	for _, entry := range store.Env {
		name, value, _ := strings.Cut(entry, "=")
		credentials[name] = value
	}
	r.create("s3", credentials)
	r.create("db", map[string]string{"url": testpg.URL(t)})
	r.installReachable(fmt.Sprintf(`{agents: {replicas: 1},
  server: {url: "$URL", replicas: 2, databaseSecret: db, blobURL: %q, envFrom: [secretRef: {name: s3}]}}`, store.URL))
	if r.exists("lab-server", new(corev1.PersistentVolumeClaim)) {
		t.Error("servers that need no volume got one")
	}

	// They start together, and each needs a node, for a port of its own.
	addresses := []string{r.address, freeAddress(t)}
	var started []func()
	for i, pod := range r.awaitPods("server", 2) {
		r.patch(&pod, fmt.Sprintf("metadata: {labels: {node: n%d}}", i))
		node := r.node(fmt.Sprint("node=n", i), "HEADLAND_LISTEN="+addresses[i], "HEADLAND_OFFLINE=true")
		started = append(started, func() { r.awaitLog(node, pod, "listening") })
	}
	for _, await := range started {
		await()
	}
	r.runAgent()

	cli := r.headland(addresses[0], lab.Config(greeting))
	cli.OK("workspace", "create", "main/hello")
	cli.OK("run", "-w", "main/hello", "--auto-approve").Has("1 added")
	r.headland(addresses[1], nil).OK("state", "pull", "-w", "main/hello").Has(`"hello"`)
}

func TestExampleInstallsAnAgentWithTerraform(t *testing.T) {
	t.Parallel()
	r, server := newRelease(t), lab.SharedServer(t)
	pool := server.NewOrg().NewPool("cluster")
	cli := server.CLI(lab.Terraform, lab.Config(example(t, "kubernetes-agent/main.tf")))
	cli.Env = append(cli.Env, "KUBE_CONFIG_PATH="+r.cluster.Kubeconfig(t, ""), "TF_VAR_namespace="+r.namespace,
		"TF_VAR_address="+server.URL, "TF_VAR_token="+pool.Token.Token, "TF_VAR_ca="+lab.ReadFile(t, server.CAFile()),
		"TF_VAR_image=headland-agent:dev", "TF_VAR_replicas=1", "TF_VAR_wait=false")
	cli.OK("init")
	cli.OK("apply", "-auto-approve").Has("2 added")
	r.node("")
	pool.NewWorkspace("hello", nil).Apply(lab.Config(greeting))
}
