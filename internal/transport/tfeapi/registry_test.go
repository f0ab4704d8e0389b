package tfeapi

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"maps"
	"net/http"
)

var (
	moduleManagers  = owners.and(managesModules)
	registryReaders = members.and(runToken)
)

const aModule = "organizations/{org}/registry-modules/private/{namespace}/{name}"

var registryMatrix = map[string]rule{
	"GET organizations/{org}/registry-modules":               {allowed: registryReaders},
	"POST organizations/{org}/registry-modules":              {allowed: moduleManagers, body: attrs(`"name": "new", "provider": "aws"`)},
	"POST organizations/{org}/registry-modules/vcs":          {allowed: moduleManagers, body: attrs(`"vcs-repo": {"oauth-token-id": "$oauthtoken"}`)},
	"POST registry-modules":                                  {allowed: moduleManagers, body: attrs(`"vcs-repo": {"oauth-token-id": "$oauthtoken"}`)},
	"GET registry-modules/{id}":                              {allowed: registryReaders, id: "module"},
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
}

func init() { maps.Copy(matrix, registryMatrix) }

// put uploads to a link of the resource in an answer.
func (w *world) put(created reply, link string, content []byte) {
	var document struct {
		Data struct{ Links map[string]string }
	}
	check(json.Unmarshal(created.Body.Bytes(), &document))
	if answer := w.call("", "PUT "+document.Data.Links[link], string(content)); answer.Code != http.StatusOK {
		w.t.Fatal(answer.Body)
	}
}

// publishModule makes app/aws, at 1.0.0.
func (w *world) publishModule() {
	var archive bytes.Buffer
	packed := gzip.NewWriter(&archive)
	files := tar.NewWriter(packed)
	check(files.WriteHeader(&tar.Header{Name: "main.tf", Mode: 0o644}))
	check(files.Close())
	check(packed.Close())
	w.create("module", "organizations/$org/registry-modules", attrs(`"name": "app", "provider": "aws"`))
	version := w.do("POST registry-modules/$org/app/aws/versions", attrs(`"version": "1.0.0"`))
	w.ids["moduleversion"] = version.one().ID
	w.put(version, "upload", archive.Bytes())
}
