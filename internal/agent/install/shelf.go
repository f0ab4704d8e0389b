package install

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"github.com/headland-iac/headland/internal/provider"
	"github.com/headland-iac/headland/internal/tfconfig"
)

// PluginDir is where the engines themselves look for a configuration's own providers.
const PluginDir = "terraform.d/plugins"

// Shelf is a directory of packages in the layouts of a filesystem mirror. One that is missing is empty.
type Shelf struct {
	dir      string
	files    fs.FS
	packages func() []provider.Local
}

// NewShelf returns the shelf at dir, which is read only through files.
func NewShelf(dir string, files fs.FS) *Shelf {
	return &Shelf{dir: dir, files: files, packages: sync.OnceValue(func() []provider.Local {
		found, _ := provider.ScanFS(files, dir)
		slices.Reverse(found) // what is unpacked costs init least
		return found
	})}
}

// Find is a package on a shelf.
type Find struct {
	provider.Local
	shelf *Shelf
}

// All returns a provider's packages, for whatever platform.
func (s *Shelf) All(source provider.Source) (finds []Find) {
	for _, local := range s.packages() {
		if local.Source == source {
			finds = append(finds, Find{local, s})
		}
	}
	return finds
}

// Search returns the packages of the one version that an engine would take from some shelves.
func Search(want provider.Want, shelves ...*Shelf) (finds []Find) {
	var versions []string
	for _, shelf := range shelves {
		for _, find := range shelf.All(want.Source) {
			if find.Platform == want.Platform {
				finds, versions = append(finds, find), append(versions, find.Version)
			}
		}
	}
	chosen := want.Choose(versions)
	return slices.DeleteFunc(finds, func(f Find) bool { return f.Version != chosen })
}

// Hashes returns the package's h1: hash and, if it is packed, its zh: hash.
func (f Find) Hashes() ([]string, error) {
	name, err := filepath.Rel(f.shelf.dir, f.Path)
	if err != nil {
		return nil, err
	}
	if !f.Packed {
		dir, err := fs.Sub(f.shelf.files, name)
		if err != nil {
			return nil, err
		}
		h1, err := provider.HashDir(f.Source, dir)
		return []string{h1}, err
	}
	file, err := f.shelf.files.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	archive, ok := file.(io.ReaderAt)
	if !ok {
		return nil, fmt.Errorf("%s is not a plain file", f.Path)
	}
	sum := sha256.New()
	length, err := io.Copy(sum, file)
	if err != nil {
		return nil, err
	}
	h1, err := provider.HashZip(f.Source, archive, length)
	return []string{h1, fmt.Sprintf("zh:%x", sum.Sum(nil))}, err
}

// MakeExecutable mends the programs of a package beneath root, whose modes an upload from Windows loses.
func (f Find) MakeExecutable(root *os.Root) {
	dir, _ := filepath.Rel(root.Name(), f.Path)
	programs, _ := fs.Glob(root.FS(), filepath.Join(dir, "terraform-provider-*"))
	for _, program := range programs {
		_ = root.Chmod(program, 0o755) // the engine says so if it cannot run one
	}
}

// Checks reports whether a lock file has hashes that a package must match.
func Checks(lock tfconfig.Lock, p provider.Package) bool {
	return lock[p.Source].Version == p.Version && len(lock[p.Source].Hashes) > 0
}

var versionNumbers = regexp.MustCompile(`(\d+)(?:\.(\d+))?(?:\.(\d+))?(-[\w.-]+)?`)

// StandInVersion returns a version under which init accepts a development override, which has
// none. Most engines insist on installing a provider that they will not use.
func StandInVersion(want provider.Want) string {
	candidates := []string{want.Version, "0.0.1"}
	for _, parts := range versionNumbers.FindAllStringSubmatch(want.Versions(), -1) {
		var n [3]int
		for i := range n {
			n[i], _ = strconv.Atoi(parts[i+1]) // a part that is left out is zero
		}
		candidates = append(candidates, fmt.Sprintf("%d.%d.%d%s", n[0], n[1], n[2], parts[4]), fmt.Sprintf("%d.%d.%d", n[0], n[1], n[2]+1))
	}
	return want.Choose(candidates)
}
