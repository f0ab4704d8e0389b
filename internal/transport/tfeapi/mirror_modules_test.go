package tfeapi

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"net/http"
	"strings"
	"testing"

	"github.com/headland-iac/headland/internal/module"
	"github.com/headland-iac/headland/internal/must"
)

const importLabel = "PUT admin/mirror/modules/registry.test/$unique/label/null/1.0.0"

// tarballOf packs empty files. "a -> b" is a link.
func tarballOf(names ...string) string {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	out := tar.NewWriter(compressor)
	for _, name := range names {
		header := &tar.Header{Name: name, Mode: 0o644}
		if name, target, isLink := strings.Cut(name, " -> "); isLink {
			header.Typeflag, header.Name, header.Linkname = tar.TypeSymlink, name, target
		}
		must.Do(out.WriteHeader(header))
	}
	must.Do(out.Close())
	must.Do(compressor.Close())
	return packed.String()
}

func withMirroredModule(w *world) {
	w.putArchive(importLabel, tarballOf("main.tf", "inner/main.tf")).one()
	w.ids["mirroredmodule"] = moduleSubject(must.Get(module.ParsePackage("registry.test/"+w.ids["unique"]+"/label/null", "1.0.0")), "")
}

func TestAModulesImportOverwritesNothingAndTakesOnlySoundArchives(t *testing.T) {
	eachWorld(t, func(w *world) {
		withMirroredModule(w)
		same := tarballOf("./inner/main.tf", "main.tf")
		w.equal("the same files, packed otherwise", w.putArchive(importLabel, same).Code, http.StatusOK)
		for says, request := range map[string]struct{ query, body string }{
			"with other content":             {"", tarballOf("other.tf")},
			"with the module in":             {"?subdirectory=inner", same},
			"no .tf file":                    {"?subdirectory=outer", same},
			"not a directory inside":         {"?subdirectory=../inner", same},
			"truncated":                      {"", same[:50]},
			"would unpack as an empty file":  {"", tarballOf("main.tf", "same.tf -> main.tf")},
			"could lead outside the archive": {"", tarballOf("main.tf", "../outside")},
		} {
			if answer := w.putArchive(importLabel+request.query, request.body); answer.Code/100 != 4 || !strings.Contains(answer.Body.String(), says) {
				w.t.Errorf("want a refusal that says %q, got %d: %s", says, answer.Code, answer.Body)
			}
		}
	})
}
