package tfeapi

import (
	"archive/zip"
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/provider"
)

const importThing = "PUT admin/mirror/providers/registry.test/$unique/thing/1.0.0/linux_amd64"

// zipOf returns an archive of files that all have the same content.
func zipOf(content string, names ...string) string {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for _, name := range names {
		must.Get(io.WriteString(must.Get(w.Create(name)), content))
	}
	must.Do(w.Close())
	return archive.String()
}

// putArchive is do for a body in which nothing is to be expanded.
func (w *world) putArchive(request, body string) reply {
	return w.call(w.admin, strings.ReplaceAll(request, "$unique", w.ids["unique"]), body)
}

func withMirroredProvider(w *world) {
	w.ids["artifact"] = w.putArchive(importThing, zipOf("one", "terraform-provider-thing")).one().ID
	w.ids["package"] = packageSubject(must.Get(provider.ParsePackage("registry.test/"+w.ids["unique"]+"/thing", "1.0.0", "linux_amd64")))
}

func TestAnImportOverwritesNothingAndTakesOnlySoundArchives(t *testing.T) {
	eachWorld(t, func(w *world) {
		const program = "terraform-provider-thing"
		withMirroredProvider(w)
		w.equal("the same files again", w.putArchive(importThing, zipOf("one", program)).one().ID, w.ids["artifact"])
		for says, body := range map[string]string{
			"overwrites nothing": zipOf("two", program),
			"not a whole zip":    zipOf("one", program)[:50],
			"has no program":     zipOf("one", "README"),
			"not a plain file":   zipOf("one", program, "../outside"),
			"two entries":        zipOf("one", program, program),
			"limit of 1 KB":      strings.Repeat("x", 2000),
		} {
			if answer := w.putArchive(importThing, body); answer.Code/100 != 4 || !strings.Contains(answer.Body.String(), says) {
				w.t.Errorf("want a refusal that says %q, got %d: %s", says, answer.Code, answer.Body)
			}
		}
		w.do("DELETE admin/mirror/artifacts/$artifact", "")
		w.equal("other files after a removal", w.putArchive(importThing, zipOf("two", program)).Code, http.StatusOK)
	})
}
