//go:build linux

package operator_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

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
