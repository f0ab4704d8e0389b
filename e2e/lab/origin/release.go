package origin

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/internal/provider"
	"github.com/headland-iac/headland/internal/release/releasetest"
)

// release is the one version that a provider has.
type release struct {
	provider.Local
	archives map[string][]byte // by file name
	sums     []byte
}

// releases are by type. Each is packed once for the suite, when it is first asked for.
var releases = sync.OnceValues(func() (map[string]func() (*release, error), error) {
	packages, _, err := provider.Scan(lab.ProviderDir())
	all := map[string]func() (*release, error){}
	for _, p := range packages {
		all[p.Source.Type] = sync.OnceValues(func() (*release, error) { return pack(p) })
	}
	return all, err
})

func (r *release) filename(platform string) string {
	return fmt.Sprintf("terraform-provider-%s_%s_%s.zip", r.Source.Type, r.Version, platform)
}

func pack(p provider.Local) (*release, error) {
	name := fmt.Sprintf("terraform-provider-%s_v%s", p.Source.Type, p.Version)
	program, err := os.ReadFile(filepath.Join(p.Path, name))
	if err != nil {
		return nil, err
	}
	r := &release{Local: p, archives: map[string][]byte{}}
	for platform, content := range map[string][]byte{Mac: []byte("a build for a Mac"), Platform: program} {
		var archive bytes.Buffer
		w, header := zip.NewWriter(&archive), &zip.FileHeader{Name: name, Method: zip.Store} // compressing would take seconds
		header.SetMode(0o755)
		entry, err := w.CreateHeader(header)
		if err != nil {
			return nil, err
		}
		_, err = entry.Write(content)
		if err := errors.Join(err, w.Close()); err != nil {
			return nil, err
		}
		r.archives[r.filename(platform)] = archive.Bytes()
	}
	r.sums = releasetest.Sums(r.archives)
	return r, nil
}
