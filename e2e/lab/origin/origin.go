// Package origin stands in for the public registries. On loopback, it serves the
// real providers of the tool sets by the registry protocol, under a test key.
package origin

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/internal/release/releasetest"
)

// Platform has the real programs. Mac is another platform, whose archives hold a text.
const (
	Platform = runtime.GOOS + "_" + runtime.GOARCH
	Mac      = "darwin_amd64"
)

// Host returns the registry that an engine means when an address names none.
func Host(engine lab.Engine) string {
	if engine == lab.Terraform {
		return "registry.terraform.io"
	}
	return "registry.opentofu.org"
}

// A Fault is a way for a registry to go wrong.
type Fault string

// The faults.
const (
	None     Fault = ""
	Down     Fault = "down"     // every answer is a 503
	Silent   Fault = "silent"   // no answer comes
	Cut      Fault = "cut"      // archives end half way
	CutOnce  Fault = "cut once" // the first download of each archive does
	Slow     Fault = "slow"     // archives stop half way until the fault is over
	Altered  Fault = "altered"  // archives are sound, but not those that were signed
	Relisted Fault = "relisted" // Altered, and the registry lists their checksums
	Forged   Fault = "forged"   // another key than the publisher's made the signatures
	Unsigned Fault = "unsigned" // the publisher has no key
)

// A Registry has the providers in the namespace hashicorp, whichever host it stands for.
type Registry struct {
	URL string
	Key *releasetest.Key

	t        testing.TB
	stranger *releasetest.Key
	// repositories has those of the modules.
	repositories string

	mu        sync.Mutex
	fault     Fault
	over      chan struct{} // closed when the fault changes
	requests  int
	downloads map[string]int
	modules   []*published
}

// Start starts a registry for this test alone.
func Start(t testing.TB) *Registry {
	t.Helper()
	_, err := releases()
	lab.Check(t, err)
	r := &Registry{t: t, Key: releasetest.NewKey(t), stranger: releasetest.NewKey(t), downloads: map[string]int{}, over: make(chan struct{})}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /.well-known/terraform.json", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, object{"providers.v1": "/v1/providers/", "modules.v1": "/v1/modules/"})
	})
	mux.Handle("GET /v1/providers/hashicorp/{type}/versions", r.handle(r.versions))
	mux.Handle("GET /v1/providers/hashicorp/{type}/{version}/download/{os}/{arch}", r.handle(r.download))
	mux.Handle("GET /files/{type}/{name}", r.handle(r.file))
	r.serveModules(mux)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.mu.Lock()
		r.requests++
		r.mu.Unlock()
		mux.ServeHTTP(w, request)
	}))
	t.Cleanup(server.Close)
	r.URL = server.URL
	return r
}

// ServerConfig returns the settings of a server for which r is both public registries.
// It has no engines, unless the Env of some [Sites] is added.
func (r *Registry) ServerConfig() lab.ServerConfig { return onlineConfig(r.URL) }

// onlineConfig sends all that a server would ask of any upstream to one address.
func onlineConfig(address string) lab.ServerConfig {
	return lab.ServerConfig{Env: append(siteAddresses(address),
		"HEADLAND_OFFLINE=false", "HEADLAND_OUTBOUND_ALLOW=127.0.0.1/32",
		fmt.Sprintf("HEADLAND_MIRROR_UPSTREAM=%s=%s,%s=%[2]s", Host(lab.Tofu), address, Host(lab.Terraform)),
	)}
}

// CLIConfig returns the configuration of a CLI for which r is both public registries.
func (r *Registry) CLIConfig() (config string) {
	for _, engine := range lab.Engines() {
		config += fmt.Sprintf("host %q {\n  services = { \"providers.v1\" = %q }\n}\n", Host(engine), r.URL+"/v1/providers/")
	}
	return config
}

// Suffer makes the registry go wrong from now on.
func (r *Registry) Suffer(fault Fault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	close(r.over)
	r.fault, r.over = fault, make(chan struct{})
}

// Requests counts all that the registry was asked.
func (r *Registry) Requests() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.requests
}

// Downloads counts the requests for a provider's real archive.
func (r *Registry) Downloads(providerType string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.downloads[providerType]
}

type object = map[string]any

func writeJSON(w http.ResponseWriter, document object) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(document) // the client may have left
}

func (r *Registry) handle(h func(http.ResponseWriter, *http.Request, *release, Fault)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.mu.Lock()
		fault := r.fault
		r.mu.Unlock()
		all, _ := releases() // Start has seen to it
		switch load := all[request.PathValue("type")]; {
		case fault == Down:
			w.WriteHeader(http.StatusServiceUnavailable)
		case fault == Silent:
			<-request.Context().Done()
		case load == nil:
			http.NotFound(w, request)
		default:
			if rel, err := load(); err != nil {
				r.t.Error(err)
			} else {
				h(w, request, rel, fault)
			}
		}
	})
}

func (r *Registry) versions(w http.ResponseWriter, _ *http.Request, rel *release, _ Fault) {
	var platforms []object
	for _, platform := range []string{Mac, Platform} {
		system, architecture, _ := strings.Cut(platform, "_")
		platforms = append(platforms, object{"os": system, "arch": architecture})
	}
	writeJSON(w, object{"versions": []object{{"version": rel.Version, "protocols": []string{"5.0"}, "platforms": platforms}}})
}

func (r *Registry) download(w http.ResponseWriter, request *http.Request, rel *release, fault Fault) {
	system, architecture := request.PathValue("os"), request.PathValue("arch")
	name, files := rel.filename(system+"_"+architecture), "/files/"+rel.Source.Type+"/"
	archive := rel.archives[name]
	if archive == nil || request.PathValue("version") != rel.Version {
		http.NotFound(w, request)
		return
	}
	keys := []object{{"key_id": r.Key.ID, "ascii_armor": r.Key.Armor}}
	if fault == Unsigned {
		keys = nil
	} else if fault == Relisted && name == rel.filename(Platform) {
		archive = rel.archives[rel.filename(Mac)]
	}
	writeJSON(w, object{
		"protocols": []string{"5.0"}, "os": system, "arch": architecture, "filename": name, "shasum": fmt.Sprintf("%x", sha256.Sum256(archive)),
		"download_url": files + name, "shasums_url": files + "SHA256SUMS", "shasums_signature_url": files + "SHA256SUMS.sig",
		"signing_keys": object{"gpg_public_keys": keys},
	})
}

func (r *Registry) file(w http.ResponseWriter, request *http.Request, rel *release, fault Fault) {
	name := request.PathValue("name")
	content := rel.archives[name]
	switch {
	case name == "SHA256SUMS":
		content = rel.sums
	case name == "SHA256SUMS.sig" && fault == Forged:
		content = r.stranger.Sign(r.t, rel.sums)
	case name == "SHA256SUMS.sig":
		content = r.Key.Sign(r.t, rel.sums)
	case content == nil:
		http.NotFound(w, request)
		return
	case fault == Altered, fault == Relisted:
		content = rel.archives[rel.filename(Mac)]
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(content)))
	if name == rel.filename(Platform) {
		r.mu.Lock()
		r.downloads[rel.Source.Type]++
		first, over := r.downloads[rel.Source.Type] == 1, r.over
		r.mu.Unlock()
		switch half := len(content) / 2; {
		case fault == Cut, fault == CutOnce && first:
			content = content[:half]
		case fault == Slow:
			_, _ = w.Write(content[:half])
			select {
			case <-over:
			case <-request.Context().Done():
			}
			content = content[half:]
		}
	}
	_, _ = w.Write(content) // the client may have left
}
