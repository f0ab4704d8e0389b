package workspace

import (
	"context"
	"strings"

	"github.com/headland-iac/headland/internal/platform/db"
)

// No index of the names can find text in the middle of one, so each name is also listed
// under its grams: every three adjacent characters. A match has all the grams of the
// pattern, and one that few names have leaves few to compare.
const (
	gramLength = 3
	// mostCandidates is how many names may have a gram that counts as rare.
	mostCandidates = 200
)

// indexName lists a workspace under the grams of the name in its row.
func (w *Workspace) indexName(ctx context.Context, tx *db.Tx) error {
	if err := tx.Exec(ctx, `DELETE FROM name_grams WHERE workspace_id = $1`, w.ID); err != nil {
		return err
	}
	return tx.Exec(ctx, `WITH RECURSIVE tails (tail, id) AS (
			SELECT lower(name), id FROM workspaces WHERE id = $1
			UNION ALL SELECT substr(tail, 2), id FROM tails WHERE length(tail) > $2)
		INSERT INTO name_grams (gram, workspace_id) SELECT DISTINCT substr(tail, 1, $2), id FROM tails`, w.ID, gramLength)
}

// matchName adds the condition that a workspace's name matches pattern.
func matchName(ctx context.Context, r db.Reader, filter *db.Filter, pattern string) error {
	filter.Match("w.name", pattern)
	all := grams(pattern)
	if len(all) == 0 {
		return nil
	}
	// Four tries bound the cost of a long pattern, and names tend to differ at their ends.
	// The OFFSET tells a rare gram from a common one without counting all that have it.
	last := len(all) - 1
	rare, err := db.Find[string](ctx, r, `SELECT column1 FROM (VALUES (lower($1)), (lower($2)), (lower($3)), (lower($4))) tried
		WHERE (SELECT 1 FROM name_grams WHERE gram = column1 LIMIT 1 OFFSET $5) IS NULL LIMIT 1`,
		all[last], all[0], all[last*2/3], all[last/3], mostCandidates)
	if rare != nil {
		filter.StartFrom(`w.id IN (SELECT workspace_id FROM name_grams WHERE gram = ?)`, *rare)
	}
	return err
}

func grams(pattern string) (all []string) {
	for literal := range strings.SplitSeq(pattern, "*") {
		for rest := []rune(literal); len(rest) >= gramLength; rest = rest[1:] {
			all = append(all, string(rest[:gramLength]))
		}
	}
	return all
}
