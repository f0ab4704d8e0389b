package gitrepo

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/headland-iac/headland/internal/archive"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/outbound"
)

const (
	password = "made-up-marker-token"
	unknown  = "1111111111111111111111111111111111111111"
)

var loopback = outbound.Guard{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}

// A host serves the repositories in a directory with Git's own HTTP backend.
type host struct {
	*httptest.Server
	t        *testing.T
	dir      string
	requests atomic.Int32
	// fetches counts the downloads of a pack.
	fetches atomic.Int32
}

// newHost starts a host. A request goes no further if a gate returns false.
func newHost(t *testing.T, gates ...func(http.ResponseWriter, *http.Request) bool) *host {
	h := &host{t: t, dir: t.TempDir()}
	backend := &cgi.Handler{
		Path: must.Get(exec.LookPath("git")), Args: []string{"http-backend"}, Stderr: t.Output(),
		Env: []string{"GIT_PROJECT_ROOT=" + h.dir, "GIT_HTTP_EXPORT_ALL=1"},
	}
	h.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.requests.Add(1)
		for _, gate := range gates {
			if !gate(w, r) {
				return
			}
		}
		backend.ServeHTTP(packCounter{w, &h.fetches}, r)
	}))
	t.Cleanup(h.Close)
	return h
}

type packCounter struct {
	http.ResponseWriter
	packs *atomic.Int32
}

func (c packCounter) Write(p []byte) (int, error) {
	c.packs.Add(int32(bytes.Count(p, []byte("packfile\n"))))
	return c.ResponseWriter.Write(p)
}

func needsPassword(w http.ResponseWriter, r *http.Request) bool {
	_, given, _ := r.BasicAuth()
	if given != password {
		http.Error(w, "wrong: "+given, http.StatusUnauthorized)
	}
	return given == password
}

// An origin is a repository on a host.
type origin struct {
	t        *testing.T
	dir, url string
	commits  int
}

func (h *host) create(name string) *origin {
	o := &origin{t: h.t, dir: filepath.Join(h.dir, name), url: h.URL + "/" + name}
	o.git("", "init", "--bare", "--initial-branch=main", "--template=")
	return o
}

func (o *origin) git(stdin string, args ...string) string {
	o.t.Helper()
	must.Succeed(o.t, os.MkdirAll(o.dir, 0o755))
	cmd := exec.Command("git", args...)
	cmd.Stdin = strings.NewReader(stdin)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_DIR=" + o.dir, "GIT_CONFIG_NOSYSTEM=1", "GIT_COMMITTER_NAME=Ada", "GIT_COMMITTER_EMAIL=ada@example.com"}
	output, err := cmd.CombinedOutput()
	if err != nil {
		o.t.Fatalf("git %v: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

// files maps paths to contents. "-> x" is a link, "@id" a submodule, "#!..." an
// executable and "-" a deletion.
type files map[string]string

// commit points a branch at a new child of parent, which may be empty.
func (o *origin) commit(branch, parent string, changes files) string {
	o.t.Helper()
	o.commits++
	var script strings.Builder
	data := func(text string) { fmt.Fprintf(&script, "data %d\n%s\n", len(text), text) }
	fmt.Fprintf(&script, "commit refs/heads/%s\ncommitter Ada <ada@example.com> %d +0000\n", branch, 1_700_000_000+o.commits)
	data(fmt.Sprintf("Change \x1b%d\n\nIts body.", o.commits))
	if parent != "" {
		fmt.Fprintf(&script, "from %s\n", parent)
	}
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		content, mode := changes[name], "100644"
		switch {
		case content == "-":
			fmt.Fprintf(&script, "D %s\n", name)
			continue
		case strings.HasPrefix(content, "@"):
			fmt.Fprintf(&script, "M 160000 %s %s\n", content[1:], name)
			continue
		case strings.HasPrefix(content, "-> "):
			content, mode = content[3:], "120000"
		case strings.HasPrefix(content, "#!"):
			mode = "100755"
		}
		fmt.Fprintf(&script, "M %s inline %s\n", mode, name)
		data(content)
	}
	o.git(script.String(), "fast-import", "--quiet", "--force")
	return o.git("", "rev-parse", "refs/heads/"+branch)
}

func open(t *testing.T, remote Remote) *Repo {
	return NewStore(t.TempDir(), outbound.New(loopback), Limits{}).Open("repo-1", remote)
}

// fetched returns a new cache of o that has the commits.
func (o *origin) fetched(commits ...string) *Repo {
	o.t.Helper()
	r := open(o.t, Remote{URL: o.url, Password: password})
	must.Succeed(o.t, r.Fetch(o.t.Context(), wants(commits...)...))
	return r
}

func wants(commits ...string) (all []Want) {
	for _, commit := range commits {
		all = append(all, Want{Commit: commit})
	}
	return all
}

// unpacked archives a commit, and unpacks it as an agent would.
func unpacked(t *testing.T, r *Repo, commit string, submodules bool) string {
	t.Helper()
	var packed bytes.Buffer
	must.Succeed(t, r.Archive(t.Context(), commit, submodules, &packed))
	return unpack(t, &packed)
}

func unpack(t *testing.T, packed *bytes.Buffer) string {
	t.Helper()
	root := must.Get(os.OpenRoot(t.TempDir()))
	defer root.Close()
	must.Succeed(t, archive.Unpack(packed, root, archive.Limits{}))
	return root.Name()
}

// refused checks that err is for users, says a thing, and holds no secret.
func refused(t *testing.T, err error, says string) {
	t.Helper()
	if !errs.IsRefusal(err) || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), password) {
		t.Errorf("got %v; want a refusal that says %q", err, says)
	}
}
