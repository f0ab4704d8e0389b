package tfeapi

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/headland-iac/headland/internal/control/registry"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/release/releasetest"
)

var (
	moduleManagers   = owners.and(managesModules)
	providerManagers = owners.and(managesProviders)
	registryReaders  = members.and(runToken)
)

const (
	aModule   = "organizations/{org}/registry-modules/private/{namespace}/{name}"
	aProvider = "organizations/{org}/registry-providers/private/{namespace}/{name}"
	aRelease  = aProvider + "/versions/{version}"
	gpgKeys   = "/api/registry/private/v2/gpg-keys"
)

var registryMatrix = map[string]rule{
	"GET organizations/{org}/registry-modules":               {allowed: registryReaders},
	"POST organizations/{org}/registry-modules":              {allowed: moduleManagers, body: attrs(`"name": "new", "provider": "aws"`)},
	"POST organizations/{org}/registry-modules/vcs":          {allowed: moduleManagers, body: attrs(`"vcs-repo": {"oauth-token-id": "$oauthtoken"}`)},
	"POST registry-modules":                                  {allowed: moduleManagers, body: attrs(`"vcs-repo": {"oauth-token-id": "$oauthtoken"}`)},
	"GET registry-modules/{id}":                              {allowed: registryReaders, id: "module"},
	"POST registry-modules/{actions}/{delete}/{org}/{name}":  {allowed: moduleManagers},
	"POST registry-modules/{org}/{name}/{provider}/versions": {allowed: moduleManagers, body: attrs(`"version": "2.0.0"`)},

	"DELETE " + aModule:                           {allowed: moduleManagers},
	"GET " + aModule + "/{provider}":              {allowed: registryReaders},
	"DELETE " + aModule + "/{provider}":           {allowed: moduleManagers},
	"POST " + aModule + "/{provider}/versions":    {allowed: moduleManagers, body: attrs(`"version": "2.0.0"`)},
	"GET " + aModule + "/{provider}/version":      {allowed: registryReaders, query: "?module_version=1.0.0"},
	"DELETE " + aModule + "/{provider}/{version}": {allowed: moduleManagers},

	"GET registry/modules/{org}/{name}/{provider}/versions":           {allowed: registryReaders},
	"GET registry/modules/{org}/{name}/{provider}/{version}":          {allowed: registryReaders},
	"GET registry/modules/{org}/{name}/{provider}/{version}/download": {allowed: registryReaders},
	"GET /api/registry/v1/modules/{org}/{name}/{provider}/{version}":  {allowed: registryReaders},

	"GET " + gpgKeys:                    {allowed: registryReaders, query: "?filter[namespace]=$org"},
	"POST " + gpgKeys:                   {allowed: providerManagers, body: attrs(`"namespace": "$org"`)},
	"GET " + gpgKeys + "/{org}/{id}":    {allowed: registryReaders, id: "gpgkey"},
	"DELETE " + gpgKeys + "/{org}/{id}": {allowed: providerManagers, id: "spare"},

	"GET organizations/{org}/registry-providers":  {allowed: registryReaders},
	"POST organizations/{org}/registry-providers": {allowed: providerManagers, body: attrs(`"name": "new"`)},
	"GET " + aProvider:                            {allowed: registryReaders},
	"DELETE " + aProvider:                         {allowed: providerManagers},
	"GET " + aProvider + "/versions":              {allowed: registryReaders},
	"POST " + aProvider + "/versions":             {allowed: providerManagers, body: attrs(`"version": "2.0.0", "key-id": "$gpgkey"`)},

	"GET " + aRelease:                               {allowed: registryReaders},
	"DELETE " + aRelease:                            {allowed: providerManagers},
	"GET " + aRelease + "/platforms":                {allowed: registryReaders},
	"POST " + aRelease + "/platforms":               {allowed: providerManagers, body: attrs("")},
	"GET " + aRelease + "/platforms/{os}/{arch}":    {allowed: registryReaders},
	"DELETE " + aRelease + "/platforms/{os}/{arch}": {allowed: providerManagers},

	"GET registry/providers/{org}/{name}/versions":                       {allowed: registryReaders},
	"GET registry/providers/{org}/{name}/{version}/download/{os}/{arch}": {allowed: registryReaders},
}

func init() { maps.Copy(matrix, registryMatrix) }

// put uploads to a link of the resource in an answer.
func (w *world) put(created reply, link string, content []byte) {
	var document struct {
		Data struct{ Links map[string]string }
	}
	must.Do(json.Unmarshal(created.Body.Bytes(), &document))
	if answer := w.call("", "PUT "+document.Data.Links[link], string(content)); answer.Code != http.StatusOK {
		w.t.Fatal(answer.Body)
	}
}

// publishModule makes app/aws, at 1.0.0.
func (w *world) publishModule() {
	var archive bytes.Buffer
	packed := gzip.NewWriter(&archive)
	files := tar.NewWriter(packed)
	must.Do(files.WriteHeader(&tar.Header{Name: "main.tf", Mode: 0o644}))
	must.Do(files.Close())
	must.Do(packed.Close())
	w.create("module", "organizations/$org/registry-modules", attrs(`"name": "app", "provider": "aws"`))
	version := w.do("POST registry-modules/$org/app/aws/versions", attrs(`"version": "1.0.0"`))
	w.ids["moduleversion"] = version.one().ID
	w.put(version, "upload", archive.Bytes())
}

// publishProvider makes app, at 1.0.0 for linux_amd64. Its $spare key signs nothing.
func (w *world) publishProvider() {
	const path, name = "organizations/$org/registry-providers/private/$org/app/versions", "app_linux_amd64.zip"
	if w.signers == nil {
		w.signers = []*releasetest.Key{releasetest.NewKey(w.t), releasetest.NewKey(w.t)}
	}
	for _, key := range w.signers {
		w.do("POST "+gpgKeys, attrs(fmt.Sprintf(`"namespace": "$org", "ascii-armor": %q`, key.Armor)))
	}
	key, archive := w.signers[0], []byte("PK")
	w.ids["gpgkey"], w.ids["spare"] = key.ID, w.signers[1].ID
	w.do("POST organizations/$org/registry-providers", attrs(`"name": "app"`))
	version, sums := w.do("POST "+path, attrs(`"version": "1.0.0", "key-id": "$gpgkey"`)), releasetest.Sums(map[string][]byte{name: archive})
	w.put(version, "shasums-upload", sums)
	w.put(version, "shasums-sig-upload", key.Sign(w.t, sums))
	platform := w.do("POST "+path+"/1.0.0/platforms", attrs(fmt.Sprintf(`"os": "linux", "arch": "amd64", "filename": %q, "shasum": "%x"`, name, sha256.Sum256(archive))))
	w.put(platform, "provider-binary-upload", archive)
	w.ids["providerversion"], w.ids["platform"] = version.one().ID, platform.one().ID
}

func TestAVersionsKeyMayComeLaterButNotAfterItsSignature(t *testing.T) {
	eachWorld(t, func(w *world) {
		key, sums := releasetest.NewKey(w.t), releasetest.Sums(map[string][]byte{"late_linux_amd64.zip": nil})
		w.do("POST organizations/$org/registry-providers", attrs(`"name": "late"`))
		version := w.do("POST organizations/$org/registry-providers/private/$org/late/versions", attrs(fmt.Sprintf(`"version": "1.0.0", "key-id": %q`, key.ID)))
		w.put(version, "shasums-upload", sums)
		early := w.api.Registry.UploadPaper(w.t.Context(), version.one().ID, "", registry.Signature, bytes.NewReader(key.Sign(w.t, sums)))
		w.equal("the refusal says to add the key", strings.Contains(fmt.Sprint(early), "add the key"), true)
		w.do("POST "+gpgKeys, attrs(fmt.Sprintf(`"namespace": "$org", "ascii-armor": %q`, key.Armor)))
		w.put(version, "shasums-sig-upload", key.Sign(w.t, sums))
	})
}
