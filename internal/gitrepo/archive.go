package gitrepo

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"time"

	"github.com/headland-iac/headland/internal/platform/errs"
)

// Archive writes a commit as a tar.gz, less what .terraformignore excludes. Files
// are as committed, whatever .gitattributes says, and the same commit gives the
// same bytes. Submodules are fetched if asked for, and else are empty directories.
func (r *Repo) Archive(ctx context.Context, commit string, submodules bool, w io.Writer) error {
	return r.pack(ctx, commit, packing{submodules: submodules}, w)
}

// Export is Archive for someone else's module, as an engine would clone it: with its
// submodules, and with no regard to .terraformignore. Links that lead outside are left out.
func (r *Repo) Export(ctx context.Context, commit string, w io.Writer) error {
	return r.pack(ctx, commit, packing{submodules: true, cloned: true}, w)
}

type packing struct{ submodules, cloned bool }

func (r *Repo) pack(ctx context.Context, commit string, wanted packing, w io.Writer) (err error) {
	defer r.heal(ctx, &err)
	if err := r.require(ctx, commit); err != nil {
		return err
	}
	about, err := r.describe(ctx, commit)
	if err != nil {
		return err
	}
	p := packer{wanted: wanted, tree: newTree(), files: &blobs{repo: r}, modified: about.Time}
	defer p.files.close()
	links, err := p.tree.graft(ctx, p.files, ".", commit)
	if err != nil {
		return err
	}
	if !wanted.cloned {
		if p.rules, err = p.tree.ignoreRules(ctx, p.files); err != nil {
			return err
		}
	}
	if wanted.submodules {
		origin, err := parseAddress(r.remote.URL)
		if err != nil {
			return err
		}
		if err := p.addSubmodules(ctx, superproject{address: origin, dir: "."}, links); err != nil {
			return err
		}
	}

	packed := gzip.NewWriter(w)
	p.out = tar.NewWriter(packed)
	if err := p.writeChildren(ctx, p.tree["."]); err != nil {
		return err
	}
	return errs.First(p.out.Close(), packed.Close())
}

// A packer is the work of one Archive.
type packer struct {
	wanted     packing
	tree       tree
	rules      ignoreRules
	files      *blobs
	modified   time.Time
	out        *tar.Writer
	unpacked   int64
	submodules int
}

func (p *packer) writeChildren(ctx context.Context, dir *entry) error {
	for _, e := range dir.children {
		write := p.writeFile
		switch e.kind {
		case kindDir, kindSubmodule:
			write = p.writeDir
		case kindLink:
			write = p.writeLink
		case kindFile:
		}
		if err := write(ctx, e); err != nil {
			return err
		}
	}
	return nil
}

func (p *packer) writeDir(ctx context.Context, dir *entry) error {
	excluded, final := p.rules.dir(dir.path)
	if final {
		return nil
	}
	if !excluded {
		if err := p.out.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: dir.path + "/", Mode: 0o755, ModTime: p.modified}); err != nil {
			return err
		}
	}
	return p.writeChildren(ctx, dir)
}

func (p *packer) writeLink(_ context.Context, link *entry) error {
	if excluded, _ := p.rules.match(link.path); excluded {
		return nil
	}
	if _, err := p.tree.resolve(link.path, nil); err != nil && p.wanted.cloned {
		return nil
	} else if errors.Is(err, errOutside) {
		return errs.New(errs.Invalid, "%.300q is a link to %.300q, which %v: remove it, or list it in %s", link.path, link.target, err, ignoreFile)
	}
	if link.target == "" || errs.Scrub(link.target) != link.target {
		return errs.New(errs.Invalid, "%.300q is a link whose target is empty or is not text", link.path)
	}
	return p.out.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: link.path, Linkname: link.target, Mode: 0o777, ModTime: p.modified})
}

func (p *packer) writeFile(ctx context.Context, file *entry) error {
	if excluded, _ := p.rules.match(file.path); excluded {
		return nil
	}
	header := &tar.Header{Typeflag: tar.TypeReg, Name: file.path, Mode: 0o644, ModTime: p.modified}
	if file.executable {
		header.Mode = 0o755
	}
	return p.files.copy(ctx, file.id, func(length int64) (io.Writer, error) {
		limit := p.files.repo.store.limits.Unpacked
		if p.unpacked += length; p.unpacked > int64(limit) {
			return nil, limit.Exceeded("the commit, less what " + ignoreFile + " excludes,")
		}
		header.Size = length
		return p.out, p.out.WriteHeader(header)
	})
}
