package lab

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
)

// Keystone is a real identity service of OpenStack. It has the user and the
// project admin in the domain Default, and the region RegionOne.
type Keystone struct {
	t testing.TB

	URL      string // ends in /v3
	Password string
}

// StartKeystone starts one for this test alone, which takes about ten seconds.
func StartKeystone(t testing.TB) *Keystone {
	t.Helper()
	dir, address := TempDir(t), freeAddress(t)
	k := &Keystone{t: t, URL: "http://" + address + "/v3", Password: "Only-for-tests-1"}
	Files{"keystone.conf": fmt.Sprintf(`[DEFAULT]
log_file = %[1]s/keystone.log
[database]
connection = sqlite:///%[1]s/keystone.db
sqlite_synchronous = false
[identity]
password_hash_rounds = 4
[fernet_tokens]
key_repository = %[1]s/keys
[fernet_receipts]
key_repository = %[1]s/keys
[credential]
key_repository = %[1]s/keys
`, dir)}.Write(t, dir)
	Check(t, os.Mkdir(filepath.Join(dir, "keys"), 0o700))
	config := filepath.Join(dir, "keystone.conf")
	env := []string{"PATH=/usr/bin:/bin", "HOME=" + dir, "OS_KEYSTONE_CONFIG_FILES=" + config}
	manage := func(args ...string) *Process {
		return Command{Path: systemTool(t, "keystone", "keystone-manage"), Args: append([]string{"--config-file", config}, args...), Env: env}.Start(t)
	}
	keys := manage("fernet_setup", "--keystone-user=root", "--keystone-group=root")
	manage("db_sync").Wait().Exits(0)
	keys.Wait().Exits(0)
	manage("bootstrap", "--bootstrap-password="+k.Password, "--bootstrap-region-id=RegionOne",
		"--bootstrap-public-url="+k.URL, "--bootstrap-admin-url="+k.URL, "--bootstrap-internal-url="+k.URL).Wait().Exits(0)

	host, port, err := net.SplitHostPort(address)
	Check(t, err)
	Command{Path: systemTool(t, "keystone", "keystone-wsgi-public"), Args: []string{"--host", host, "--port", port}, Env: env}.Start(t).awaitAnswer(k.URL)
	return k
}

// Admin runs an openstack command that must succeed.
func (k *Keystone) Admin(args ...string) Result {
	k.t.Helper()
	return Command{Path: systemTool(k.t, "keystone", "openstack"), Args: args, Env: []string{
		"HOME=" + TempDir(k.t), "OS_AUTH_URL=" + k.URL, "OS_IDENTITY_API_VERSION=3", "OS_USERNAME=admin", "OS_PASSWORD=" + k.Password,
		"OS_PROJECT_NAME=admin", "OS_USER_DOMAIN_NAME=Default", "OS_PROJECT_DOMAIN_NAME=Default",
	}}.Run(k.t).Exits(0)
}

// awaitAnswer waits until the process serves a URL, with any status.
func (p *Process) awaitAnswer(url string) {
	p.t.Helper()
	Eventually(p.t, "an answer from "+url, func() bool {
		p.mustRun()
		answer, err := http.Get(url)
		return err == nil && answer.Body.Close() == nil
	})
}
