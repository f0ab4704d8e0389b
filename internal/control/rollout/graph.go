package rollout

import (
	"context"
	"slices"

	"github.com/headland-iac/headland/internal/platform/db"
)

// Graph is the run triggers among one repository's workspaces. It has no cycle,
// since a trigger that would make one is refused.
type Graph struct {
	sources, dependents map[string][]string
}

// LoadGraph returns a repository's.
func LoadGraph(ctx context.Context, r db.Reader, repositoryID string) (Graph, error) {
	type edge struct {
		From string `db:"source_id"`
		To   string `db:"workspace_id"`
	}
	edges, err := db.Select[edge](ctx, r, `SELECT t.source_id, t.workspace_id FROM run_triggers t
		JOIN workspaces s ON s.id = t.source_id JOIN workspaces w ON w.id = t.workspace_id
		WHERE s.repository_id = $1 AND w.repository_id = $1 ORDER BY lower(w.name), lower(s.name)`, repositoryID)
	g := Graph{sources: map[string][]string{}, dependents: map[string][]string{}}
	for _, e := range edges {
		g.sources[e.To], g.dependents[e.From] = append(g.sources[e.To], e.From), append(g.dependents[e.From], e.To)
	}
	return g, err
}

// Upstream returns the workspaces on which some depend, however indirectly.
func (g Graph) Upstream(workspaceIDs ...string) []string { return reach(g.sources, workspaceIDs) }

// Downstream returns the workspaces that depend on some, however indirectly.
func (g Graph) Downstream(workspaceIDs ...string) []string { return reach(g.dependents, workspaceIDs) }

func reach(next map[string][]string, from []string) []string {
	var found []string
	seen := map[string]bool{}
	for queue := slices.Clone(from); len(queue) > 0; queue = queue[1:] {
		for _, workspaceID := range next[queue[0]] {
			if !seen[workspaceID] {
				seen[workspaceID], found, queue = true, append(found, workspaceID), append(queue, workspaceID)
			}
		}
	}
	return found
}

// arrange gives each step its sources among the others, and puts it after them.
func (g Graph) arrange(unordered []*Step) []*Step {
	byWorkspace, _ := db.Index(unordered, func(s *Step) string { return s.WorkspaceID })
	var ordered []*Step
	placed := map[*Step]bool{}
	var place func(*Step)
	place = func(step *Step) {
		if placed[step] {
			return
		}
		placed[step] = true
		for _, sourceID := range g.sources[step.WorkspaceID] {
			if source := byWorkspace[sourceID]; source != nil {
				place(source)
				step.Sources.V = append(step.Sources.V, sourceID)
			}
		}
		step.Position, ordered = len(ordered), append(ordered, step)
	}
	for _, step := range unordered {
		place(step)
	}
	return ordered
}
