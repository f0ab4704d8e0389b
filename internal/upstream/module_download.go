package upstream

import (
	"archive/tar"
	"archive/zip"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/archive"
	"github.com/headland-iac/headland/internal/gitrepo"
	"github.com/headland-iac/headland/internal/module"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/lazyre"
	"github.com/headland-iac/headland/internal/platform/outbound"
	"github.com/headland-iac/headland/internal/platform/size"
)

// Means are what the download of a module works with.
type Means struct {
	// Network is Git's way out.
	Network *outbound.Network
	// ScratchDir has the module's files while they are packed. Empty means the system's.
	ScratchDir string
	// Limit bounds what is received, and what is written.
	Limit size.Bytes
}

// Download writes the whole package to w as [module.Pack] does, and returns its
// [module.Hash]. If it fails, what was written must not be used.
func (l *Location) Download(ctx context.Context, w io.Writer, means Means) (contentHash string, err error) {
	scratch, err := newScratch(means.ScratchDir)
	if err != nil {
		return "", fmt.Errorf("making room for the module: %w", err)
	}
	defer os.RemoveAll(scratch)
	files := filepath.Join(scratch, "files")
	if err := l.unpack(ctx, scratch, files, means); err != nil {
		return "", err
	}
	packed, err := os.Create(filepath.Join(scratch, "packed"))
	if err != nil {
		return "", err
	}
	defer packed.Close()
	length, err := l.pack(packed, files)
	if err == nil {
		contentHash, err = module.Hash(packed, length, l.Subdir)
	}
	if err != nil {
		return "", l.unusable(err)
	}
	_, err = io.Copy(w, means.Limit.Limit(io.NewSectionReader(packed, 0, length), "the module's archive"))
	return contentHash, err
}

func (l *Location) unusable(err error) error {
	return fmt.Errorf("the package from %s was refused: %w", l.url.Host, err)
}

// newScratch also clears away what a process that was killed left there.
func newScratch(parent string) (string, error) {
	const pattern = ".headland-module-*"
	parent = cmp.Or(parent, os.TempDir())
	earlier, _ := fs.Glob(os.DirFS(parent), pattern) // the pattern is sound
	for _, name := range earlier {
		if info, err := os.Lstat(filepath.Join(parent, name)); err == nil && time.Since(info.ModTime()) > 24*time.Hour {
			os.RemoveAll(filepath.Join(parent, name))
		}
	}
	return os.MkdirTemp(parent, pattern)
}

// unpack makes the directory files, and fills it with what is at the location.
func (l *Location) unpack(ctx context.Context, scratch, files string, means Means) error {
	if err := os.Mkdir(files, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(files)
	if err != nil {
		return err
	}
	defer root.Close()
	received, err := os.Create(filepath.Join(scratch, "received"))
	if err != nil {
		return err
	}
	defer received.Close()
	if l.format == gitRepository {
		err = l.export(ctx, received, scratch, means)
	} else {
		err = l.receive(ctx, received, means.Limit)
	}
	length, seekErr := received.Seek(0, io.SeekCurrent)
	if err := errs.First(err, seekErr); err != nil {
		return err
	}

	content := io.NewSectionReader(received, 0, length)
	if l.format == zipArchive {
		err = archive.Pipe(func(w io.Writer) error { return zipToTar(w, content) }, func(r io.Reader) error { return archive.Unpack(r, root, module.Limits()) })
	} else {
		err = archive.Unpack(content, root, module.Limits())
	}
	if err != nil {
		return l.unusable(err)
	}
	return nil
}

func (l *Location) receive(ctx context.Context, w io.Writer, limit size.Bytes) error {
	hash := sha256.New()
	if _, err := l.client.copy(ctx, io.MultiWriter(w, hash), "the archive", l.url, limit); err != nil {
		return err
	}
	if sum := hex.EncodeToString(hash.Sum(nil)); l.sum != "" && sum != l.sum {
		return fmt.Errorf("the archive was altered: its checksum is %s, but the registry gave %.64q", sum, l.sum)
	}
	return nil
}

var commitID = lazyre.New(`^[0-9a-f]{40}$`)

func (l *Location) export(ctx context.Context, w io.Writer, scratch string, means Means) error {
	limits := gitrepo.Limits{Fetch: means.Limit, Unpacked: module.MaxUnpacked, Files: module.MaxFiles}
	repo := gitrepo.NewStore(scratch, means.Network, limits).Open("module", gitrepo.Remote{URL: l.url.String()})
	commit := strings.ToLower(l.ref)
	if !commitID.MatchString(commit) {
		refs, err := repo.Refs(ctx)
		if err != nil {
			return err
		}
		name := cmp.Or(l.ref, refs.Default)
		commit = cmp.Or(refs.Tags[strings.TrimPrefix(strings.TrimPrefix(name, "refs/"), "tags/")], refs.Branches[strings.TrimPrefix(name, "refs/heads/")])
	}
	err := gitrepo.ErrGone
	if commit != "" {
		err = repo.Fetch(ctx, gitrepo.Want{Commit: commit})
	}
	if errors.Is(err, gitrepo.ErrGone) {
		return fmt.Errorf("the repository %s%s has no tag, branch or commit %.100q", l.url.Host, l.url.Path, l.ref)
	} else if err != nil {
		return err
	}
	return repo.Export(ctx, commit, w)
}

func (l *Location) pack(packed *os.File, files string) (length int64, err error) {
	root, err := os.OpenRoot(files)
	if err != nil {
		return 0, err
	}
	defer root.Close()
	if l.wrapper != "" {
		matches, _ := fs.Glob(root.FS(), l.wrapper) // a faulty pattern matches nothing
		if len(matches) != 1 {
			return 0, fmt.Errorf("%.100q must match one directory in it, and matches %d", l.wrapper, len(matches))
		}
		if root, err = root.OpenRoot(matches[0]); err != nil {
			return 0, err
		}
		defer root.Close()
	}
	if err := module.Pack(packed, root); err != nil {
		return 0, err
	}
	return packed.Seek(0, io.SeekCurrent)
}

// zipToTar lets a zip archive be unpacked within the same limits as all others.
func zipToTar(w io.Writer, content *io.SectionReader) error {
	files, err := archive.OpenZip(content, content.Size())
	if err != nil {
		return err
	}
	packed, _ := gzip.NewWriterLevel(w, gzip.NoCompression) // the level is valid
	out := tar.NewWriter(packed)
	for _, name := range files.Names() {
		if err := copyEntry(out, name, files[name]); err != nil {
			return fmt.Errorf("its entry %.200q is damaged: %w", name, err)
		}
	}
	return errs.First(out.Close(), packed.Close())
}

func copyEntry(out *tar.Writer, name string, file *zip.File) error {
	content, err := file.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	if err := out.WriteHeader(&tar.Header{Name: name, Mode: int64(file.Mode().Perm()), Size: int64(file.UncompressedSize64)}); err != nil {
		return err
	}
	_, err = io.Copy(out, content)
	return err
}
