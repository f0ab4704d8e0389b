// Package ui is the design system of the web interface: its frame, components,
// styles and scripts. It knows nothing of the control layer.
package ui

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"sync"
	"time"
)

// htmx is the release on npm, unmodified, under the Zero-Clause BSD licence.
//
//go:embed assets
var files embed.FS

// AssetPattern is the route of Assets.
const AssetPattern = "GET /assets/{version}/{name}"

type bundle struct {
	version string
	content map[string][]byte
}

// assets joins the files of each kind. It waits for the first page, since the
// binary also starts for every step of a run.
var assets = sync.OnceValue(func() bundle {
	b, sum := bundle{content: map[string][]byte{}}, sha256.New()
	for _, kind := range []string{"css", "js", "svg"} {
		names, _ := fs.Glob(files, "assets/*."+kind) // embedded files cannot fail
		for _, name := range names {
			content, _ := files.ReadFile(name)
			b.content["headland."+kind] = append(append(b.content["headland."+kind], content...), '\n')
			sum.Write(content)
		}
	}
	b.version = fmt.Sprintf("%.6x", sum.Sum(nil))
	return b
})

func assetURL(kind string) string { return "/assets/" + assets().version + "/headland." + kind }

// Assets serves the styles, the script and the icon.
func Assets(w http.ResponseWriter, r *http.Request) {
	content, ok := assets().content[r.PathValue("name")]
	if !ok {
		http.NotFound(w, r)
		return
	}
	// During an upgrade, a page of one release can ask a server of another.
	if r.PathValue("version") == assets().version {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeContent(w, r, r.PathValue("name"), time.Time{}, bytes.NewReader(content))
}
