//go:build linux

package operator_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	kube "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/internal/testport"
)

// scene is a namespace with the chart's operator in it, and an organization on a server.
type scene struct {
	t         testing.TB
	cluster   *lab.Cluster
	kube      kube.WithWatch
	namespace string
	server    *lab.Server
	org       *lab.Org
	// secretsDir is the operator's /tmp/secrets.
	secretsDir      string
	probes, metrics string
	command         lab.Command
	operator        *lab.Process
}

// newScene installs the chart with more of Helm's flags. The operator is yet to be started.
func newScene(t testing.TB, server *lab.Server, helmFlags ...string) *scene {
	t.Helper()
	s := &scene{t: t, server: server, org: server.NewOrg(), secretsDir: lab.TempDir(t), probes: freeAddress(t), metrics: freeAddress(t)}
	s.cluster, s.kube = furnishedCluster(t)
	s.namespace = newNamespace(t, "")
	s.setToken(server.Token)
	s.cluster.Helm(t, append(append([]string{"install", "lab", chart, "-n", s.namespace}, operatorOnly(server.URL)...), helmFlags...)...).Run(t).Exits(0)

	var deployment appsv1.Deployment
	s.get("lab-operator", &deployment)
	pod, request := deployment.Spec.Template.Spec, new(authenticationv1.TokenRequest)
	lab.Check(t, s.kube.SubResource("token").Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: s.named(pod.ServiceAccountName)}, request))
	s.command = lab.Command{Path: lab.OperatorBinary(t), Args: pod.Containers[0].Args}
	for _, v := range pod.Containers[0].Env {
		s.command.Env = append(s.command.Env, v.Name+"="+v.Value)
	}
	// What a kubelet would have mounted or set, and ports of the test's own.
	s.command.Env = append(s.command.Env, "KUBECONFIG="+s.cluster.Kubeconfig(t, request.Status.Token), "POD_NAMESPACE="+s.namespace,
		"HEADLAND_CA_FILE="+server.CAFile(), "HEADLAND_SECRETS_DIR="+s.secretsDir, "TF_CLI_CONFIG_FILE="+s.secretsDir+"/none",
		"HEADLAND_PROBES_ADDRESS="+s.probes, "HEADLAND_METRICS_ADDRESS="+s.metrics)
	return s
}

var startingUp = regexp.MustCompile(`(?m)^.*msg="Starting .*\n`)

// start starts the operator with more flags.
func (s *scene) start(flags ...string) *scene {
	s.t.Helper()
	command := s.command
	command.Args = append(command.Args[:len(command.Args):len(command.Args)], flags...)
	operator := command.Start(s.t)
	s.t.Cleanup(func() {
		if log := startingUp.ReplaceAllString(operator.Output().String(), ""); s.t.Failed() {
			s.t.Logf("the end of the operator's log:\n%s", log[max(0, len(log)-3000):])
		}
	})
	s.operator = operator
	return s
}

func (s *scene) kill() { s.operator.Signal(os.Kill).Wait() }

func freeAddress(t testing.TB) string {
	port, err := testport.Free()
	lab.Check(t, err)
	return fmt.Sprint("127.0.0.1:", port)
}

// newNamespace makes up a name if it is given none.
func newNamespace(t testing.TB, name string) string {
	t.Helper()
	if name == "" {
		name = "ns" + strings.ToLower(rand.Text()[:8])
	}
	_, admin := furnishedCluster(t)
	lab.Check(t, admin.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	return name
}

// in returns the scene as it is in another namespace.
func (s *scene) in(namespace string) *scene {
	other := *s
	other.namespace = namespace
	return &other
}

func (s *scene) named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.namespace, Name: name}
}

func (s *scene) setToken(token string) {
	s.setSecret("terraformrc", "credentials", fmt.Sprintf("credentials app.terraform.io {\r\n  token = %q\r\n}\r\n", token))
}

func (s *scene) setSecret(name, key, value string) {
	s.t.Helper()
	s.apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {%s: %q}}", name, key, value))
}

// tryApply is `kubectl apply` of one manifest, in which $ORG is the organization.
func (s *scene) tryApply(manifest string) error {
	s.t.Helper()
	var object unstructured.Unstructured
	lab.Check(s.t, yaml.Unmarshal([]byte(strings.ReplaceAll(manifest, "$ORG", s.org.Name)), &object))
	object.SetNamespace(s.namespace)
	return s.kube.Apply(s.t.Context(), kube.ApplyConfigurationFromUnstructured(&object), kube.FieldOwner("test"), kube.ForceOwnership)
}

func (s *scene) apply(manifest string) {
	s.t.Helper()
	lab.Check(s.t, s.tryApply(manifest))
}

// patch merges some YAML into an object.
func (s *scene) patch(object kube.Object, change string) {
	s.t.Helper()
	document, err := yaml.YAMLToJSON([]byte(change))
	lab.Check(s.t, err)
	lab.Check(s.t, s.kube.Patch(s.t.Context(), object, kube.RawPatch(types.MergePatchType, document)))
}

func (s *scene) get(name string, object kube.Object) {
	s.t.Helper()
	if !s.exists(name, object) {
		s.t.Fatalf("there is no %T %s", object, name)
	}
}

func (s *scene) exists(name string, object kube.Object) bool {
	s.t.Helper()
	err := s.kube.Get(s.t.Context(), kube.ObjectKey{Namespace: s.namespace, Name: name}, object)
	if !apierrors.IsNotFound(err) {
		lab.Check(s.t, err)
	}
	return err == nil
}
