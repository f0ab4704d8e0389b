package gitrepo

import (
	"context"
	"crypto/rand"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/gitrepo/sshtest"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/outbound"
	"github.com/headland-iac/headland/internal/platform/size"
	"github.com/headland-iac/headland/internal/testport"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func redirectTo(t *testing.T, base string) string {
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, base+r.URL.RequestURI(), http.StatusMovedPermanently)
	})
}

func TestGuard(t *testing.T) {
	h := newHost(t)
	o := h.create("infra")
	key, _ := sshtest.NewKey(t)
	store := NewStore(t.TempDir(), outbound.New(outbound.Guard{}), Limits{})
	for _, url := range []string{o.url, strings.Replace(o.url, "http", "ssh", 1)} {
		refused(t, store.Open("r", Remote{URL: url, SSHKey: key}).Fetch(t.Context(), Want{Commit: unknown}), "--outbound-allow")
	}

	// An allowed host cannot send Git on to one that is not.
	listener, err := net.Listen("tcp", "127.0.0.2:0")
	if err != nil {
		t.Skip("there is no second loopback address:", err)
	}
	guarded := &httptest.Server{Listener: listener, Config: &http.Server{Handler: h.Config.Handler}}
	guarded.Start()
	defer guarded.Close()
	_, err = open(t, Remote{URL: redirectTo(t, guarded.URL) + "/infra"}).Refs(t.Context())
	refused(t, err, "--outbound-allow 127.0.0.2/32")

	parent := newHost(t).create("parent")
	commit := parent.commit("main", "", files{"sub": "@" + unknown, ".gitmodules": gitmodule("sub", guarded.URL+"/infra")})
	refused(t, parent.fetched(commit).Archive(t.Context(), commit, true, io.Discard), "--outbound-allow 127.0.0.2/32")
	if n := h.requests.Load(); n != 0 {
		t.Errorf("%d requests passed the guard", n)
	}
}

func TestPasswordStaysWithItsHost(t *testing.T) {
	elsewhere := newHost(t, func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get("Authorization") != "" || r.Header.Get(secretHeader) != "" {
			t.Errorf("%s was sent a secret", r.URL)
		}
		return true
	})
	commit := elsewhere.create("infra").commit("main", "", files{"a": "1"})
	r := open(t, Remote{URL: redirectTo(t, elsewhere.URL) + "/infra", Password: password})
	must.Succeed(t, r.Fetch(t.Context(), Want{Commit: commit}))
	must.Succeed(t, filepath.WalkDir(r.home, func(name string, _ fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(name); strings.Contains(string(content), password) {
			t.Errorf("%s holds the password", name)
		}
		return err
	}))

	renamed := newHost(t, needsPassword, func(w http.ResponseWriter, r *http.Request) bool {
		rest, old := strings.CutPrefix(r.URL.RequestURI(), "/old")
		if old {
			http.Redirect(w, r, "/new"+rest, http.StatusMovedPermanently)
		}
		return !old
	})
	commit = renamed.create("new").commit("main", "", files{"a": "1"})
	must.Succeed(t, open(t, Remote{URL: renamed.URL + "/old", Password: password}).Fetch(t.Context(), Want{Commit: commit}))
}

// The system's certificates are read once, so the fetch needs a process of its own.
func TestCertificateFile(t *testing.T) {
	if url, commit, isChild := strings.Cut(os.Getenv("TEST_FETCH"), " "); isChild {
		must.Succeed(t, open(t, Remote{URL: url, Password: password}).Fetch(t.Context(), Want{Commit: commit}))
		return
	}
	if runtime.GOOS != "linux" {
		t.Skip("certificates come from the keychain")
	}
	h := newHost(t, needsPassword)
	commit := h.create("infra").commit("main", "", files{"a": "1"})
	server := httptest.NewUnstartedServer(h.Config.Handler)
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	must.Succeed(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))

	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "SSL_CERT_FILE="+authority, "TEST_FETCH="+server.URL+"/infra "+commit)
	if output, err := child.CombinedOutput(); err != nil || h.fetches.Load() != 1 {
		t.Errorf("%v, after %d downloads: %s", err, h.fetches.Load(), output)
	}
}

func TestHostSettingsDoNotReachGit(t *testing.T) {
	o := newHost(t).create("infra")
	commit := o.commit("main", "", files{"a": "1"})
	home := t.TempDir()
	must.Succeed(t, os.WriteFile(home+"/.gitconfig", []byte("[[["), 0o600))
	t.Setenv("HOME", home)
	t.Setenv("GIT_CONFIG_PARAMETERS", "nonsense")
	o.fetched(commit)
}

func TestFailuresAreExplained(t *testing.T) {
	h := newHost(t, needsPassword)
	o := h.create("infra")
	commit := o.commit("main", "", files{"a": "1"})
	untrusted := httptest.NewTLSServer(h.Config.Handler)
	defer untrusted.Close()
	closed, err := testport.Free()
	must.Succeed(t, err)
	dropping := newHost(t, func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPost {
			w.Header().Set("Content-Length", "1000")
		}
		return r.Method != http.MethodPost
	}).create("infra")

	for says, remote := range map[string]Remote{
		"refused the connection's credentials": {URL: o.url, Password: password + "-expired"},
		"the connection has none":              {URL: o.url},
		"the connection's go only to":          {URL: redirectTo(t, h.URL) + "/infra", Password: password},
		"does not exist":                       {URL: o.url + "-typo", Password: password},
		"its certificate":                      {URL: untrusted.URL + "/infra", Password: password},
		"the connection was refused":           {URL: fmt.Sprint("http://127.0.0.1:", closed)},
		"ended without a valid answer":         {URL: dropping.url, Password: password},
		"has no SSH key":                       {URL: strings.Replace(o.url, "http", "ssh", 1), Password: password},
		"a web page":                           {URL: serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") })},
		"HTTP 503":                             {URL: serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(503) })},
		"a sign-in page":                       {URL: serve(t, http.RedirectHandler("/login", http.StatusFound).ServeHTTP)},
		"more than 5 times":                    {URL: redirectTo(t, "")},
		"remote error: *** is wrong": {Password: password, URL: serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/x-git-upload-pack-advertisement")
			_, _ = io.WriteString(w, "0025ERR "+password+" is wrong")
		})},
	} {
		refused(t, open(t, remote).Fetch(t.Context(), Want{Commit: commit}), says)
	}
}

func TestLimitsAndCancelling(t *testing.T) {
	o := newHost(t).create("infra")
	noise := make([]byte, 100*size.KB)
	rand.Read(noise)
	commit := o.commit("main", "", files{"big": "x" + string(noise)})
	limited := func(url string, limits Limits) error {
		return NewStore(t.TempDir(), outbound.New(loopback), limits).Open("r", Remote{URL: url}).Fetch(t.Context(), Want{Commit: commit})
	}
	refused(t, limited(o.url, Limits{Fetch: 10 * size.KB}), "larger than the limit of 10")
	silent := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	refused(t, limited(silent, Limits{Timeout: 100 * time.Millisecond}), "did not finish within the limit of 100ms")

	ctx, cancel := context.WithCancel(t.Context())
	r := open(t, Remote{URL: serve(t, func(_ http.ResponseWriter, r *http.Request) { cancel(); <-r.Context().Done() })})
	if err := r.Fetch(ctx, Want{Commit: commit}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want it cancelled", err)
	}
	// Git's helpers inherit the lock, so this waits for any that was left running.
	must.Succeed(t, r.store.Open("repo-1", Remote{URL: o.url}).Fetch(t.Context(), Want{Commit: commit}))
}

func TestSSH(t *testing.T) {
	ctx, o := t.Context(), newHost(t).create("it's")
	old := o.commit("main", "", files{"a": "1"})
	tip := o.commit("main", old, files{"a": "2"})
	key, user := sshtest.NewKey(t)
	h := sshtest.Start(t, user.PublicKey())
	url := "ssh://git@" + h.Address + o.dir
	known := "\ufeff# a comment\r\n" + h.KnownHosts() + "\r\n"

	r := open(t, Remote{URL: url, SSHKey: strings.ReplaceAll(key, "\n", "\r\n"), KnownHosts: known})
	if refs := must.Get(r.Refs(ctx)); refs.Default != "main" || refs.Branches["main"] != tip {
		t.Errorf("got %v", refs)
	}
	must.Succeed(t, r.Fetch(ctx, Want{"refs/heads/main", old}))

	trusting := open(t, Remote{URL: url, SSHKey: key})
	must.Succeed(t, trusting.Fetch(ctx, Want{Commit: tip}))
	must.Get(trusting.Refs(ctx))
	must.Succeed(t, os.WriteFile(trusting.home+"/known_hosts", []byte(plainText(known)), 0o600))
	must.Get(trusting.Refs(ctx))

	stranger, _ := sshtest.NewKey(t)
	for says, remote := range map[string]Remote{
		"refused the connection's SSH key": {URL: url, SSHKey: stranger},
		"not a private key":                {URL: url, SSHKey: password},
		"does not exist":                   {URL: url + "-typo", SSHKey: key},
		"at line 1":                        {URL: url, SSHKey: key, KnownHosts: "nonsense"},
	} {
		_, err := open(t, remote).Refs(ctx)
		refused(t, err, says)
	}
	h.ChangeKey(t)
	_, err := r.Refs(ctx)
	refused(t, err, "not among the connection's known hosts")
	_, err = trusting.Refs(ctx)
	refused(t, err, "key has changed")
}
