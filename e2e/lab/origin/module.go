package origin

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/headland-iac/headland/e2e/lab"
)

// An Answer is a way in which a registry says where a module is.
type Answer int

// The answers.
const (
	// GitCommit is registry.terraform.io's: a 204 whose X-Terraform-Get names a repository and a commit.
	GitCommit Answer = iota
	// GitTag is registry.opentofu.org's: a JSON location that names a repository and a tag.
	GitTag
	// Tarball is the example in the protocol's documentation: GitHub's archive, which wraps the files in a directory.
	Tarball
)

// A Module is one version of a module.
type Module struct {
	// Address is NAMESPACE/NAME/SYSTEM, in lower case.
	Address, Version string
	Files            lab.Files
	// Extra has links and executable files.
	Extra []lab.Entry
	// Subdir is where the registry says that the module is among the files.
	Subdir string
	Answer Answer
}

type published struct {
	Module
	location string
	tarball  []byte
}

// Publish adds a version of a module.
func (r *Registry) Publish(m Module) {
	r.t.Helper()
	p, place := &published{Module: m}, m.Address+"/"+m.Version
	if m.Answer == Tarball {
		wrapped, extra := lab.Files{}, []lab.Entry{}
		for name, content := range m.Files {
			wrapped["wrapper-0a1b2c3/"+name] = content
		}
		for _, entry := range m.Extra {
			entry.Name = "wrapper-0a1b2c3/" + entry.Name
			extra = append(extra, entry)
		}
		p.tarball = wrapped.Archive(r.t, extra...)
		p.location = fmt.Sprintf("%s/tarballs/%s//%s?archive=tar.gz", r.URL, place, path.Join("*", m.Subdir))
	} else {
		ref := r.commit(filepath.Join(r.repositories, place), m)
		if m.Answer == GitTag {
			ref = "v" + m.Version
		}
		p.location = fmt.Sprintf("git::%s/git/%s?ref=%s", r.URL, strings.TrimSuffix(place+"//"+m.Subdir, "//"), ref)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.modules = append(r.modules, p)
}

// commit makes a repository that has the module at a tag, and returns the commit.
func (r *Registry) commit(dir string, m Module) string {
	r.t.Helper()
	m.Files.Write(r.t, dir)
	for _, entry := range m.Extra {
		name := filepath.Join(dir, entry.Name)
		lab.Check(r.t, os.MkdirAll(filepath.Dir(name), 0o700))
		if entry.Type == tar.TypeSymlink {
			lab.Check(r.t, os.Symlink(entry.Target, name))
		} else {
			lab.Check(r.t, os.WriteFile(name, []byte(entry.Content), os.FileMode(entry.Mode|0o600)))
		}
	}
	git := exec.Command("sh", "-ec", `git init -q --template= -b main; git add -A; git commit -qm Release; git tag -am Release "$0"; git rev-parse HEAD`, "v"+m.Version)
	git.Dir, git.Env = dir, []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=Ada", "GIT_AUTHOR_EMAIL=ada@example.com", "GIT_COMMITTER_NAME=Ada", "GIT_COMMITTER_EMAIL=ada@example.com",
	}
	output, err := git.CombinedOutput()
	if err != nil {
		r.t.Fatalf("committing %s: %v\n%s", m.Address, err, output)
	}
	return strings.TrimSpace(string(output))
}

// ModuleDownloads counts the downloads of any version of a module.
func (r *Registry) ModuleDownloads(address string) int { return r.Downloads(address) }

func (r *Registry) serveModules(mux *http.ServeMux) {
	const address = "{namespace}/{name}/{system}"
	r.repositories = lab.TempDir(r.t)
	mux.Handle("GET /v1/modules/"+address+"/versions", r.handleModule(r.moduleVersions))
	mux.Handle("GET /v1/modules/"+address+"/{version}/download", r.handleModule(r.moduleLocation))
	mux.Handle("GET /tarballs/"+address+"/{version}", r.handleModule(r.tarball))
	mux.Handle("/git/"+address+"/{version}/", r.handleModule(r.repository))
}

// handleModule passes on the version that a request names, or else all of its module's.
func (r *Registry) handleModule(h func(http.ResponseWriter, *http.Request, []*published, Fault)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		address := strings.ToLower(path.Join(request.PathValue("namespace"), request.PathValue("name"), request.PathValue("system")))
		var found []*published
		r.mu.Lock()
		fault := r.fault
		for _, p := range r.modules {
			if version := request.PathValue("version"); p.Address == address && (version == "" || version == p.Version) {
				found = append(found, p)
			}
		}
		r.mu.Unlock()
		switch {
		case fault == Down:
			w.WriteHeader(http.StatusServiceUnavailable)
		case fault == Silent:
			<-request.Context().Done()
		case found == nil:
			http.NotFound(w, request)
		default:
			h(w, request, found, fault)
		}
	})
}

func (r *Registry) moduleVersions(w http.ResponseWriter, _ *http.Request, found []*published, _ Fault) {
	var versions []object
	for _, p := range found {
		versions = append(versions, object{"version": p.Version})
	}
	writeJSON(w, object{"modules": []object{{"versions": versions}}})
}

func (r *Registry) moduleLocation(w http.ResponseWriter, _ *http.Request, found []*published, _ Fault) {
	if found[0].Answer == GitTag {
		writeJSON(w, object{"location": found[0].location})
		return
	}
	w.Header().Set("X-Terraform-Get", found[0].location)
	w.WriteHeader(http.StatusNoContent)
}

func (r *Registry) countDownload(p *published) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.downloads[p.Address]++
}

func (r *Registry) tarball(w http.ResponseWriter, _ *http.Request, found []*published, fault Fault) {
	r.countDownload(found[0])
	content := found[0].tarball
	w.Header().Set("Content-Length", strconv.Itoa(len(content)))
	if fault == Cut {
		content = content[:len(content)/2]
	}
	_, _ = w.Write(content) // the client may have left
}

func (r *Registry) repository(w http.ResponseWriter, request *http.Request, found []*published, fault Fault) {
	git, err := exec.LookPath("git")
	if err != nil {
		r.t.Error(err)
	}
	body, _ := io.ReadAll(request.Body) // Git finds fault with a part
	request.Body = io.NopCloser(bytes.NewReader(body))
	if bytes.Contains(body, []byte("command=fetch")) {
		if r.countDownload(found[0]); fault == Cut {
			w = cutWriter{w}
		}
	}
	backend := cgi.Handler{
		Path: git, Root: "/git", Args: []string{"http-backend"}, Logger: log.New(io.Discard, "", 0),
		Env: []string{"GIT_PROJECT_ROOT=" + r.repositories, "GIT_HTTP_EXPORT_ALL=1"},
	}
	backend.ServeHTTP(w, request)
}

// cutWriter sends half of what it is first given, and fails.
type cutWriter struct{ http.ResponseWriter }

func (c cutWriter) Write(p []byte) (int, error) {
	n, _ := c.ResponseWriter.Write(p[:len(p)/2]) // it fails either way
	return n, io.ErrShortWrite
}
