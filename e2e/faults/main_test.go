//go:build linux

// Package faults_test is the suite `faults`: real servers, agents and engines,
// which are killed, paused, cut off and confined in the middle of real runs.
//
// It needs Linux with Landlock. The tests that make namespaces need root.
package faults_test

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == withoutLandlock {
		fmt.Fprintln(os.Stderr, execWithoutLandlock(os.Args[2:]))
		os.Exit(1)
	}
	os.Exit(lab.Main(m))
}

// shortLease is only for tests in which a loss must be noticed. The others keep
// the default, which no load can make run out.
const shortLease = 6 * time.Second

func ownServer(t *testing.T, args ...string) *lab.Server {
	t.Helper()
	return lab.StartServer(t, lab.ServerConfig{Args: args})
}

func watchfulServer(t *testing.T) *lab.Server {
	t.Helper()
	return ownServer(t, "--lease", shortLease.String())
}

// newPool returns a pool in an organization of its own, on the shared server.
func newPool(t *testing.T) *lab.Pool {
	t.Helper()
	return lab.SharedServer(t).NewOrg().NewPool("private")
}

// trivial is the configuration for tests that need something, anything, to apply.
func trivial() lab.Files { return lab.Config(`resource "terraform_data" "a" {}`) }

// scripted returns a configuration whose apply runs a shell script. The log
// shows what the script prints, and none of its text.
func scripted(script string) lab.Files {
	return lab.Files{
		"script.sh": script,
		"main.tf": `resource "terraform_data" "script" {
  provisioner "local-exec" { command = "sh -e script.sh" }
}`,
	}
}

// unshare returns the start of a command line that runs the rest as root of new
// namespaces.
func unshare(t *testing.T, flags ...string) []string {
	t.Helper()
	line := append([]string{"unshare", "--user", "--map-root-user"}, flags...)
	if output, err := exec.Command(line[0], append(line[1:], "true")...).CombinedOutput(); err != nil {
		t.Fatalf("this test needs util-linux's unshare, and root or user namespaces: %v\n%s", err, output)
	}
	return line
}
