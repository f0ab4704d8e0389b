package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// pins holds a ref for each commit that was fetched. They keep it from being
	// collected, and tell the remote what need not be sent.
	pins    = "refs/pins/"
	maxPins = 500
	// maxPacks is the number of fetches between two collections of garbage.
	maxPacks = 50
)

// errDamaged means that the cache lacks something that it should have.
var errDamaged = errors.New("an object is missing or cut short")

// tidy readies the cache for a fetch. The caller holds the lock, so Git's own
// locks and temporary files were left by one that was killed.
func (r *Repo) tidy(ctx context.Context, lock *os.File) error {
	var bytes int64
	var packs int
	err := filepath.WalkDir(r.gitDir(), func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil // create reports what matters of it
		}
		base := entry.Name()
		if strings.HasSuffix(base, ".lock") || strings.HasSuffix(base, ".keep") || base == "gc.pid" || base == "packed-refs.new" ||
			filepath.Base(filepath.Dir(name)) == "pack" && !strings.HasPrefix(base, "pack-") {
			return os.Remove(name)
		}
		if strings.HasSuffix(base, ".pack") {
			packs++
		}
		if info, err := entry.Info(); err == nil {
			bytes += info.Size()
		}
		return nil
	})
	if err == nil && bytes > int64(r.store.limits.Cache) {
		packs, err = 0, os.RemoveAll(r.gitDir())
	}
	if err := errors.Join(err, r.create()); err != nil {
		return fmt.Errorf("preparing the repository's cache: %w", err)
	}
	if packs < maxPacks {
		return nil
	}
	return r.collect(ctx, lock)
}

// create makes a bare repository, or restores the fixed parts of one.
func (r *Repo) create() error {
	for _, dir := range []string{"objects", "refs"} {
		if err := os.MkdirAll(filepath.Join(r.gitDir(), dir), 0o700); err != nil {
			return err
		}
	}
	for name, content := range map[string]string{"config": "[core]\n\tbare = true\n", "HEAD": "ref: refs/heads/none\n"} {
		name = filepath.Join(r.gitDir(), name)
		if found, _ := os.ReadFile(name); string(found) == content {
			continue
		}
		// By renaming, since readers take no lock.
		if err := errors.Join(os.WriteFile(name+".lock", []byte(content), 0o600), os.Rename(name+".lock", name)); err != nil {
			return err
		}
	}
	return nil
}

// collect lets go of all but the newest commits, and packs the rest as one. What
// no ref leads to, such as a merge, stays for a week.
func (r *Repo) collect(ctx context.Context, lock *os.File) error {
	listing, err := r.git(ctx, "for-each-ref", "--sort=-committerdate", "--format=delete %(refname)", pins)
	if err != nil {
		return err
	}
	if deletions := slices.Collect(strings.Lines(listing)); len(deletions) > maxPins {
		if _, err := r.run(ctx, command{args: []string{"update-ref", "--stdin"}, stdin: strings.Join(deletions[maxPins:], ""), lock: lock}); err != nil {
			return err
		}
	}
	_, err = r.run(ctx, command{args: []string{"gc", "--quiet", "--cruft", "--prune=1.week.ago"}, lock: lock})
	return err
}

// absent returns those of the commits that the cache does not have.
func (r *Repo) absent(ctx context.Context, commits []string) ([]string, error) {
	if _, err := os.Stat(filepath.Join(r.gitDir(), "HEAD")); errors.Is(err, fs.ErrNotExist) {
		return commits, nil
	}
	listing, err := r.run(ctx, command{args: []string{"cat-file", "--batch-check=%(objectname) %(objecttype)"}, stdin: lines(commits)})
	return slices.DeleteFunc(slices.Clone(commits), func(id string) bool { return strings.Contains(listing, id+" commit\n") }), err
}

// incomplete is absent, but fails if a commit is there without all that it needs.
func (r *Repo) incomplete(ctx context.Context, commits []string) ([]string, error) {
	missing, err := r.absent(ctx, commits)
	if err != nil || len(missing) == len(commits) {
		return missing, err
	}
	present := slices.DeleteFunc(slices.Clone(commits), func(id string) bool { return slices.Contains(missing, id) })
	_, err = r.run(ctx, command{args: []string{"rev-list", "--quiet", "--objects", "--stdin", "--not", "--all"}, stdin: lines(present)})
	return missing, err
}

// require checks that ids are well formed and name commits in the cache.
func (r *Repo) require(ctx context.Context, ids ...string) error {
	if err := checkCommits(ids...); err != nil {
		return err
	}
	missing, err := r.absent(ctx, ids)
	if err == nil && len(missing) > 0 {
		return fmt.Errorf("commit %.12s: %w", missing[0], ErrGone)
	}
	return err
}

func (r *Repo) damaged(ctx context.Context) bool {
	_, err := r.git(ctx, "fsck", "--no-dangling", "--no-progress")
	_, failed := errors.AsType[*failure](err)
	return failed
}

// heal is deferred by readers. If they failed because the cache is damaged, it
// deletes the cache, so that the next Fetch makes a sound one.
func (r *Repo) heal(ctx context.Context, err *error) {
	if _, failed := errors.AsType[*failure](*err); !failed && !errors.Is(*err, errDamaged) {
		return
	}
	lock, lockErr := r.lock(ctx)
	if lockErr != nil {
		return
	}
	defer lock.Close()
	if r.damaged(ctx) {
		*err = errors.Join(fmt.Errorf("the repository's cache was damaged, and will be fetched anew: %w", *err), os.RemoveAll(r.gitDir()))
	}
}
