package gitrepo

import (
	"context"
	"errors"
	"path"
	"strings"

	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/size"
)

const (
	maxSubmodules     = 100
	maxSubmoduleDepth = 5
	maxGitmodules     = size.MB
)

// A superproject is a repository that has submodules, and may itself be one.
type superproject struct {
	address address
	dir     string
	depth   int
}

// addSubmodules fetches submodules, into the same cache, and adds their files.
func (p *packer) addSubmodules(ctx context.Context, parent superproject, links []*entry) error {
	if len(links) == 0 {
		return nil
	}
	urls, err := p.submoduleURLs(ctx, parent.dir)
	if err != nil {
		return err
	}
	for _, link := range links {
		// One that .gitmodules does not list was added by accident, and a clone leaves it empty too.
		if _, ignored := p.rules.dir(link.path); ignored || urls[link.path] == "" {
			continue
		}
		if p.submodules++; p.submodules > maxSubmodules || parent.depth == maxSubmoduleDepth {
			return errs.New(errs.TooLarge, "submodule %.300q passes the limit of %d submodules, nested %d deep", link.path, maxSubmodules, maxSubmoduleDepth)
		}
		origin, err := p.files.repo.fetchSubmodule(ctx, parent.address, urls[link.path], link.id)
		if code := errs.CodeOf(err); code != errs.Internal {
			return errs.New(code, "submodule %.300q: %v", link.path, err)
		}
		if err != nil {
			return err
		}
		nested, err := p.tree.graft(ctx, p.files, link.path, link.id)
		if err != nil {
			return err
		}
		if err := p.addSubmodules(ctx, superproject{origin, link.path, parent.depth + 1}, nested); err != nil {
			return err
		}
	}
	return nil
}

func (r *Repo) fetchSubmodule(ctx context.Context, parent address, url, commit string) (address, error) {
	target, err := parent.submodule(url)
	if err != nil {
		return address{}, err
	}
	// People write git@host:path for themselves, and a forge serves the same path to a token.
	if own, _ := parseAddress(r.remote.URL); target.scheme == "ssh" && target.host == own.host && own.scheme != "ssh" && r.remote.SSHKey == "" {
		target = address{scheme: own.scheme, host: own.host, port: own.port, path: path.Join("/", target.path)}
	}
	if err = r.fetchFrom(ctx, target, []Want{{Commit: commit}}); errors.Is(err, ErrGone) {
		err = errs.New(errs.Invalid, "the repository %s does not have commit %.12s; it may not have been pushed", target, commit)
	}
	return target, err
}

// submoduleURLs reads the .gitmodules in dir, and returns its URLs by their paths.
func (p *packer) submoduleURLs(ctx context.Context, dir string) (map[string]string, error) {
	file := p.tree[path.Join(dir, ".gitmodules")]
	if file == nil || file.kind != kindFile {
		return nil, nil
	}
	text, err := p.files.read(ctx, file.id, maxGitmodules)
	if errors.Is(err, errTooLong) {
		return nil, maxGitmodules.Exceeded(".gitmodules")
	}
	if err != nil {
		return nil, err
	}
	listing, err := p.files.repo.run(ctx, command{args: []string{"config", "--file=-", "--no-includes", "--list", "-z"}, stdin: plainText(text), detached: true})
	if f, ok := errors.AsType[*failure](err); ok {
		return nil, errs.New(errs.Invalid, "%.300q cannot be read: Git said %q", file.path, f.complaint)
	}
	values := map[string]string{}
	for _, record := range records(listing) {
		key, value, _ := strings.Cut(record, "\n")
		values[key] = value
	}
	urls := map[string]string{}
	for _, record := range records(listing) {
		key, value, _ := strings.Cut(record, "\n")
		if section, ok := strings.CutSuffix(key, ".path"); ok && strings.HasPrefix(section, "submodule.") {
			urls[path.Join(dir, value)] = values[section+".url"]
		}
	}
	return urls, err
}
