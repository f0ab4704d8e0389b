package credential

import (
	"strings"
	"testing"

	"github.com/headland-iac/headland/internal/must"
)

func TestKubeconfigInlinesItsFiles(t *testing.T) {
	ca, _ := newPair(t)
	certificate, key := newPair(t)
	want := &Kubernetes{Server: "https://one.example.com:6443", CA: ca, Namespace: "shop", ClientCertificate: certificate, ClientKey: key}
	for form, text := range savedForms(sample(t, "kubeconfig.yaml")) {
		read := files(map[string]string{"ca.pem": savedForms(ca)[form], "admin.crt": savedForms(certificate)[form], "admin.key": savedForms(key)[form]})
		got, err := ReadKubeconfig([]byte(text), "", read)
		if err != nil {
			t.Fatalf("%s: %v", form, err)
		}
		equal(t, form, got.Kubernetes, want)
	}
}

func TestKubeconfigContexts(t *testing.T) {
	text := sample(t, "kubeconfig.yaml")
	wrapped := edit{old: "token: hunter2-token", new: "token: hunter2-\n      token"}.apply(t, text)
	equal(t, "a wrapped token", must.Get(ReadKubeconfig(wrapped, "test", nil)).Kubernetes, &Kubernetes{Server: "https://two.example.com", Insecure: true, Token: "hunter2-token"})
	equal(t, "a plugin's secrets", must.Get(ReadKubeconfig([]byte(text), "cloud", nil)).Secrets(), []string{"hunter2-variable", "hunter2-flag"})

	asJSON := "{\n\t\"contexts\": [{\"name\": \"c\", \"context\": {\"cluster\": \"a\", \"user\": \"b\"}}],\n" +
		"\t\"clusters\": [{\"name\": \"a\", \"cluster\": {\"server\": \"a:6443\"}}],\n\t\"users\": [{\"name\": \"b\", \"user\": {\"tokenFile\": \"t\"}}]\n}"
	equal(t, "JSON with one context", must.Get(ReadKubeconfig([]byte(asJSON), "", files(map[string]string{"t": "abc\n"}))).Kubernetes, &Kubernetes{Server: "https://a:6443", Token: "abc"})

	_, err := ReadKubeconfig([]byte(text), "staging", nil)
	refused(t, err, `no context "staging": choose one of "prod", "test", "cloud"`)
	_, err = ReadKubeconfig(edit{old: "current-context: prod"}.apply(t, text), "", nil)
	refused(t, err, "several contexts")
	_, err = ReadKubeconfig([]byte(text), "prod", nil)
	refused(t, err, `certificate-authority names the file "ca.pem", which is not on the server`)
	_, err = ReadKubeconfig([]byte(text), "prod", files(nil))
	refused(t, err, "open ca.pem")
}

func TestKubeconfigRefusals(t *testing.T) {
	text := sample(t, "kubeconfig.yaml")
	certificate, _ := newPair(t)
	_, otherKey := newPair(t)
	const token = "token: hunter2-token"
	for context, edits := range map[string][]edit{
		"test": {
			{text, "", "is empty"},
			{text, "hunter2", "line 1 of the kubeconfig does not have the structure"},
			{text, "clouds: {}", "has no contexts"},
			{text, text + text, "repeats a key"},
			{text, text + "---\n" + text, "a second document"},
			{"    " + token, "\t" + token, "line 28 of the kubeconfig is indented with a tab"},
			{token, "token: hunter2: x", "line 28 of the kubeconfig is not valid YAML"},
			{text, "```yaml\n" + text + "```", "line 1 of the kubeconfig has a no-break space or a Markdown fence"},
			{token, "token: REDACTED", "add --flatten"},
			{token, "client-key-data: DATA+OMITTED", "add --flatten"},
			{token, "client-key-data: hunter2!", "not base64"},
			{token, "client-certificate-data: " + toBase64(certificate), "key of the client certificate is missing"},
			{token, "{client-certificate-data: " + toBase64(certificate) + ", client-key-data: " + toBase64(otherKey) + "}", "is not that of the client certificate"},
			{token, "{}", "no client certificate, token or exec plugin"},
			{token, "{username: a, password: hunter2}", "username and password"},
			{token, "{auth-provider: {name: gcp}}", "auth-provider"},
			{token, "{token: hunter2, as: viewer}", "impersonation"},
			{"name: robot", "name: other", `no user "robot"`},
			{"name: plugin", "name: robot", `two users named "robot"`},
			{"https://two", "https://a:hunter2@two", "no user, password"},
			{"verify: true", "verify: true\n    certificate-authority-data: " + toBase64(certificate), "remove one"},
			{"insecure-skip-tls-verify: true", "certificate-authority-data: " + toBase64(certificate[:300]), "not a whole certificate"},
		},
		"cloud": {
			{"k8s.io/v1", "k8s.io/v1alpha1", "v1alpha1\", which the providers do not accept"},
			{"command: get-token", "command: ./bin/get-token", "give its bare name"},
			{"command: get-token", "command: get-token\n      interactiveMode: Always", "needs a terminal"},
		},
	} {
		for _, e := range edits {
			_, err := ReadKubeconfig(e.apply(t, text), context, nil)
			refused(t, err, e.phrase)
		}
	}
	_, err := ReadKubeconfig([]byte(strings.Repeat("#", maxFile+1)), "", nil)
	refused(t, err, "limit of 4 MB")
}

func FuzzReadKubeconfig(f *testing.F) {
	for _, context := range []string{"", "test", "cloud"} {
		f.Add([]byte(sample(f, "kubeconfig.yaml")), context)
	}
	f.Fuzz(func(t *testing.T, text []byte, context string) {
		c, err := ReadKubeconfig(text, context, nil)
		usable(t, c, err)
	})
}
