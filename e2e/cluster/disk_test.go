//go:build linux

package cluster_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/hashicorp/go-tfe"
	"golang.org/x/sys/unix"

	"github.com/headland-iac/headland/e2e/lab"
)

const diskSize = 32 << 20

// onSmallDisk starts a server whose data is on a tmpfs in a namespace of its own.
// It returns the path at which the test reaches that.
func onSmallDisk(t *testing.T) (server *lab.Server, disk string) {
	t.Helper()
	dir, pidFile := lab.TempDir(t), filepath.Join(lab.TempDir(t), "pid")
	script := fmt.Sprintf(`mount -t tmpfs -o size=%d tmpfs '%s' && echo $$ >'%s' && exec "$@"`, diskSize, dir, pidFile)
	server = lab.StartServer(t, lab.ServerConfig{
		Scheme: "http", Args: []string{"--data-dir", dir, "--slots", "0"},
		Wrapper: []string{"unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, "sh"},
	})
	return server, filepath.Join("/proc", strings.TrimSpace(lab.ReadFile(t, pidFile)), "root", dir)
}

// fill leaves no room on a disk from onSmallDisk, and refuses any other.
func fill(t *testing.T, disk string) (free func()) {
	t.Helper()
	var fs unix.Statfs_t
	lab.Check(t, unix.Statfs(disk, &fs))
	if fs.Type != unix.TMPFS_MAGIC || int64(fs.Blocks)*fs.Bsize != diskSize {
		t.Fatalf("%s is not the test's own small disk", disk)
	}
	ballast := filepath.Join(disk, "ballast")
	if err := os.WriteFile(ballast, make([]byte, diskSize), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	return func() { lab.Check(t, os.Remove(ballast)) }
}

func TestAFullDiskIsNamedLosesNothingAndPasses(t *testing.T) {
	t.Parallel()
	server, disk := onSmallDisk(t)
	pool := server.NewOrg().NewPool("private")
	agent, gate := pool.StartAgent(lab.AgentConfig{Env: []string{"HEADLAND_CA_FILE="}}), server.NewGate()
	applied, pushed := pool.NewWorkspace("applied", nil), pool.NewWorkspace("pushed", nil)
	run := applied.StartApply(scripted(gate.Command() + "\necho after"))
	gate.AwaitArrival()
	pushed.PushState(lab.NewState("ours", 1, "stored"))
	pushed.Action("lock").OK()
	version, err := pool.Org.API.ConfigurationVersions.Create(t.Context(), pushed.ID, tfe.ConfigurationVersionCreateOptions{AutoQueueRuns: new(false)})
	lab.Check(t, err)

	free := fill(t, disk)
	gate.Open()
	agent.Await("disk is full")
	// Both are large enough to fail while they are checked, and must not be taken for damaged.
	later := lab.StateWrite{State: lab.NewState("ours", 2, strings.Repeat("later", 100_000))}
	pushed.WriteState(later).Refused(http.StatusInsufficientStorage).Has("disk is full").Lacks(disk)
	archive := lab.Files{"main.tf": "", "noise": noise(1 << 20)}.Archive(t)
	server.RequestAs("", http.MethodPut, version.UploadURL, archive).Refused(http.StatusInsufficientStorage).Has("disk is full")
	// SQLite's journal may have some room left.
	var acknowledged []string
	for {
		name := fmt.Sprint("w", len(acknowledged))
		answer := server.Request(http.MethodPost, pool.Org.Path("workspaces"), lab.Document("workspaces", lab.Attrs{"name": name}))
		if !answer.Succeeded() {
			answer.Refused(http.StatusInsufficientStorage).Has("the database's disk is full")
			break
		}
		acknowledged = append(acknowledged, name)
	}
	lab.Equal(t, "the serial that is read meanwhile", server.Get(pushed.Path("current-state-version")).Attributes["serial"], 1.0)

	free()
	run.Await(tfe.RunApplied).Apply.Log().Has("after", "Apply complete")
	lab.Equal(t, "the resources", applied.State().Addresses(), []string{"terraform_data.script"})
	pushed.WriteState(later).OK()
	lab.Equal(t, "the later state is whole", bytes.Equal(pushed.State().Raw, later.Raw), true)
	server.RequestAs("", http.MethodPut, version.UploadURL, archive).OK()
	for _, name := range acknowledged {
		pool.Org.Workspace(name)
	}
}

// noise does not shrink when it is packed.
func noise(size int) string {
	random := make([]byte, size)
	rand.Read(random)
	return string(random)
}
