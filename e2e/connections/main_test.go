//go:build linux

// Package connections_test gives runs their credentials for real private
// infrastructure, and makes real providers fail, in a network with nothing but loopback.
package connections_test

import (
	"os"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestMain(m *testing.M) { os.Exit(lab.IsolatedMain(m)) }
