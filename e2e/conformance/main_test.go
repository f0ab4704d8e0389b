//go:build linux

// Package conformance_test is the suite `conformance`: go-tfe's own integration
// tests, unchanged, against the built binary.
//
// They name hosts on the internet, so they and the server run in a network
// namespace with nothing but loopback. Making one needs root.
package conformance_test

import (
	"os"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestMain(m *testing.M) { os.Exit(lab.Main(m)) }
