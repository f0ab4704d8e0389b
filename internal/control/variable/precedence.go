package variable

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
)

// Contender is a variable that reaches a workspace, from a set or as its own.
type Contender struct {
	Variable
	// Origin says in words where it comes from, and SetName names its set if it has one.
	Origin, SetName string
	// Winner is the variable of the same key and category that beats it, if one does.
	Winner *Contender
	// Why explains that.
	Why string

	// rank is above zero for a priority set, below for an ordinary one, and zero
	// for the workspace's own.
	rank int
}

// breadths are the ways in which a set reaches a workspace, narrowest first.
// Among ordinary sets the narrowest wins, and among priority sets the broadest.
var breadths = []string{
	"which its project owns and applies to the workspace",
	"which its project owns and applies to the whole project",
	"which the organization applies to the workspace",
	"which the organization applies to the project",
	"which is global",
}

func (c *Contender) place(set *Set, w *workspace.Workspace) {
	var ways []int
	owned := 2
	if set.ProjectID != "" {
		owned = 0
	}
	for breadth, applies := range map[int]bool{owned: slices.Contains(set.Workspaces, w.ID), owned + 1: slices.Contains(set.Projects, w.ProjectID)} {
		if applies && !set.Global {
			ways = append(ways, breadth)
		}
	}
	if len(ways) == 0 {
		ways = []int{len(breadths) - 1}
	}
	kind, breadth := "variable set", slices.Min(ways)
	if c.rank = -breadth - 1; set.Priority {
		kind, breadth = "priority variable set", slices.Max(ways)
		c.rank = breadth + 1
	}
	c.Origin, c.SetName, c.Priority = fmt.Sprintf("the %s %q, %s", kind, set.Name, breadths[breadth]), set.Name, set.Priority
}

func (c *Contender) loseTo(winner *Contender) {
	rule := "among ordinary sets the narrowest wins"
	switch {
	case winner.rank == c.rank:
		rule = "between equal sets the name that sorts first wins"
	case winner.rank > 0 && c.rank > 0:
		rule = "among priority sets the broadest wins"
	case winner.rank > 0:
		rule = "a priority set beats all else"
	case winner.rank == 0:
		rule = "a workspace's own variable beats ordinary sets"
	}
	origin := winner.Origin
	if winner.SetName != "" {
		origin += "," // a set's ends in a clause
	}
	c.Winner, c.Why = winner, fmt.Sprintf("The value from %s wins, since %s.", origin, rule)
}

// contest returns all that reaches a workspace, strongest first.
func (s *Service) contest(ctx context.Context, r db.Reader, w *workspace.Workspace) ([]*Contender, error) {
	applied, err := db.All[*Set](ctx, r, selectSets, reaching(w.OrganizationID, w.ProjectID, w.ID), "s.id")
	if err != nil {
		return nil, err
	}
	byID, setIDs := db.Index(applied, func(set *Set) string { return set.ID })
	if len(applied) > 0 {
		if err := describeSets(ctx, r, applied...); err != nil {
			return nil, err
		}
	}
	variables, err := s.loadAll(ctx, r, new(db.Filter).Either(new(db.Filter).Where("workspace_id = ?", w.ID), db.In(new(db.Filter), "set_id", setIDs)))
	if err != nil {
		return nil, err
	}
	contenders := make([]*Contender, len(variables))
	for i, v := range variables {
		if contenders[i] = (&Contender{Variable: v, Origin: "the workspace"}); v.SetID != "" {
			contenders[i].place(byID[string(v.SetID)], w)
		}
	}
	slices.SortStableFunc(contenders, func(a, b *Contender) int { return cmp.Or(b.rank-a.rank, strings.Compare(a.SetName, b.SetName)) })
	winners := map[string]*Contender{}
	for _, c := range contenders {
		if slot := string(c.Category) + " " + c.Key; winners[slot] == nil {
			winners[slot] = c
		} else {
			c.loseTo(winners[slot])
		}
	}
	return contenders, nil
}

// Effective returns every variable that reaches a workspace, strongest first,
// those that others beat included.
func (s *Service) Effective(ctx context.Context, caller *access.Caller, workspaceID string) ([]Contender, error) {
	w, err := workspace.Authorize(ctx, s.db, caller, workspaceID, access.ReadVariables)
	if err != nil {
		return nil, err
	}
	contenders, err := s.contest(ctx, s.db, w)
	concealed := make([]Contender, len(contenders))
	for i, c := range contenders {
		c.conceal()
		concealed[i] = *c
	}
	return concealed, err
}

// Snapshot returns the variables that win in a workspace, in full, for a run to keep.
func (s *Service) Snapshot(ctx context.Context, r db.Reader, w *workspace.Workspace) ([]Definition, error) {
	contenders, err := s.contest(ctx, r, w)
	var definitions []Definition
	for _, c := range contenders {
		if c.Winner == nil {
			definitions = append(definitions, c.Definition)
		}
	}
	return definitions, err
}
