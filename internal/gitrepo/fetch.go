package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/platform/errs"
)

// Refs is what a remote's names stand for.
type Refs struct {
	// Default is the default branch. It is empty if the repository is.
	Default string
	// Branches and Tags map short names to commits.
	Branches, Tags map[string]string
	// Other maps full names to commits.
	Other map[string]string
}

// Refs asks the remote for its branches and tags, and for the other refs that
// match a pattern such as refs/pull/*/head. It leaves out names that
// [CheckRefName] refuses.
func (r *Repo) Refs(ctx context.Context, other ...string) (Refs, error) {
	target, err := parseAddress(r.remote.URL)
	for _, pattern := range other {
		err = errs.First(err, checkFullRef(strings.ReplaceAll(pattern, "*", "x")))
	}
	if err != nil {
		return Refs{}, err
	}
	args := append([]string{"ls-remote", "--symref", "origin", "HEAD", "refs/heads/*", "refs/tags/*"}, other...)
	listing, err := r.call(ctx, target, command{args: args, detached: true})
	if err != nil {
		return Refs{}, blameRemote(target, err)
	}

	refs := Refs{Branches: map[string]string{}, Tags: map[string]string{}, Other: map[string]string{}}
	for line := range strings.Lines(listing) {
		value, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		name = strings.TrimSuffix(name, "^{}") // a tag's commit, which follows the tag
		if branch, ok := strings.CutPrefix(value, "ref: refs/heads/"); ok && name == "HEAD" && CheckRefName(branch) == nil {
			refs.Default = branch
		}
		if strings.HasPrefix(value, "ref: ") {
			continue
		}
		if !commitID.MatchString(value) {
			return Refs{}, unreadable(target, "its commits do not have SHA-1 ids, the only kind that is supported")
		}
		refs.add(name, value, other)
	}
	return refs, nil
}

func (refs Refs) add(name, commit string, other []string) {
	put := func(names map[string]string, name string) {
		if CheckRefName(name) == nil {
			names[name] = commit
		}
	}
	if branch, ok := strings.CutPrefix(name, "refs/heads/"); ok {
		put(refs.Branches, branch)
	}
	if tag, ok := strings.CutPrefix(name, "refs/tags/"); ok {
		put(refs.Tags, tag)
	}
	for _, pattern := range other {
		// As in Git, a star also matches slashes.
		if ok, _ := path.Match(strings.ReplaceAll(pattern, "/", " "), strings.ReplaceAll(name, "/", " ")); ok {
			put(refs.Other, name)
		}
	}
}

func blameRemote(target address, err error) error {
	if f, ok := errors.AsType[*failure](err); ok {
		return unreadable(target, "Git said %q", f.complaint)
	}
	return err
}

// Want is a commit to fetch.
type Want struct {
	// Ref is the full name of a ref that leads to the commit, if one is known. It
	// is needed for remotes that serve nothing by its id.
	Ref    string
	Commit string
}

// Fetch brings commits and their history into the cache: in one fetch, or in none
// if they are there. If some are gone it fetches the rest, and returns [ErrGone].
func (r *Repo) Fetch(ctx context.Context, wants ...Want) error {
	target, err := parseAddress(r.remote.URL)
	if err != nil {
		return err
	}
	return r.fetchFrom(ctx, target, wants)
}

func (r *Repo) fetchFrom(ctx context.Context, target address, wants []Want) error {
	if len(wants) == 0 {
		return nil
	}
	f := fetch{Repo: r, target: target}
	for _, want := range wants {
		if err := checkCommits(want.Commit); err != nil {
			return err
		}
		if want.Ref != "" {
			if err := checkFullRef(want.Ref); err != nil {
				return err
			}
			f.refs = append(f.refs, want.Ref)
		}
		f.commits = append(f.commits, want.Commit)
	}
	slices.Sort(f.commits)
	slices.Sort(f.refs)
	f.commits, f.refs = slices.Compact(f.commits), slices.Compact(f.refs)
	if missing, err := r.incomplete(ctx, f.commits); err == nil && len(missing) == 0 {
		return nil
	}

	var err error
	if f.held, err = r.lock(ctx); err != nil {
		return fmt.Errorf("locking the repository's cache: %w", err)
	}
	defer f.held.Close()
	err = f.attempt(ctx)
	if _, failed := errors.AsType[*failure](err); failed && (!f.calledRemote || r.damaged(ctx)) {
		if err = os.RemoveAll(r.gitDir()); err == nil {
			err = f.attempt(ctx)
		}
	}
	return blameRemote(target, err)
}

// A fetch is the work of one Fetch under the cache's lock.
type fetch struct {
	*Repo
	target        address
	commits, refs []string
	held          *os.File
	calledRemote  bool
}

func (f *fetch) attempt(ctx context.Context) error {
	if err := f.tidy(ctx, f.held); err != nil {
		return err
	}
	missing, err := f.incomplete(ctx, f.commits)
	if err != nil || len(missing) == 0 {
		return err
	}
	f.calledRemote = true
	if err = f.byID(ctx, missing...); refusedID(err) {
		err = f.roundabout(ctx, missing)
	}
	if err != nil {
		return err
	}
	return f.require(ctx, f.commits...)
}

// roundabout is for a remote that refused an id: one of the commits is gone, or
// the remote serves only what its refs name.
func (f *fetch) roundabout(ctx context.Context, wanted []string) error {
	// Patterns, because a plain name that has been deleted would fail the fetch.
	refspecs := []string{"+refs/heads/*:refs/remote/heads/*", "+refs/tags/*:refs/remote/tags/*"}
	for _, ref := range f.refs {
		if !strings.HasPrefix(ref, "refs/heads/") && !strings.HasPrefix(ref, "refs/tags/") {
			refspecs = append(refspecs, "+"+ref+"*:refs/remote/"+strings.TrimPrefix(ref, "refs/")+"*")
		}
	}
	if err := f.download(ctx, refspecs, "--prune"); err != nil {
		return err
	}
	missing, err := f.incomplete(ctx, wanted)
	if err != nil || len(wanted) == 1 {
		return err
	}
	// A remote may still have a commit that no ref leads to.
	for _, commit := range missing {
		if err := f.byID(ctx, commit); err != nil && !refusedID(err) {
			return err
		}
	}
	return nil
}

func (f *fetch) byID(ctx context.Context, commits ...string) error {
	var refspecs []string
	for _, commit := range commits {
		refspecs = append(refspecs, "+"+commit+":"+pins+commit)
	}
	return f.download(ctx, refspecs)
}

func (f *fetch) download(ctx context.Context, refspecs []string, options ...string) error {
	args := slices.Concat([]string{"fetch", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--stdin"}, options, []string{"origin"})
	_, err := f.call(ctx, f.target, command{args: args, stdin: lines(refspecs), lock: f.held})
	return err
}

// refusedID reports whether a fetch by id may have failed over the id. Remotes
// word that in many ways, so this excludes only a download that began.
func refusedID(err error) bool {
	f, ok := errors.AsType[*failure](err)
	return ok && !strings.Contains(f.complaint, "index-pack")
}

func lines(items []string) string { return strings.Join(items, "\n") + "\n" }
