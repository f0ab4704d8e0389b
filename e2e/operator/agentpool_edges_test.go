//go:build linux

package operator_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestAPoolLeavesAloneWhatIsInItsWay(t *testing.T) {
	t.Parallel()
	s := &poolScene{scene: newScene(t, lab.SharedServer(t)).start("--no-leader-election")}
	s.setSecret("crew-agent-token", "token", "mine")
	s.apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: crew-busy-agents}, spec: {minAvailable: 1}}`)
	s.apply(poolManifest("replicas: 0"))
	pool, _ := s.awaitPool("SecretNotOwned")
	var secret corev1.Secret
	s.get("crew-agent-token", &secret)
	lab.Equal(t, "the other Secret", string(secret.Data["token"]), "mine")

	// Nothing announces these remedies, so the test does not wait for the next look.
	nudge := func(value string) { s.patch(pool, "metadata: {annotations: {nudge: "+value+"}}") }
	s.delete(&secret)
	nudge("first")
	s.awaitPool("BudgetNotOwned")
	s.delete(&policyv1.PodDisruptionBudget{ObjectMeta: s.named("crew-busy-agents")})
	nudge("second")
	s.awaitPool("Ready")

	// A token that cannot be stored is not left on the server.
	s.patch(&corev1.Secret{ObjectMeta: s.named("crew-agent-token")}, `{immutable: true, stringData: {token: edited}}`)
	_, message := s.awaitPool("SecretRefused")
	message.Has("crew-agent-token", "immutable")
	tokens, err := s.org.API.AgentTokens.List(t.Context(), pool.Status.PoolID)
	lab.Check(t, err)
	lab.Equal(t, "the number of tokens", len(tokens.Items), 0)
}

func TestAPoolGoesWithItsNamespace(t *testing.T) {
	t.Parallel()
	team := newNamespace(t, "")
	operator := newScene(t, lab.SharedServer(t), "--set", "operator.outliveNamespaces=true,operator.watchNamespaces={"+team+"}")
	s := &poolScene{scene: operator.start("--no-leader-election").in(team)}
	s.setToken(s.server.Token)
	s.apply(poolManifest("replicas: 1"))
	s.awaitPool("AgentsStarting")

	// Kubernetes empties a namespace in no fixed order. This is the worst.
	lab.Check(t, s.kube.DeleteAllOf(t.Context(), new(rbacv1.RoleBinding), kube.InNamespace(team)))
	s.delete(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: team}})
	s.awaitPoolGone()
}
