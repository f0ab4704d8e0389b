//go:build linux

package operator_test

import (
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestAValueThatBecomesSensitiveLeavesTheStatus(t *testing.T) {
	s := usual(t)
	s.apply(manifest("app", valueOutput, plain("value", "a-password")))
	s.awaitValue("app", "a-password")
	s.apply(manifest("app", valueOutput, "variables: [{key: value, value: a-password, sensitive: true}]"))
	lab.Equal(t, "the outputs in the status", len(s.awaitValue("app", "a-password").Status.Outputs), 0)
}

func TestADestroyInHeadlandIsNotReadiness(t *testing.T) {
	s := usual(t)
	s.apply(manifest("app", valueOutput))
	s.awaitValue("app", "default")
	destroy := s.workspace("app").CreateRun(tfe.RunCreateOptions{IsDestroy: new(true)}).Await(tfe.RunApplied)
	s.await("app", "Destroyed", destroy.ID, "headland.dev/rerun")
	lab.Equal(t, "the outputs", len(s.outputs("app")), 0)
	s.patch(s.object("app"), "metadata: {annotations: {headland.dev/rerun: again}}")
	s.awaitValue("app", "default")
}

func TestAChangeDiscardsAWaitingPlanOfSomebodyElses(t *testing.T) {
	s := usual(t)
	s.apply(manifest("app", valueOutput))
	s.awaitValue("app", "default")
	other := s.workspace("app").CreateRun(tfe.RunCreateOptions{AutoApply: new(false), ReplaceAddrs: []string{"module.operator.terraform_data.it"}})
	s.await("app", "AwaitingApproval", other.ID)
	s.apply(manifest("app", valueOutput, plain("value", "b")))
	s.awaitValue("app", "b")
	other.Await(tfe.RunDiscarded)
}

func TestAFailedDestroyIsTriedWithMendedSettings(t *testing.T) {
	s := usual(t, "--retry-delay=1h")
	s.apply(manifest("app", plain("destroy", "exit 1")))
	s.await("app", "Ready")
	s.delete(s.object("app"))
	s.await("app", "RunFailed")
	s.org.NewPool("inside")
	s.patch(s.object("app"), "spec: {agentPoolName: inside}")
	s.await("app", "Destroying")
	lab.Equal(t, "the execution mode", s.workspace("app").Read().ExecutionMode, "agent")
}
