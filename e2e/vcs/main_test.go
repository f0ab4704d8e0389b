// Package vcs_test is the suite `vcs`: Headland with a real Gitea, and with fakes
// of GitHub and GitLab.
package vcs_test

import (
	"os"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestMain(m *testing.M) { os.Exit(lab.Main(m)) }
