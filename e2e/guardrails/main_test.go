//go:build linux

// Package guardrails_test proves policies, approvals, drift, workload identity and
// migration with real CLIs and components, in a network with nothing but loopback.
package guardrails_test

import (
	"os"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestMain(m *testing.M) { os.Exit(lab.IsolatedMain(m)) }
