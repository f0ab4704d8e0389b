package gitrepo

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/size"
)

const (
	maxLinkTarget = 4 * size.KB
	maxLinkHops   = 40 // as in Linux
)

type kind int

const (
	kindDir kind = iota
	kindFile
	kindLink
	kindSubmodule // one whose files have not been added
)

// An entry is something in a commit, at its real path: no ancestor is a link.
type entry struct {
	kind       kind
	path       string // "." for the root
	id         string
	executable bool
	target     string   // of a link
	children   []*entry // in Git's order
}

// A tree holds a commit's entries by their paths.
type tree map[string]*entry

func newTree() tree { return tree{".": {path: "."}} }

// graft adds a commit's entries beneath dir, and returns the submodules among them.
func (t tree) graft(ctx context.Context, files *blobs, dir, commit string) (submodules []*entry, err error) {
	listing, err := files.repo.git(ctx, "ls-tree", "-r", "-t", "-z", commit)
	if err != nil {
		return nil, err
	}
	if limit := files.repo.store.limits.Files; len(t)-1+strings.Count(listing, "\x00") > limit {
		return nil, errs.New(errs.TooLarge, "the commit holds more than the limit of %d files", limit)
	}
	t[dir].kind = kindDir
	for _, record := range records(listing) {
		about, name, _ := strings.Cut(record, "\t")
		mode, _, _ := strings.Cut(about, " ")
		e := &entry{path: path.Join(dir, name), id: about[strings.LastIndexByte(about, ' ')+1:]}
		parent := t[path.Dir(e.path)]
		if !fs.ValidPath(errs.Scrub(name)) || t[e.path] != nil || parent == nil || parent.kind != kindDir {
			return nil, errs.New(errs.Invalid, "the commit has a path that Git would not check out: %.300q", name)
		}
		switch mode {
		case "040000":
			e.kind = kindDir
		case "160000":
			e.kind, submodules = kindSubmodule, append(submodules, e)
		case "120000":
			e.kind = kindLink
			if e.target, err = files.read(ctx, e.id, maxLinkTarget); errors.Is(err, errTooLong) {
				return nil, errs.New(errs.Invalid, "the link %.300q has a target that is longer than %s", e.path, maxLinkTarget)
			} else if err != nil {
				return nil, err
			}
		default:
			e.kind, e.executable = kindFile, mode == "100755"
		}
		t[e.path], parent.children = e, append(parent.children, e)
	}
	return submodules, nil
}

var (
	errOutside = errors.New("leads outside the repository")
	errLoop    = errors.New("is a loop of links")
)

// resolve returns the real path of name, which need not exist, following links as
// the kernel would. If pass is not nil, it is told of each path on the way.
func (t tree) resolve(name string, pass func(path string)) (string, error) {
	at, hops := ".", 0
	for name != "" {
		var step string
		step, name, _ = strings.Cut(name, "/")
		if step == ".." && at == "." {
			return "", errOutside
		}
		at = path.Join(at, step)
		if pass != nil {
			pass(at)
		}
		if link := t[at]; link != nil && link.kind == kindLink {
			if hops++; hops > maxLinkHops {
				return "", errLoop
			}
			if path.IsAbs(link.target) {
				return "", errOutside
			}
			at, name = path.Dir(at), link.target+"/"+name
		}
	}
	return at, nil
}

// file returns the file that name leads to, or nil.
func (t tree) file(name string) *entry {
	if at, err := t.resolve(name, nil); err == nil && t[at] != nil && t[at].kind == kindFile {
		return t[at]
	}
	return nil
}
