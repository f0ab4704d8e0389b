package vcs_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/forge/forgetest"
)

// gitHub is a fake at which each token is a user's, who administers infra.
type gitHub struct {
	test   *testing.T
	host   *forgetest.Server
	logins map[string]string
}

func newGitHub(t *testing.T) gitHub {
	g := gitHub{t, forgetest.Start(t, forge.GitHub), map[string]string{}}
	g.host.AddRepository(t, infra)
	remote, dir := strings.Replace(g.host.URL, "://", "://git:"+g.newToken(time.Time{})+"@", 1)+"/"+infra+".git", t.TempDir()
	git(t, dir, "init")
	git(t, dir, "commit", "--allow-empty", "-m", "First")
	git(t, dir, "push", remote, "HEAD:refs/heads/main")
	return g
}

func git(t *testing.T, dir string, args ...string) string {
	t.Helper()
	command := exec.Command("git", append([]string{"-C", dir, "-c", "user.name=dev", "-c", "user.email=dev@example.com"}, args...)...)
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("git %s: %v: %s", args[0], err, output)
	}
	return strings.TrimSpace(string(output))
}

func (g gitHub) newToken(expiry time.Time) string {
	login := fmt.Sprint("user", len(g.logins))
	token := g.host.AddUser(g.test, login)
	g.logins[token] = login
	g.grant(token, forgetest.Admin)
	if !expiry.IsZero() {
		g.host.ExpireTokens(login, expiry)
	}
	return token
}

func (g gitHub) revoke(token string) { g.host.ExpireTokens(g.logins[token], time.Unix(1, 0)) }

func (g gitHub) grant(token string, level forgetest.Access) {
	g.host.Grant(g.test, infra, g.logins[token], level)
}

func (g gitHub) hooks() int { return len(g.host.Hooks(g.test, infra)) }
