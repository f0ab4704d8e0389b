package lab

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/headland-iac/headland/internal/testport"
)

const (
	giteaAdmin    = "root-of-lab"
	giteaPassword = "Only-for-tests-1"
)

// A Gitea is a real forge, which is also an OpenID Connect provider.
type Gitea struct {
	t   testing.TB
	URL string
}

// StartGitea starts one for this test alone.
func StartGitea(t testing.TB) *Gitea {
	t.Helper()
	program, err := filepath.EvalSymlinks(Tool(t, "gitea", "gitea"))
	Check(t, err)
	// Root's own temporary directory may be closed to the user that Gitea runs as.
	dir, err := os.MkdirTemp("/tmp", "gitea-")
	Check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	port, err := testport.Free()
	Check(t, err)
	g := &Gitea{t: t, URL: fmt.Sprintf("http://127.0.0.1:%d", port)}
	Files{"app.ini": fmt.Sprintf(giteaConfig, dir, port)}.Write(t, dir)

	command := Command{Path: program, Dir: dir, Env: []string{"PATH=/usr/bin:/bin", "HOME=" + dir, "TMPDIR=" + dir, "USER=gitea"}}
	if os.Geteuid() == 0 {
		const nobody = 65534
		command.User = &syscall.Credential{Uid: nobody, Gid: nobody}
		Check(t, os.Chown(dir, nobody, nobody))
		Check(t, os.Chown(filepath.Join(dir, "app.ini"), nobody, nobody))
	}
	gitea := func(args ...string) Command {
		command.Args = append([]string{"-c", filepath.Join(dir, "app.ini"), "-w", dir}, args...)
		return command
	}
	gitea("migrate").Run(t).Exits(0)
	gitea("admin", "user", "create", "--admin", "--username", giteaAdmin, "--password", giteaPassword, "--email", "root@example.com", "--must-change-password=false").Run(t).Exits(0)
	web := gitea("web").Start(t)
	Eventually(t, "Gitea to answer", func() bool {
		if !web.running() {
			t.Fatalf("Gitea has exited:\n%s", excerpt(web.output()))
		}
		response, err := http.Get(g.URL + "/api/healthz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return g
}

const giteaConfig = `WORK_PATH = %[1]s
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[2]d
ROOT_URL = http://127.0.0.1:%[2]d/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = %[1]s/gitea.db
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[oauth2]
JWT_SIGNING_ALGORITHM = ES256
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
`

// Call uses Gitea's API as its administrator, and returns the object that it answers with.
func (g *Gitea) Call(method, path string, body Attrs) (answer Attrs) {
	g.t.Helper()
	payload, err := json.Marshal(body)
	Check(g.t, err)
	request, err := http.NewRequestWithContext(g.t.Context(), method, g.URL+"/api/v1/"+path, bytes.NewReader(payload))
	Check(g.t, err)
	request.SetBasicAuth(giteaAdmin, giteaPassword)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	Check(g.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	Check(g.t, err)
	if response.StatusCode >= http.StatusMultipleChoices {
		g.t.Fatalf("Gitea answered %s %s with %d: %s", method, path, response.StatusCode, content)
	}
	_ = json.Unmarshal(content, &answer) // many answers are empty
	return answer
}

// NewUser creates a user whose email is NAME@example.com.
func (g *Gitea) NewUser(name string) {
	g.t.Helper()
	g.Call(http.MethodPost, "admin/users", Attrs{"username": name, "email": name + "@example.com", "password": giteaPassword, "must_change_password": false})
}

// Register makes a server one of Gitea's clients, and returns the flags that tell it so.
func (g *Gitea) Register(s *Server) []string {
	g.t.Helper()
	client := g.Call(http.MethodPost, "user/applications/oauth2", Attrs{
		"name": "Headland", "redirect_uris": []string{s.URL + "/sign-in/callback"}, "confidential_client": true,
	})
	return []string{
		"--oidc-issuer", g.URL, "--oidc-client-id", fmt.Sprint(client["client_id"]), "--oidc-client-secret", fmt.Sprint(client["client_secret"]),
	}
}

// SignIn takes a browser that has arrived at Gitea through its pages, and back.
func (g *Gitea) SignIn(b *Browser, name string) *Browser {
	g.t.Helper()
	b.Submit("/user/login", url.Values{"user_name": {name}, "password": {giteaPassword}})
	if strings.HasPrefix(b.URL.String(), g.URL+"/") {
		b.Submit("/login/oauth/grant", url.Values{"granted": {"true"}})
	}
	return b
}

// NewToken returns a token with which a user can do all that the user may.
func (g *Gitea) NewToken(name string) string {
	g.t.Helper()
	return fmt.Sprint(g.Call(http.MethodPost, "users/"+name+"/tokens", Attrs{"name": "lab", "scopes": []string{"all"}})["sha1"])
}

// AdminToken is NewToken for the administrator.
func (g *Gitea) AdminToken() string {
	g.t.Helper()
	return g.NewToken(giteaAdmin)
}
