//go:build linux

package operator_test

import (
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestAValueThatBecomesSensitiveLeavesTheStatus(t *testing.T) {
	s := usual(t)
	s.apply(manifest("app", valueOutput, plain("value", "a-password")))
	s.awaitValue("app", "a-password")
	s.apply(manifest("app", valueOutput, "variables: [{key: value, value: a-password, sensitive: true}]"))
	lab.Equal(t, "the outputs in the status", len(s.awaitValue("app", "a-password").Status.Outputs), 0)
}
