package tracker

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

// tagSet is the tags that match a pattern, the highest version first.
type tagSet struct {
	heads []head
	// marks stand for the heads. They have the commits, so that a tag that moved is new.
	marks  []string
	digest string
}

func (p *pass) matchingTags(_ context.Context, pattern string) (*tagSet, error) {
	matcher, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	set, order := &tagSet{}, map[string]string{}
	for tag, commit := range p.refs.Tags {
		if matcher.MatchString(tag) {
			set.heads, order[tag] = append(set.heads, head{tag: tag, commit: commit}), versionOrder(tag)
		}
	}
	slices.SortFunc(set.heads, func(a, b head) int { return cmp.Or(cmp.Compare(order[b.tag], order[a.tag]), cmp.Compare(b.tag, a.tag)) })
	for _, h := range set.heads {
		set.marks = append(set.marks, fmt.Sprintf("%s %.12s", h.tag, h.commit))
	}
	set.digest = id.Derive("tags", set.marks...)
	return set, nil
}

var digits = regexp.MustCompile(`[0-9]+`)

// versionOrder is a key that puts v1.10 after v1.9, and v2.0 after v2.0-rc1.
func versionOrder(tag string) string {
	padded := digits.ReplaceAllStringFunc(tag, func(n string) string { return strings.Repeat("0", max(0, 20-len(n))) + n })
	return padded + "-~"
}

// destinationOf is the highest tag that a workspace has not seen, or else the one that it is at.
func (s *tagSet) destinationOf(ctx context.Context, w *workspace.Workspace, seenTags memo[string, map[string]bool]) (destination, error) {
	if len(s.heads) == 0 {
		return destination{}, nil
	}
	if w.SeenTags != s.digest {
		seen, err := seenTags(ctx, w.SeenTags)
		if i := slices.IndexFunc(s.marks, func(mark string) bool { return !seen[mark] }); i >= 0 {
			return destination{s.heads[i], true, s}, err
		}
	}
	at := slices.IndexFunc(s.heads, func(h head) bool { return h.commit == w.Seen })
	return destination{s.heads[max(at, 0)], w.Seen == "", s}, nil
}

// seenTags returns the marks of a set that was kept.
func (p *pass) seenTags(ctx context.Context, digest string) (map[string]bool, error) {
	if digest == "" {
		return nil, nil
	}
	type row struct {
		Marks db.JSON[[]string] `db:"marks"`
	}
	found, err := db.Find[row](ctx, p.DB, `SELECT marks FROM tag_sets WHERE repository_id = $1 AND digest = $2`, p.link.ID, digest)
	if found == nil {
		return nil, errs.First(err, errOvertaken)
	}
	seen := make(map[string]bool, len(found.Marks.V))
	for _, mark := range found.Marks.V {
		seen[mark] = true
	}
	return seen, nil
}

// keep stores the set, and drops those that no workspace names any more.
func (s *tagSet) keep(ctx context.Context, tx *db.Tx, repositoryID string) error {
	return errs.First(
		tx.Exec(ctx, `INSERT INTO tag_sets (repository_id, digest, marks) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, repositoryID, s.digest, db.JSON[[]string]{V: s.marks}),
		tx.Exec(ctx, `DELETE FROM tag_sets WHERE repository_id = $1 AND digest NOT IN (SELECT seen_tags FROM workspaces WHERE repository_id = $1)`, repositoryID),
	)
}
