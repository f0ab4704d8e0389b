package workspace

import (
	"cmp"
	"context"
	"slices"

	"github.com/headland-iac/headland/internal/platform/db"
)

// selectParts gathers from several tables what belongs to the workspaces w, so that a page needs one statement for it.
const selectParts = `SELECT w.id AS workspace, 'tag' AS part, t.id, t.key, t.value, 0 AS number FROM w JOIN workspace_tags t ON t.workspace_id = w.id
	UNION ALL SELECT w.id, 'project tag', t.id, t.key, t.value, 0 FROM w JOIN project_tags t ON t.project_id = w.project_id
	UNION ALL SELECT w.id, 'variable', v.id, '', '', v.created_at FROM w JOIN variables v ON v.workspace_id = w.id
	UNION ALL SELECT w.id, 'assessment', a.id, '', '', 0 FROM w JOIN assessments a ON a.workspace_id = w.id AND a.is_current
	UNION ALL SELECT w.id, 'runs', coalesce((SELECT id FROM configuration_versions WHERE workspace_id = w.id AND status = 'uploaded' AND ` + lasting + `),
			(SELECT id FROM configuration_versions WHERE workspace_id = w.id AND status = 'pending' AND ` + lasting + `), ''), '', '',
		(SELECT count(*) FROM runs WHERE workspace_id = w.id AND source <> 'headland-assessment') FROM w`

// lasting picks the newest configuration version that is not for one plan only.
const lasting = `NOT speculative AND NOT provisional ORDER BY created_at DESC LIMIT 1`

// A part is a row of selectParts.
type part struct {
	Workspace, Part string
	Tag
	Number int64
}

type parts []*part

// describe fills in the tags and summaries of workspaces.
func describe(ctx context.Context, r db.Reader, workspaces ...*Workspace) error {
	_, workspaceIDs := db.Index(workspaces, idOf)
	found, err := loadParts(ctx, r, workspaceIDs)
	found.fill(workspaces)
	return err
}

func loadParts(ctx context.Context, r db.Reader, workspaceIDs []string) (parts, error) {
	found, err := db.With[*part](ctx, r, "w", `SELECT id, project_id FROM workspaces`, db.In(new(db.Filter), "id", workspaceIDs), selectParts)
	// Tags by key and variables by age, which costs more in SQL.
	slices.SortFunc(found, func(a, b *part) int { return cmp.Or(cmp.Compare(a.Number, b.Number), cmp.Compare(a.Key, b.Key)) })
	return found, err
}

func (all parts) fill(workspaces []*Workspace) {
	byID, _ := db.Index(workspaces, idOf)
	for _, p := range all {
		w := byID[p.Workspace]
		if w == nil {
			continue // it was deleted between the two reads
		}
		switch p.Part {
		case "tag":
			w.Tags = append(w.Tags, p.Tag)
		case "project tag":
			w.InheritedTags = append(w.InheritedTags, p.Tag)
		case "variable":
			w.VariableIDs = append(w.VariableIDs, p.ID)
		case "assessment":
			w.AssessmentID = db.Ref(p.ID)
		case "runs":
			w.ConfigurationID, w.RunCount = db.Ref(p.ID), int(p.Number)
		}
	}
	for _, w := range workspaces {
		w.setTags(w.Tags, w.InheritedTags)
	}
}
