//go:build linux

package faults_test

import (
	"fmt"
	"net"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

// newRepository returns the path of a Git repository that holds a module.
func newRepository(t *testing.T, dir string) string {
	t.Helper()
	git, err := exec.LookPath("git")
	lab.Check(t, err)
	lab.Config(`output "origin" { value = "the repository" }`).Write(t, dir)
	for _, args := range [][]string{{"init"}, {"add", "."}, {"commit", "-m", "Add the module"}, {"tag", "v1"}} {
		identity := []string{"-c", "user.name=Lab", "-c", "user.email=lab@example.com"}
		lab.Command{Path: git, Args: slices.Concat(identity, args), Dir: dir}.Run(t).Exits(0)
	}
	return dir
}

func usesModule(t *testing.T, ws *lab.Workspace, source string) {
	t.Helper()
	ws.Apply(lab.Config(fmt.Sprintf(`
module "shared" { source = %q }
output "origin" { value = module.shared.origin }`, source)))
	lab.Equal(t, "output", ws.State().Outputs["origin"].Value, "the repository")
}

func TestGitModuleIsFetchedOverHTTP(t *testing.T) {
	t.Parallel()
	git, err := exec.LookPath("git")
	lab.Check(t, err)
	repository := newRepository(t, filepath.Join(lab.TempDir(t), "module"))
	forge := httptest.NewServer(&cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + filepath.Dir(repository), "GIT_HTTP_EXPORT_ALL=1"},
	})
	t.Cleanup(forge.Close)
	usesModule(t, lab.SharedServer(t).NewOrg().NewWorkspace("app", nil), "git::"+forge.URL+"/module?ref=v1")
}

// A forge is a real sshd that lets one key read one repository.
type forge struct {
	source string
	// dir holds the client's files, "key" and "known_hosts".
	dir string
}

func startForge(t *testing.T) forge {
	t.Helper()
	home, client, listener := lab.TempDir(t), lab.TempDir(t), lab.Listen(t)
	for _, dir := range []string{home, client} {
		lab.Command{Path: lab.Tool(t, "ssh", "ssh-keygen"), Args: []string{"-q", "-t", "ed25519", "-N", "", "-f", "key"}, Dir: dir}.Run(t).Exits(0)
	}
	address := listener.Addr().(*net.TCPAddr)
	lab.Files{"known_hosts": fmt.Sprintf("[%s]:%d %s", address.IP, address.Port, lab.ReadFile(t, home, "key.pub"))}.Write(t, client)
	lab.Files{
		"passwd":      fmt.Sprintf("git:x:1000:1000::%s:/bin/sh\n", home),
		"sshd_config": fmt.Sprintf("HostKey %s/key\nAuthorizedKeysFile %s/key.pub\nStrictModes no\n", home, client),
	}.Write(t, home)

	// As root, sshd needs a user and a directory that the machine may lack, so it
	// runs as the only user of a namespace.
	line := append(unshare(t, "--mount"), "sh", "-c",
		`mount --bind passwd /etc/passwd && exec unshare --map-user=1000 --map-group=1000 "$0" -i -f sshd_config -E log`, lab.Tool(t, "ssh", "sshd"))
	lab.Serve(t, listener, func(conn *net.TCPConn) {
		socket, err := conn.File()
		if err != nil {
			return
		}
		defer socket.Close()
		sshd := exec.CommandContext(t.Context(), line[0], line[1:]...)
		sshd.Dir, sshd.Stdin, sshd.Stdout = home, socket, socket
		_ = sshd.Run() // the client reports what matters
	})
	return forge{source: fmt.Sprintf("git::ssh://git@%s%s?ref=v1", address, newRepository(t, filepath.Join(home, "module"))), dir: client}
}

func TestGitModuleIsFetchedOverSSH(t *testing.T) {
	t.Parallel()
	// Each way returns the agent's settings.
	lab.Cases(t, map[string]func(*testing.T, *lab.Workspace, forge) lab.AgentConfig{
		"with files of the host": func(_ *testing.T, _ *lab.Workspace, f forge) lab.AgentConfig {
			return lab.AgentConfig{
				Args: []string{"--allow-path", f.dir + ":ro", "--pass-env", "GIT_SSH_COMMAND"},
				Env:  []string{fmt.Sprintf("GIT_SSH_COMMAND=ssh -i %s/key -o UserKnownHostsFile=%[1]s/known_hosts", f.dir)},
			}
		},
		"with the workspace's key, carelessly pasted": func(t *testing.T, ws *lab.Workspace, f forge) lab.AgentConfig {
			pasted := "\uFEFF " + strings.ReplaceAll(strings.TrimSpace(lab.ReadFile(t, f.dir, "key")), "\n", "\r\n  ")
			key, err := ws.Org.API.SSHKeys.Create(t.Context(), ws.Org.Name, tfe.SSHKeyCreateOptions{Name: new("modules"), Value: &pasted})
			lab.Check(t, err)
			_, err = ws.Org.API.Workspaces.AssignSSHKey(t.Context(), ws.ID, tfe.WorkspaceAssignSSHKeyOptions{SSHKeyID: &key.ID})
			lab.Check(t, err)
			// The hook fails the run if the key outlasts init.
			return lab.AgentConfig{Hooks: map[string]string{"post-plan": `test -d "$HOME" && ! grep -rq "PRIVATE KEY" "$HOME/.."`}}
		},
		"with variables": func(t *testing.T, ws *lab.Workspace, f forge) lab.AgentConfig {
			ws.AddVar(lab.Var{Key: "SSH_KEY", Value: lab.ReadFile(t, f.dir, "key"), Env: true, Sensitive: true})
			ws.AddVar(lab.Var{Key: "SSH_HOSTS", Value: lab.ReadFile(t, f.dir, "known_hosts"), Env: true})
			ws.AddVar(lab.Var{Key: "GIT_SSH_COMMAND", Env: true, Value: `umask 077; printenv SSH_KEY >~/key; printenv SSH_HOSTS >~/hosts; ` +
				`ssh -i $HOME/key -o UserKnownHostsFile=$HOME/hosts`})
			return lab.AgentConfig{}
		},
	}, func(t *testing.T, arrange func(*testing.T, *lab.Workspace, forge) lab.AgentConfig) {
		pool, f := newPool(t), startForge(t)
		ws := pool.NewWorkspace("app", nil)
		config := arrange(t, ws, f)
		config.Env = append(config.Env, fmt.Sprintf("PATH=%s:%s:/usr/bin:/bin", filepath.Dir(lab.Tofu.Path(t)), filepath.Dir(lab.Tool(t, "ssh", "ssh"))))
		pool.StartAgent(config)
		usesModule(t, ws, f.source)
	})
}
