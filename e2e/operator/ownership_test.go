//go:build linux

package operator_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/headland-iac/headland/api/workspace/v1alpha1"
	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/e2e/lab/forges"
	"github.com/headland-iac/headland/internal/forge"
)

func TestAWorkspaceIsTakenOverOnlyOnRequest(t *testing.T) {
	s := usual(t)
	byHand := s.org.NewWorkspace(s.namespace+"-app", lab.Attrs{"auto-apply": true})
	byHand.Apply(lab.Files{"main.tf": `module "operator" { source = "./thing" }`, "thing/main.tf": thing})
	s.apply(manifest("app", valueOutput))
	s.await("app", "NotOwned", "--adopt-existing")
	s.remove("app")
	s.expectRuns("app", 1)

	s.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: taken}, data: {mine: "yes"}}`)
	s.apply(manifest("taken"))
	s.await("taken", "NameTaken", "ConfigMap taken")

	s.kill()
	s.start("--no-leader-election", "--adopt-existing").apply(manifest("app", valueOutput, "deletionPolicy: retain"))
	s.awaitValue("app", "default")
	byHand.LastRun().Apply.Log().Has("0 added, 0 changed, 0 destroyed")
	s.remove("app")

	s.kill()
	s.start("--no-leader-election").apply(manifest("app", valueOutput))
	lab.Equal(t, "the workspace of a new object with the same name", s.awaitValue("app", "default").Status.WorkspaceID, byHand.ID)
}

func TestNamespacesAreKeptApart(t *testing.T) {
	t.Parallel()
	first := newNamespace(t, "")
	second := newNamespace(t, first+"-b")
	s := newScene(t, lab.SharedServer(t), "--set", fmt.Sprintf("operator.watchNamespaces={%s,%s},operator.outliveNamespaces=true", first, second)).withModule(thing)
	s.start("--no-leader-election", "--token", s.server.Token)
	lab.Files{"value": "the operator's own"}.Write(t, s.secretsDir)
	a, ab := s.in(first), s.in(second)

	a.apply(manifest("b-c", valueOutput, "variables: [{key: value, sensitive: true}]"))
	a.await("b-c", "MissingSecret", first+"/workspacesecrets")
	a.setSecret("workspacesecrets", "value", "the namespace's own")
	a.await("b-c", "MissingCredentials", first+"/terraformrc")
	a.setToken("wrong-token")
	a.await("b-c", "Unauthorized", "terraformrc")
	a.setToken(s.server.Token)
	a.awaitValue("b-c", "the namespace's own")

	ab.setToken(s.server.Token)
	ab.apply(manifest("c"))
	ab.await("c", "NotOwned", first+"-b-c")
	ab.remove("c")

	s.delete(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: first}})
	a.awaitGone("b-c", new(api.Workspace))
	a.expectRuns("b-c", 1)
	lab.Equal(t, "what is retained", len(a.workspace("b-c").State().Addresses()), 1)
}

func TestARepositoryIsFollowedAndAnOutageHeals(t *testing.T) {
	t.Parallel()
	server := lab.StartServer(t, lab.ServerConfig{Postgres: true, Args: []string{"--outbound-allow", "127.0.0.1/32", "--vcs-poll-interval", "200ms"}})
	s, f := newScene(t, server), forges.Start(t, forge.GitHub)
	repository := f.NewRepository(t, "infra", lab.Files{"main.tf": thing})
	created := server.Request("POST", s.org.Path("oauth-clients"), lab.Document("oauth-clients", f.Connection())).OK().Resource()
	connection, err := s.org.API.OAuthClients.Read(t.Context(), created.ID)
	lab.Check(t, err)

	server.Stop()
	s.start("--no-leader-election").apply(manifest("app", fmt.Sprintf("vcs: {token_id: %s, repo_identifier: %s}", connection.OAuthTokens[0].ID, repository.Name)))
	s.await("app", "ServerUnreachable", server.Host)
	server.Start()
	s.awaitValue("app", "default")
	lab.Equal(t, "there is a ConfigMap", s.exists("app", new(corev1.ConfigMap)), false)

	server.Restart()
	repository.Commit("main", lab.Files{"value.auto.tfvars": `value = "pushed"`})
	s.awaitValue("app", "pushed")
	s.expectRuns("app", 2)
}

func TestCredentialsAndFlagsMayComeAsTheOriginalTookThem(t *testing.T) {
	t.Parallel()
	s := newScene(t, lab.SharedServer(t)).withModule(thing)
	s.delete(&corev1.Secret{ObjectMeta: s.named("terraformrc")})
	home := lab.TempDir(t)
	lab.Files{"terraformrc": fmt.Sprintf("\uFEFFcredentials app.terraform.io { token = %q }", s.server.Token)}.Write(t, home)
	usual := slices.DeleteFunc(slices.Clone(s.command.Env), func(entry string) bool { return strings.HasPrefix(entry, "HEADLAND_ADDRESS=") })
	for name, credentials := range map[string]string{"file": "TF_CLI_CONFIG_FILE=" + home + "/terraformrc", "variable": "TFE_TOKEN=" + s.server.Token} {
		s.command.Env = slices.Concat(usual, []string{credentials, "TF_URL=" + s.server.URL})
		s.start("--no-leader-election", "--k8s-watch-namespace", s.namespace).apply(manifest(name, "omitNamespacePrefix: true"))
		lab.Equal(t, "the workspace with no prefix", s.await(name, "Ready").Status.WorkspaceID, s.org.Workspace(name).ID)
		s.kill()
	}
}
