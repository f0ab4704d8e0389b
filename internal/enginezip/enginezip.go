// Package enginezip names the builds of the engines, and checks and makes the
// zip archives in which they travel.
package enginezip

import (
	"archive/zip"
	"compress/flate"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/mod/sumdb/dirhash"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/archive"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/provider"
)

// Package is one version of an engine, built for one platform.
type Package struct {
	agentproto.Build
	// Platform is OS_ARCH.
	Platform string
}

// ParsePackage checks the parts of a package's name.
func ParsePackage(engine, version, platform string) (Package, error) {
	p := Package{agentproto.Build{Engine: agentproto.Engine(engine), Version: version}, platform}
	if !p.Engine.Known() {
		return Package{}, errs.New(errs.Invalid, "%.40q is not an engine: name tofu or terraform", engine)
	}
	if err := errs.First(provider.CheckVersion(version), provider.CheckPlatform(platform)); err != nil {
		return Package{}, err
	}
	if err := p.CheckFloor(); err != nil {
		return Package{}, errs.New(errs.Invalid, "%v", err)
	}
	return p, nil
}

func (p Package) String() string { return p.Build.String() + " for " + p.Platform }

// A browser may have added to the name of a second download.
var publishedName = regexp.MustCompile(`^(tofu|terraform)_([^_]+)_([a-z0-9]+_[a-z0-9]+)\b.*\.zip$`)

// Guess returns as much as the name of a file tells, unchecked: all of a
// publisher's zip, and the engine of a bare program.
func Guess(filename string) (engine, version, platform string) {
	if parts := publishedName.FindStringSubmatch(filename); parts != nil {
		return parts[1], parts[2], parts[3]
	}
	if agentproto.Engine(filename).Known() {
		return filename, "", ""
	}
	return "", "", ""
}

// Hashes identify what is in an archive.
type Hashes struct {
	// Content is the h1: hash of all files, and Program the SHA-256 of the engine alone.
	Content, Program string
}

// Hash reads all of the package's archive. It fails for one that is damaged, is
// unsafe to unpack, or has no program for the package's platform.
func (p Package) Hash(content *io.SectionReader) (Hashes, error) {
	files, err := archive.OpenZip(content, content.Size())
	if err != nil {
		return Hashes{}, err
	}
	if files[string(p.Engine)] == nil {
		return Hashes{}, fmt.Errorf("it has no program named %s", p.Engine)
	}
	program, start := sha256.New(), new(header)
	h1, err := dirhash.Hash1(files.Names(), func(name string) (io.ReadCloser, error) {
		file, err := files[name].Open()
		if err != nil || name != string(p.Engine) {
			return file, err
		}
		return struct {
			io.Reader
			io.Closer
		}{io.TeeReader(file, io.MultiWriter(program, start)), file}, nil
	})
	if err != nil {
		return Hashes{}, fmt.Errorf("it is damaged: %w", err)
	}
	return Hashes{h1, hex.EncodeToString(program.Sum(nil))}, p.checkPlatform(start.platform())
}

// checkPlatform lets pass what cannot be told. The BSDs' programs look like Linux's.
func (p Package) checkPlatform(found string) error {
	system, architecture, _ := strings.Cut(p.Platform, "_")
	if system != "darwin" {
		system = "linux"
	}
	if found != "" && found != system+"_"+architecture {
		return fmt.Errorf("its program is for %s, not %s", found, p.Platform)
	}
	return nil
}

// IsZip reports whether a file starts as a zip archive does.
func IsZip(file io.ReaderAt) bool { return strings.HasPrefix(string(headerOf(file).bytes), "PK") }

// Pack writes the archive of a bare program.
func (p Package) Pack(w io.Writer, program *io.SectionReader) error {
	if err := errs.First(checkWhole(program), p.checkPlatform(PlatformOf(program))); err != nil {
		return err
	}
	packed, file := zip.NewWriter(w), &zip.FileHeader{Name: string(p.Engine), Method: zip.Deflate}
	packed.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, flate.BestSpeed) })
	file.SetMode(0o755)
	entry, err := packed.CreateHeader(file)
	if err != nil {
		return err
	}
	_, err = io.Copy(entry, io.NewSectionReader(program, 0, program.Size()))
	return errors.Join(err, packed.Close())
}
