//go:build linux

package operator_test

import (
	"fmt"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/headland-iac/headland/api/workspace/v1alpha1"
	"github.com/headland-iac/headland/e2e/lab"
)

// thing is a module whose one resource runs a command when it is made, and another when it is destroyed.
const thing = `
variable "value" { default = "default" }
variable "create" { default = "true" }
variable "destroy" { default = "true" }
resource "terraform_data" "it" {
  input            = { value = var.value, destroy = var.destroy }
  triggers_replace = var.create
  provisioner "local-exec" { command = var.create }
  provisioner "local-exec" {
    when    = destroy
    command = self.input.destroy
  }
}
output "value" { value = terraform_data.it.output.value }
`

// withModule publishes the module that the organization's objects use.
func (s *scene) withModule(source string) *scene {
	s.server.Headland(lab.Files{"main.tf": source}).OK("module", "publish", s.org.Name+"/thing/null", "1.0.0")
	return s
}

// manifest is a Workspace of that module. Each of more is a line of its spec.
func manifest(name string, more ...string) string {
	return fmt.Sprintf(`
apiVersion: app.terraform.io/v1alpha1
kind: Workspace
metadata: {name: %s}
spec:
  organization: $ORG
  module: {source: localterraform.com/$ORG/thing/null, version: 1.0.0}
  %s`, name, strings.Join(more, "\n  "))
}

const valueOutput = "outputs: [{key: value, moduleOutputName: value}]"

func plain(pairs ...string) string {
	var variables []string
	for i := 0; i < len(pairs); i += 2 {
		variables = append(variables, fmt.Sprintf("{key: %s, value: %q}", pairs[i], pairs[i+1]))
	}
	return "variables: [" + strings.Join(variables, ", ") + "]"
}

// awaitObject waits until the operator has seen an object's spec, and done reports true.
func (s *scene) awaitObject(name, what string, done func(*api.Workspace) bool) (w *api.Workspace) {
	s.t.Helper()
	var last string
	lab.Eventually(s.t, name+" "+what, func() bool {
		w = new(api.Workspace)
		s.get(name, w)
		if now := readiness(w); now != last {
			last = now
			s.t.Log(name, now)
		}
		return w.Status.ObservedGeneration == w.Generation && done(w)
	})
	return w
}

func readiness(w *api.Workspace) string {
	if ready := meta.FindStatusCondition(w.Status.Conditions, "Ready"); ready != nil {
		return ready.Reason + ": " + ready.Message
	}
	return ""
}

// await waits for the reason of an object's condition Ready, whose message must have some phrases.
func (s *scene) await(name, reason string, phrases ...string) *api.Workspace {
	s.t.Helper()
	w := s.awaitObject(name, "to be "+reason, func(w *api.Workspace) bool { return strings.HasPrefix(readiness(w), reason+":") })
	lab.NewText(s.t, "the condition", readiness(w)).Has(phrases...)
	return w
}

func (s *scene) awaitValue(name, value string) *api.Workspace {
	s.t.Helper()
	return s.awaitObject(name, "to have the value "+value, func(w *api.Workspace) bool {
		return meta.IsStatusConditionTrue(w.Status.Conditions, "Ready") && s.outputs(name)["value"] == value
	})
}

func (s *scene) outputs(name string) map[string]string {
	var secret corev1.Secret
	s.exists(name+"-outputs", &secret)
	texts := map[string]string{}
	for key, value := range secret.Data {
		texts[key] = string(value)
	}
	return texts
}

func (s *scene) object(name string) *api.Workspace { return &api.Workspace{ObjectMeta: s.named(name)} }

func (s *scene) delete(object kube.Object) {
	s.t.Helper()
	lab.Check(s.t, s.kube.Delete(s.t.Context(), object))
}

func (s *scene) awaitGone(name string, object kube.Object) {
	s.t.Helper()
	lab.Eventually(s.t, name+" to go", func() bool { return !s.exists(name, object) })
}

func (s *scene) remove(name string) {
	s.t.Helper()
	s.delete(s.object(name))
	s.awaitGone(name, new(api.Workspace))
}

func (s *scene) workspace(name string) *lab.Workspace {
	return s.org.Workspace(s.namespace + "-" + name)
}

func (s *scene) hasWorkspace(name string) bool {
	return s.server.Request(http.MethodGet, s.org.Path("workspaces/"+s.namespace+"-"+name), nil).Status == http.StatusOK
}

func (s *scene) expectRuns(name string, want int) {
	s.t.Helper()
	lab.Equal(s.t, "the runs of "+name, len(s.workspace(name).Runs()), want)
}

// reconciliations is how many the operator has finished for Workspace objects.
func (s *scene) reconciliations() (total int) {
	for line := range strings.Lines(fetch(s.metrics, "/metrics")) {
		_, _ = fmt.Sscanf(line, `controller_runtime_reconcile_time_seconds_count{controller="workspace"} %d`, &total)
	}
	return total
}
