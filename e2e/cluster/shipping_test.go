//go:build linux

package cluster_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
)

// build runs a command of the toolchain's, which needs the machine's environment and a cold build's time.
func build(t *testing.T, dir string, env []string, line ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), line[0], line[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", line, err, output)
	}
	return strings.TrimSpace(string(output))
}

// applyWith has one binary be the server, its agent and the client, far from the checkout.
func applyWith(t *testing.T, binary, configuration string) {
	t.Helper()
	server := lab.StartServer(t, lab.ServerConfig{Binary: binary})
	ws := server.NewOrg().NewWorkspace("hello", nil)
	client := lab.Command{Path: binary, Dir: configuration, Env: server.Headland(nil).Env, Args: []string{"run", "--auto-approve", "--workspace", ws.Slug()}}
	client.Run(t).Exits(0).Has("Apply complete!")
	lab.Equal(t, "the states", len(ws.StateHistory()), 1)
}

func TestTheArchiveAndGoInstallEachDoARun(t *testing.T) {
	checkout, err := filepath.Abs("../..")
	lab.Check(t, err)
	dist, name := lab.TempDir(t), "headland_v9.9.9_linux_"+runtime.GOARCH
	build(t, checkout, []string{"DIST=" + dist, "VERSION=v9.9.9", "PLATFORMS=linux/" + runtime.GOARCH}, "make", "dist")
	build(t, dist, nil, "sha256sum", "--check", "SHA256SUMS")
	build(t, dist, nil, "tar", "-xzf", name+".tar.gz")
	unpacked := filepath.Join(dist, name)
	lab.Equal(t, "the version", build(t, unpacked, nil, "./headland", "version"), "headland v9.9.9")
	lab.NewText(t, "the notices", lab.ReadFile(t, unpacked, "NOTICES")).Has("github.com/hashicorp/hcl/v2@", "Mozilla Public License", "modernc.org/sqlite@")
	applyWith(t, filepath.Join(unpacked, "headland"), filepath.Join(unpacked, "examples/hello"))

	// The checkout stands in for the module's Git URL, and the machine's module cache for a proxy.
	const module = "github.com/headland-iac/headland"
	home, commit := lab.TempDir(t), build(t, checkout, nil, "git", "rev-parse", "HEAD")
	build(t, home, []string{
		"GOBIN=" + home, "GOMODCACHE=" + filepath.Join(home, "modules"), "GOFLAGS=-modcacherw -trimpath", "CGO_ENABLED=0", "GOSUMDB=off", "GONOPROXY=" + module,
		"GOPROXY=file://" + filepath.Join(build(t, checkout, nil, "go", "env", "GOMODCACHE"), "cache/download"),
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + checkout + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}, "go", "install", module+"/cmd/headland@"+commit)
	lab.NewText(t, "the version", build(t, home, nil, "./headland", "version")).Has("headland v")
	applyWith(t, filepath.Join(home, "headland"), filepath.Join(unpacked, "examples/hello"))
}
