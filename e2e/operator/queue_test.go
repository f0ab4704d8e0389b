//go:build linux

package operator_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	workspaces "github.com/headland-iac/headland/api/workspace/v1alpha1"
	"github.com/headland-iac/headland/e2e/lab"
)

// The whole chart, and examples/queue as it is written. The queue is not
// destroyed, which would take the provider over two minutes.
func TestQueueFromAManifest(t *testing.T) {
	t.Parallel()
	aws := freeAddress(t)
	host, port, _ := net.SplitHostPort(aws)
	moto := lab.Command{Path: lab.Tool(t, "moto", "moto_server"), Args: []string{"-H", host, "-p", port}, Env: []string{"HOME=" + lab.TempDir(t)}}.Start(t)

	r := newRelease(t)
	r.installReachable(fmt.Sprintf(`
server: {url: "$URL"}
operator: {enabled: true}
agents:
  replicas: 1
  passEnv: [AWS_*]
  env:
    - {name: AWS_ENDPOINT_URL, value: "http://%s"}
    - {name: AWS_EC2_METADATA_DISABLED, value: "true"}
`, aws))
	r.runServerAndAgent()
	r.runOperator()
	moto.Await("Running on")
	r.headland(r.address, lab.Config(example(t, "queue/module/main.tf"))).OK("module", "publish", "main/queue/aws", "1.0.0", ".")
	r.create("terraformrc", map[string]string{"credentials": fmt.Sprintf(`credentials "headland" { token = %q }`, r.keys().Data["admin-token"])})
	r.create("aws", map[string]string{"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"})

	var workspace workspaces.Workspace
	lab.Check(t, yaml.UnmarshalStrict([]byte(example(t, "queue/workspace.yaml")), &workspace))
	workspace.Namespace = r.namespace
	lab.Check(t, r.kube.Create(t.Context(), &workspace))
	defer func() {
		if t.Failed() {
			t.Logf("the workspace's status: %+v", workspace.Status)
		}
	}()
	// Two waits, since the provider is slow to plan and then to apply.
	var outputs corev1.Secret
	done := func() bool {
		if r.get("greetings", &workspace); workspace.Status.RunStatus == "errored" {
			t.Fatal("the run failed")
		}
		return r.exists("greetings-outputs", &outputs) && len(outputs.Data["url"]) > 0
	}
	lab.Eventually(t, "the plan", func() bool { return done() || workspace.Status.RunStatus == "applying" })
	lab.Eventually(t, "the queue's URL", done)

	queue := string(outputs.Data["url"])
	if want := "http://" + aws + "/123456789012/greetings.fifo"; queue != want {
		t.Fatalf("the Secret has the URL %q, want %q", queue, want)
	}
	callQueue(t, queue, url.Values{"Action": {"SendMessage"}, "MessageBody": {"hello, queue"}, "MessageGroupId": {"greetings"}}).Has("<MessageId>")
	callQueue(t, queue, url.Values{"Action": {"ReceiveMessage"}}).Has("hello, queue")
}

func callQueue(t testing.TB, queue string, form url.Values) lab.Text {
	t.Helper()
	form.Set("QueueUrl", queue)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, queue, strings.NewReader(form.Encode()))
	lab.Check(t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	// moto checks no signature, but tells the service by its scope.
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/sqs/aws4_request, SignedHeaders=host, Signature=0")
	answer, err := http.DefaultClient.Do(request)
	lab.Check(t, err)
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	lab.Check(t, err)
	return lab.NewText(t, "the answer to "+form.Get("Action"), string(body))
}
