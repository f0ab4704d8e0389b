//go:build linux

package operator_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/headland-iac/headland/api/workspace/v1alpha1"
	"github.com/headland-iac/headland/e2e/lab"
)

// usual is a scene on the shared server, with the module and a running operator.
func usual(t *testing.T, flags ...string) *scene {
	t.Parallel()
	return newScene(t, lab.SharedServer(t)).withModule(thing).start(append(flags, "--no-leader-election")...)
}

func TestAManifestOfTheOriginalOperatorFromCreationToDeletion(t *testing.T) {
	t.Parallel()
	s := newScene(t, lab.SharedServer(t)).start("--no-leader-election").withModule(thing + `
variable "tags" {}
variable "region" {}
variable "password" {}
variable "mounted" {}
output "lines" { value = "one \"two\"\n${var.region}" }
output "tags" { value = var.tags }
output "echo" { value = "${var.password}/${var.mounted}" }
output "hidden" {
  value     = "by the module"
  sensitive = true
}`)
	lab.Files{"mounted": "from-a-file"}.Write(t, s.secretsDir)
	s.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {region: "north\n"}}`)
	s.apply(manifest("app", "secretsMountPath: "+s.secretsDir, "vcs: null", `variables:
    - {key: value, value: first, sensitive: false, environmentVariable: false}
    - {key: tags, value: '{ a = "b", n = [1, true] }', hcl: true, sensitive: false, environmentVariable: false}
    - {key: region, valueFrom: {configMapKeyRef: {name: settings, key: region}}, sensitive: false, environmentVariable: false}
    - {key: password, valueFrom: {secretKeyRef: {name: db, key: password}}, sensitive: true, environmentVariable: false}
    - {key: mounted, sensitive: true, environmentVariable: false}
    - {key: CONFIRM_DESTROY, value: "1", sensitive: false, environmentVariable: true}`, `outputs:
    - {key: value, moduleOutputName: value}
    - {key: lines, moduleOutputName: lines}
    - {key: tags, moduleOutputName: tags}
    - {key: echo, moduleOutputName: echo}
    - {key: hidden, moduleOutputName: hidden}`))
	waiting := s.await("app", "MissingSecret", s.namespace+"/db", "does not exist")
	lab.Equal(t, "stalled", meta.IsStatusConditionTrue(waiting.Status.Conditions, "Stalled"), true)

	s.setSecret("db", "password", "first-password\n")
	w, ws := s.awaitValue("app", "first"), s.workspace("app")
	shown := []api.OutputStatus{{Key: "lines", Value: "one \"two\"\nnorth"}, {Key: "tags", Value: `{"a":"b","n":[1,true]}`}, {Key: "value", Value: "first"}}
	lab.Equal(t, "the outputs in the status", w.Status.Outputs, shown)
	lab.Equal(t, "the outputs in the Secret", s.outputs("app"), map[string]string{
		"lines": shown[0].Value, "tags": shown[1].Value, "value": "first", "echo": "first-password/from-a-file", "hidden": "by the module",
	})
	lab.Equal(t, "the status", fmt.Sprint(w.Status.WorkspaceID, w.Status.RunID, w.Status.RunStatus, w.Status.ConfigVersionID, w.Finalizers, len(w.Status.Conditions)),
		fmt.Sprint(ws.ID, ws.LastRun().ID, "applied", ws.Read().CurrentConfigurationVersion.ID, []string{"finalizer.workspace.app.terraform.io"}, 1))
	lab.Equal(t, "the resources", ws.State().Addresses(), []string{"module.operator.terraform_data.it"})
	var generated corev1.ConfigMap
	s.get("app", &generated)
	lab.NewText(t, "the ConfigMap", generated.Data["terraform"]).Has(`module "operator"`, "password = var.password").Lacks("CONFIRM_DESTROY", "first-password")
	s.expectRuns("app", 2) // the first found the sensitive output

	s.setSecret("db", "password", "second-password")
	s.awaitObject("app", "to have the new password", func(*api.Workspace) bool { return s.outputs("app")["echo"] == "second-password/from-a-file" })
	s.expectRuns("app", 3)
	s.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {region: south}}`)
	s.awaitObject("app", "to have the new region", func(*api.Workspace) bool { return strings.HasSuffix(s.outputs("app")["lines"], "south") })
	s.expectRuns("app", 4)

	// Another operator looks at everything afresh, and finds nothing to do.
	writes := func() string {
		var secret corev1.Secret
		s.get("app-outputs", &secret)
		s.get("app", &generated)
		audit := s.server.Request(http.MethodGet, s.org.Path("audit-events?page[size]=1"), nil).OK().Text().String()
		return fmt.Sprint(s.await("app", "Ready").ResourceVersion, " ", secret.ResourceVersion, " ", generated.ResourceVersion, audit)
	}
	before := writes()
	s.kill()
	s.start("--no-leader-election")
	lab.Eventually(t, "two looks", func() bool { return s.reconciliations() >= 2 })
	lab.Equal(t, "what was written", writes(), before)

	s.delete(&corev1.Secret{ObjectMeta: s.named("app-outputs")})
	s.awaitValue("app", "first")
	var events corev1.EventList
	lab.Check(t, s.kube.List(t.Context(), &events, kube.InNamespace(s.namespace)))
	lab.NewText(t, "the events", fmt.Sprint(events.Items)).Has("MissingSecret", "RunStarted").Lacks("-password")

	s.delete(&corev1.Secret{ObjectMeta: s.named("db")})
	s.remove("app")
	lab.Equal(t, "the workspace is there", s.hasWorkspace("app"), false)
	s.awaitGone("app-outputs", new(corev1.Secret))
}

func TestEachChangeMakesOneRunWheneverTheOperatorIsKilled(t *testing.T) {
	s := usual(t)
	s.apply(manifest("app", valueOutput, plain("value", "a")))
	settled := s.awaitValue("app", "a")
	for i, value := range []string{"b", "a"} {
		s.apply(manifest("app", valueOutput, plain("value", value)))
		s.awaitValue("app", value)
		s.kill()
		// As if it had died after ordering the run, and before noting that.
		w := s.await("app", "Ready")
		w.Status.Progress, w.Status.Conditions = settled.Status.Progress, nil
		w.Status.Progress.Inputs = ""
		lab.Check(t, s.kube.Status().Update(t.Context(), w))
		settled = s.start("--no-leader-election").awaitValue("app", value)
		s.expectRuns("app", i+2)
	}

	gate := s.server.NewGate()
	s.apply(manifest("app", valueOutput, plain("value", "c", "create", gate.Command())))
	gate.AwaitArrival()
	s.apply(manifest("app", valueOutput, plain("value", "d")))
	s.await("app", "Running", "applying")
	s.apply(manifest("app", valueOutput, plain("value", "e")))
	s.await("app", "Running", "applying")
	gate.Open()
	s.awaitValue("app", "e")
	s.expectRuns("app", 5)
}

func TestAFailureIsExplainedAndTriedAgain(t *testing.T) {
	s := usual(t, "--retry-delay=2s")
	flag := s.server.ExchangeDir() + "/mended"
	command := fmt.Sprintf("test -e %s || { echo the disk is full; exit 1; }", flag)
	s.apply(manifest("app", valueOutput, plain("create", command, "destroy", command)))
	s.await("app", "RunFailed", "local-exec provisioner error", "the disk is full", "tried again at")
	s.awaitObject("app", "to fail again", func(w *api.Workspace) bool { return w.Status.Progress.Failures > 1 })
	lab.Files{"mended": ""}.Write(t, strings.TrimSuffix(flag, "mended"))
	lab.Equal(t, "the failures", s.awaitValue("app", "default").Status.Progress.Failures, 0)

	s.server.Headland(lab.Config(thing+`variable "new" {}`)).OK("module", "publish", s.org.Name+"/thing/null", "1.1.0")
	s.patch(s.object("app"), "spec: {module: {version: 1.1.0}}")
	s.await("app", "RunFailed", "Missing required argument", "Cause: ", "module.operator from 1.0.0 to 1.1.0", "Fix: ")

	s.apply(manifest("stuck", plain("destroy", "echo still in use; exit 1")))
	s.await("stuck", "Ready")
	s.delete(s.object("stuck"))
	s.await("stuck", "RunFailed", "still in use", `"deletionPolicy":"retain"`)
	s.patch(s.object("stuck"), "spec: {deletionPolicy: retain}")
	s.awaitGone("stuck", new(api.Workspace))
	lab.Equal(t, "what is retained", len(s.workspace("stuck").State().Addresses()), 1)

	s.apply(strings.Replace(manifest("never"), "1.0.0", "2.0.0", 1))
	s.await("never", "RunFailed", "module")
	s.remove("never")
	lab.Equal(t, "the empty workspace is there", s.hasWorkspace("never"), false)
}

func TestApprovalAndSuspension(t *testing.T) {
	s := usual(t)
	s.apply(manifest("app", valueOutput, "manualApproval: true", plain("value", "a")))
	outdated := s.await("app", "AwaitingApproval", "kubectl annotate").Status.RunID
	s.apply(manifest("app", valueOutput, "manualApproval: true", plain("value", "b")))
	s.patch(s.object("app"), "metadata: {annotations: {headland.dev/approve: "+outdated+"}}")
	s.await("app", "AwaitingApproval")
	s.workspace("app").LastRun().Action("discard").OK()
	s.await("app", "RunCalledOff", "headland.dev/rerun")
	s.patch(s.object("app"), "metadata: {annotations: {headland.dev/rerun: again}}")
	approve := func() {
		s.patch(s.object("app"), "metadata: {annotations: {headland.dev/approve: "+s.await("app", "AwaitingApproval").Status.RunID+"}}")
	}
	approve()
	s.awaitValue("app", "b")
	lab.Equal(t, "the states", len(s.workspace("app").StateHistory()), 1)

	s.apply(manifest("app", valueOutput, "manualApproval: true", "suspend: true", plain("value", "c")))
	s.await("app", "Suspended")
	s.delete(s.object("app"))
	s.await("app", "Suspended")
	s.expectRuns("app", 3)
	s.patch(s.object("app"), "spec: {suspend: false}")
	approve()
	s.awaitGone("app", new(api.Workspace))
}

func TestAPlanThatAnOperatorForgotDoesNotBlockTheNext(t *testing.T) {
	s := usual(t)
	s.apply(manifest("app", "manualApproval: true", plain("value", "a")))
	w := s.await("app", "AwaitingApproval")
	forgotten := s.workspace("app").LastRun()
	s.kill()
	w.Status.Progress = api.Progress{}
	lab.Check(t, s.kube.Status().Update(t.Context(), w))
	s.apply(manifest("app", "manualApproval: true", plain("value", "b")))
	s.start("--no-leader-election").await("app", "AwaitingApproval")
	forgotten.Await(tfe.RunDiscarded)
	s.expectRuns("app", 2)
}

func TestAVariableCannotReadTheOperatorsOrAServersSecrets(t *testing.T) {
	s := usual(t)
	s.apply(`{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {master.key: one, credentials: two}}`)
	for _, name := range []string{"keys", "terraformrc"} {
		s.apply(manifest(name, "variables: [{key: value, valueFrom: {secretKeyRef: {name: "+name+", key: credentials}}}]"))
		s.await(name, "InvalidSpec", "names the Secret "+name)
	}
}

func TestSettingsFollowTheSpec(t *testing.T) {
	s := usual(t)
	ctx, headland := t.Context(), s.org.API
	project, err := headland.Projects.Create(ctx, s.org.Name, tfe.ProjectCreateOptions{Name: "platform"})
	lab.Check(t, err)
	key, err := headland.SSHKeys.Create(ctx, s.org.Name, tfe.SSHKeyCreateOptions{Name: new("deploy"), Value: new("unused")})
	lab.Check(t, err)
	pool := s.org.NewPool("edge")
	s.apply(manifest("app", valueOutput, "project: platform", "engine: terraform", `terraformVersion: ">= 1.5"`, "sshKeyID: deploy", "agentPoolName: edge",
		"runTriggers: [{sourceableName: network}]", `notifications: [{type: generic, enabled: false, name: hook, url: "https://hook.test", token: t, triggers: ["run:errored"]}]`))
	s.await("app", "DependencyMissing", "network")
	network := s.org.NewWorkspace("network", nil)
	s.await("app", "Running", `pool "edge" has no live agent`)
	ws := s.workspace("app")
	attached := func() string {
		triggers, err := headland.RunTriggers.List(ctx, ws.ID, &tfe.RunTriggerListOptions{RunTriggerType: tfe.RunTriggerInbound})
		lab.Check(t, err)
		notifications, err := headland.NotificationConfigurations.List(ctx, ws.ID, nil)
		lab.Check(t, err)
		now := ws.Read()
		return fmt.Sprintln(len(triggers.Items), len(notifications.Items), now.ExecutionMode, now.TerraformVersion, now.SSHKey != nil && now.SSHKey.ID == key.ID)
	}
	lab.Equal(t, "the settings", attached(), "1 1 agent >= 1.5 true\n")
	lab.Equal(t, "the placement", []string{ws.Read().Project.ID, ws.Read().AgentPool.ID, ws.Attr("engine")}, []string{project.ID, pool.ID, "terraform"})
	lab.Equal(t, "the source's runs", len(network.Runs()), 0)

	ws.LastRun().Action("cancel").OK()
	s.apply(manifest("app", valueOutput))
	s.awaitValue("app", "default")
	lab.Equal(t, "the settings", attached(), "0 0 remote latest false\n")

	ws.AddVar(lab.Var{Key: "by_hand", Value: "x"})
	byHand := ws.CreateRun(tfe.RunCreateOptions{}).Await(tfe.RunPlannedAndFinished)
	s.awaitObject("app", "to undo the variable", func(w *api.Workspace) bool {
		return w.Status.Progress.Runs == 3 && meta.IsStatusConditionTrue(w.Status.Conditions, "Ready") && w.Status.RunID != byHand.ID
	})
	s.server.Request(http.MethodGet, ws.Path("vars"), nil).OK().Text().Lacks("by_hand")

	s.apply(manifest("app", "engine: tofu"))
	s.await("app", "EngineChange", "--confirm-engine-change")
}

func TestTheSchemaRefusesWhatItCan(t *testing.T) {
	t.Parallel()
	s := newScene(t, lab.SharedServer(t))
	s.apply(manifest("app"))
	for complaint, wrong := range map[string]string{
		"set module or vcs":              strings.Replace(manifest("other"), "module:", "#", 1),
		"organization cannot be changed": strings.Replace(manifest("app"), "$ORG", "another", 1),
		"omitNamespacePrefix cannot be":  manifest("app", "omitNamespacePrefix: true"),
		"variables[0].key":               manifest("other", "variables: [{key: ../token, sensitive: true}]"),
		"moduleOutputName":               manifest("other", `outputs: [{key: a, moduleOutputName: "a }"}]`),
		"configMapKeyRef or secretKey":   manifest("other", "variables: [{key: a, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]"),
		"deletionPolicy":                 manifest("other", "deletionPolicy: orphan"),
	} {
		lab.NewText(t, "the refusal", fmt.Sprint(s.tryApply(wrong))).Has(complaint)
	}
}
