//go:build linux

// Package cluster_test proves what an installation needs in production: replicas,
// backups, monitoring and shipping.
package cluster_test

import (
	"os"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestMain(m *testing.M) { os.Exit(lab.Main(m)) }
