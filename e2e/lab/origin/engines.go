package origin

import (
	"archive/zip"
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/internal/release/releasetest"
)

// Sites stand in for releases.hashicorp.com, get.opentofu.org and OpenTofu's
// releases on GitHub. They have only what is published.
type Sites struct {
	URL string
	Key *releasetest.Key

	t        testing.TB
	keyFile  string
	stranger *releasetest.Key

	mu        sync.Mutex
	fault     Fault
	releases  map[lab.Engine]map[string]*engineRelease // by version
	requests  int
	downloads map[lab.Engine]int
}

// StartSites starts the release sites for this test alone.
func StartSites(t testing.TB) *Sites {
	t.Helper()
	s := &Sites{
		t: t, Key: releasetest.NewKey(t), stranger: releasetest.NewKey(t), keyFile: filepath.Join(lab.TempDir(t), "publisher.asc"),
		releases: map[lab.Engine]map[string]*engineRelease{lab.Tofu: {}, lab.Terraform: {}}, downloads: map[lab.Engine]int{},
	}
	lab.Check(t, os.WriteFile(s.keyFile, []byte(s.Key.Armor), 0o600))
	mux := http.NewServeMux()
	mux.HandleFunc("GET /tofu/api.json", s.tofuIndex)
	mux.HandleFunc("GET /terraform/index.json", s.terraformIndex)
	mux.HandleFunc("GET /terraform/{version}/{name}", s.files(lab.Terraform, "", ".sig"))
	mux.HandleFunc("GET /assets/{version}/{name}", s.files(lab.Tofu, "v", ".gpgsig"))
	mux.HandleFunc("GET /opentofu/releases/download/{asset...}", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/assets/"+r.PathValue("asset"), http.StatusFound) // as GitHub does
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests++
		fault := s.fault
		s.mu.Unlock()
		switch fault {
		case Down:
			w.WriteHeader(http.StatusServiceUnavailable)
		case Silent:
			<-r.Context().Done()
		default:
			mux.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

func siteAddresses(address string) []string {
	return []string{
		"HEADLAND_TOFU_INDEX=" + address + "/tofu/api.json", "HEADLAND_TOFU_RELEASES=" + address + "/opentofu/releases/download",
		"HEADLAND_TERRAFORM_RELEASES=" + address + "/terraform",
	}
}

// Env has the settings of a server, or of another command, that takes its engines from s.
func (s *Sites) Env() []string {
	return append(siteAddresses(s.URL), "HEADLAND_TOFU_KEY="+s.keyFile, "HEADLAND_TERRAFORM_KEY="+s.keyFile)
}

// ServerConfig returns the settings of a server that has no other upstream.
func (s *Sites) ServerConfig() lab.ServerConfig {
	config := onlineConfig(s.URL)
	config.Env = append(config.Env, s.Env()...)
	return config
}

// Publish releases a program as a version of an engine, for Platform and, as a text, for Mac.
func (s *Sites) Publish(engine lab.Engine, version, program string) {
	s.t.Helper()
	stem := fmt.Sprintf("%s_%s_", engine, version)
	pack, _ := packedEngines.LoadOrStore(stem+program, sync.OnceValues(func() (*engineRelease, error) { return packEngine(engine, stem, program) }))
	rel, err := pack.(func() (*engineRelease, error))()
	lab.Check(s.t, err)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.releases[engine][version] = rel
}

// PublishPinned releases the engine of the tool sets, and returns its version.
func (s *Sites) PublishPinned(engine lab.Engine) string {
	s.t.Helper()
	version := lab.VersionOf(s.t, engine.Path(s.t))
	s.Publish(engine, version, engine.Path(s.t))
	return version
}

// Suffer makes the sites go wrong from now on, in any way but Relisted and Unsigned.
func (s *Sites) Suffer(fault Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

// Requests counts all that the sites were asked.
func (s *Sites) Requests() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

// Downloads counts the requests for an engine's real archives.
func (s *Sites) Downloads(engine lab.Engine) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.downloads[engine]
}

func (s *Sites) published(engine lab.Engine) (map[string]*engineRelease, Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.releases[engine]), s.fault
}

func (s *Sites) tofuIndex(w http.ResponseWriter, _ *http.Request) {
	all, _ := s.published(lab.Tofu)
	versions := []object{}
	for version, rel := range all {
		files := []string{rel.stem + "SHA256SUMS", rel.stem + "SHA256SUMS.gpgsig", rel.stem + "amd64.deb", rel.zip(Platform) + ".sig"}
		versions = append(versions, object{"id": version, "files": slices.AppendSeq(files, maps.Keys(rel.archives))})
	}
	writeJSON(w, object{"versions": versions})
}

func (s *Sites) terraformIndex(w http.ResponseWriter, _ *http.Request) {
	all, _ := s.published(lab.Terraform)
	versions := object{}
	for version, rel := range all {
		var builds []object
		for _, platform := range []string{Mac, Platform} {
			system, architecture, _ := strings.Cut(platform, "_")
			builds = append(builds, object{
				"name": "terraform", "version": version, "os": system, "arch": architecture,
				"filename": rel.zip(platform), "url": s.URL + "/terraform/" + version + "/" + rel.zip(platform),
			})
		}
		versions[version] = object{
			"name": "terraform", "version": version, "builds": builds, "shasums": rel.stem + "SHA256SUMS", "shasums_signature": rel.stem + "SHA256SUMS.sig",
		}
	}
	writeJSON(w, object{"name": "terraform", "versions": versions})
}

// files serves an engine's directories, each named as its version after a prefix.
func (s *Sites) files(engine lab.Engine, prefix, signatureSuffix string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		all, fault := s.published(engine)
		version, prefixed := strings.CutPrefix(r.PathValue("version"), prefix)
		rel, name, key := all[version], r.PathValue("name"), s.Key
		if fault == Forged {
			key = s.stranger
		}
		var content []byte
		switch {
		case rel == nil || !prefixed:
		case name == rel.stem+"SHA256SUMS":
			content = rel.sums
		case name == rel.stem+"SHA256SUMS"+signatureSuffix:
			content = key.Sign(s.t, rel.sums)
		case name == rel.zip(Platform) && fault == Altered:
			content = rel.archives[rel.zip(Mac)]
		default:
			content = rel.archives[name]
		}
		if content == nil {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Length", strconv.Itoa(len(content)))
		if name == rel.zip(Platform) {
			s.mu.Lock()
			s.downloads[engine]++
			s.mu.Unlock()
			if fault == Cut {
				content = content[:len(content)/2]
			}
		}
		_, _ = w.Write(content) // the client may have left
	}
}

// engineRelease is one version of an engine.
type engineRelease struct {
	stem     string            // of its files' names
	archives map[string][]byte // by file name
	sums     []byte
}

func (r *engineRelease) zip(platform string) string { return r.stem + platform + ".zip" }

// packedEngines has a function for each release, which packs it once for the suite.
var packedEngines sync.Map

func packEngine(engine lab.Engine, stem, path string) (*engineRelease, error) {
	program, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	rel := &engineRelease{stem: stem, archives: map[string][]byte{}}
	for platform, content := range map[string][]byte{Mac: []byte("a build for a Mac"), Platform: program} {
		if rel.archives[rel.zip(platform)], err = EngineZip(engine, content); err != nil {
			return nil, err
		}
	}
	rel.sums = releasetest.Sums(rel.archives)
	return rel, nil
}

// EngineZip packs a program as its publisher does, beside a licence.
func EngineZip(engine lab.Engine, program []byte) ([]byte, error) {
	archive := bytes.NewBuffer(make([]byte, 0, len(program)+1024))
	w := zip.NewWriter(archive)
	for _, file := range []struct {
		name    string
		mode    os.FileMode
		content []byte
	}{{"LICENSE", 0o644, []byte("a licence")}, {string(engine), 0o755, program}} {
		header := &zip.FileHeader{Name: file.name, Method: zip.Store} // compressing would take seconds
		header.SetMode(file.mode)
		entry, err := w.CreateHeader(header)
		if err != nil {
			return nil, err
		}
		if _, err := entry.Write(file.content); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return archive.Bytes(), err
}
