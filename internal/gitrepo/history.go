package gitrepo

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/platform/errs"
)

// Commit describes a commit. Subject and Author are one line of valid text each.
type Commit struct {
	ID, Tree, Subject, Author string
	// Time is when it was committed.
	Time time.Time
}

// Commit returns a commit from the cache, or [ErrGone].
func (r *Repo) Commit(ctx context.Context, id string) (_ Commit, err error) {
	defer r.heal(ctx, &err)
	if err := r.require(ctx, id); err != nil {
		return Commit{}, err
	}
	return r.describe(ctx, id)
}

func (r *Repo) describe(ctx context.Context, id string) (Commit, error) {
	output, err := r.git(ctx, "rev-list", "--max-count=1", "--no-commit-header", "--format=%T%x00%ct%x00%an%x00%s", id, "--")
	if err != nil {
		return Commit{}, err
	}
	fields := strings.SplitN(output, "\x00", 4)
	if len(fields) < 4 {
		return Commit{}, fmt.Errorf("reading commit %s: %w", id, errDamaged)
	}
	// Git accepts dates that nothing else can hold. They read as 1970.
	seconds, err := strconv.ParseUint(fields[1], 10, 33)
	if err != nil {
		seconds = 0
	}
	return Commit{ID: id, Tree: fields[0], Time: time.Unix(int64(seconds), 0).UTC(), Author: oneLine(fields[2]), Subject: oneLine(fields[3])}, nil
}

// IsAncestor reports whether descendant is ancestor or comes after it.
func (r *Repo) IsAncestor(ctx context.Context, ancestor, descendant string) (_ bool, err error) {
	defer r.heal(ctx, &err)
	if err := r.require(ctx, ancestor, descendant); err != nil {
		return false, err
	}
	base, err := r.mergeBase(ctx, ancestor, descendant)
	return base == ancestor, err
}

// mergeBase returns "" for commits that share no history.
func (r *Repo) mergeBase(ctx context.Context, a, b string) (string, error) {
	base, err := r.git(ctx, "merge-base", a, b)
	if saidNo(err) {
		return "", nil
	}
	return strings.TrimSpace(base), err
}

// Conflict is the error of a merge that needs a person.
type Conflict struct {
	Paths []string
}

func (c *Conflict) Error() string {
	const shown = 10
	if len(c.Paths) == 0 {
		return "the branches conflict"
	}
	text := "the branches conflict in " + oneLine(strings.Join(c.Paths[:min(shown, len(c.Paths))], ", "))
	if len(c.Paths) > shown {
		text += fmt.Sprintf(" and %d more", len(c.Paths)-shown)
	}
	return text
}

// Merge returns a commit of head merged into base, or a [*Conflict]. If one
// contains the other, that is the result. Otherwise it exists only in this cache,
// but merging again gives the same id on any replica.
func (r *Repo) Merge(ctx context.Context, base, head string) (commit string, err error) {
	defer r.heal(ctx, &err)
	if err := r.require(ctx, base, head); err != nil {
		return "", err
	}
	switch common, err := r.mergeBase(ctx, base, head); {
	case err != nil:
		return "", err
	case common == "":
		return "", errs.New(errs.Invalid, "commits %.12s and %.12s share no history, so they cannot be merged", base, head)
	case common == base:
		return head, nil
	case common == head:
		return base, nil
	}

	output, err := r.git(ctx, "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", base, head)
	tree, conflicts, _ := strings.Cut(output, "\x00")
	if saidNo(err) && commitID.MatchString(tree) {
		return "", &Conflict{Paths: slices.Compact(records(conflicts))}
	}
	if err != nil {
		return "", err
	}
	tip, err := r.describe(ctx, head)
	if err != nil {
		return "", err
	}
	author := fmt.Sprintf("Headland <headland@invalid> %d +0000", tip.Time.Unix())
	text := fmt.Sprintf("tree %s\nparent %s\nparent %s\nauthor %s\ncommitter %[4]s\n\nMerge %.12[3]s into %.12[2]s\n", tree, base, head, author)
	commit, err = r.run(ctx, command{args: []string{"hash-object", "-t", "commit", "-w", "--stdin"}, stdin: text})
	return strings.TrimSpace(commit), err
}

// Changed lists the files, links and submodules that differ between two commits.
// A file that moved is listed under both names.
func (r *Repo) Changed(ctx context.Context, from, to string) (_ []string, err error) {
	defer r.heal(ctx, &err)
	if err := r.require(ctx, from, to); err != nil {
		return nil, err
	}
	output, err := r.git(ctx, "diff-tree", "-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none", from, to, "--")
	if err != nil {
		return nil, err
	}
	return records(output), nil
}

// records splits the output of a command that was given -z.
func records(output string) []string {
	return strings.FieldsFunc(output, func(r rune) bool { return r == 0 })
}
