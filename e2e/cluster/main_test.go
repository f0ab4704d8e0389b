//go:build linux

// Package cluster_test proves what an installation needs in production: replicas,
// backups, monitoring and shipping.
//
// The test of a full disk needs root or user namespaces.
package cluster_test

import (
	"os"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestMain(m *testing.M) { os.Exit(lab.Main(m)) }

// scripted returns a configuration whose every apply runs a shell script.
func scripted(script string) lab.Files {
	return lab.Files{
		"script.sh": script,
		"main.tf": `resource "terraform_data" "script" {
  triggers_replace = timestamp()
  input            = file("script.sh")
  provisioner "local-exec" { command = "sh -e script.sh" }
}`,
	}
}
