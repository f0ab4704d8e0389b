package state

import (
	"context"
	"slices"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/statefile"
)

// Resources is a page of the objects in a workspace's state.
type Resources struct {
	db.List[statefile.Instance]
	// Version is nil if the workspace has no state.
	Version *Version
}

// Resources lists what a workspace's state holds, data sources included, in the
// state's own order.
func (s *Service) Resources(ctx context.Context, caller *access.Caller, workspaceID string, page db.Page) (Resources, error) {
	v, w, err := s.openCurrent(ctx, caller, workspaceID)
	if err != nil {
		return Resources{}, err
	}
	mask, err := s.mask(ctx, s.db, w)
	if err != nil {
		return Resources{}, err
	}
	found, skip := Resources{Version: v}, (page.Number-1)*page.Size
	err = s.visit(ctx, v, statefile.Visitor{Instance: func(i statefile.Instance) error {
		if found.Total++; found.Total > skip && len(found.Items) < page.Size {
			if i.SensitiveID() {
				i.ID = ""
			}
			i.ID, i.Index, i.Module = mask(i.ID), mask(i.Index), statefile.MaskKeys(i.Module, mask)
			found.Items = append(found.Items, i)
		}
		return ctx.Err()
	}})
	return found, err
}

// openCurrent returns a workspace's state, or nil, and records that it is read.
func (s *Service) openCurrent(ctx context.Context, caller *access.Caller, workspaceID string) (*Version, *workspace.Workspace, error) {
	w, err := workspace.Authorize(ctx, s.db, caller, workspaceID, access.ReadState)
	if err != nil || w.CurrentStateID == "" {
		return nil, w, err
	}
	v, err := Load(ctx, s.db, w.CurrentStateID)
	if err != nil {
		return nil, nil, err
	}
	if err := v.checkReadable(); err != nil {
		return nil, nil, err
	}
	return v, w, s.db.Write(ctx, func(tx *db.Tx) error { return w.Record(ctx, tx, caller, "state-version.read", v.ID, "resources") })
}

// maxGraph bounds the nodes of a graph, far above what can be drawn.
const maxGraph = 2000

// Graph is the resources of a state and what each needs.
type Graph struct {
	Nodes []GraphNode
	// Truncated means that the state has more resources than Nodes.
	Truncated bool
}

// GraphNode is a resource with all its instances, in all the instances of its
// module. A state records dependencies no finer than that.
type GraphNode struct {
	statefile.Resource
	Instances int
	// Needs are indexes into the graph's nodes. They leave out what is needed by
	// way of another.
	Needs []int
}

// Graph returns the dependencies in a workspace's state.
func (s *Service) Graph(ctx context.Context, caller *access.Caller, workspaceID string) (Graph, error) {
	v, _, err := s.openCurrent(ctx, caller, workspaceID)
	if err != nil {
		return Graph{}, err
	}
	var b graphBuilder
	err = s.visit(ctx, v, statefile.Visitor{Instance: func(i statefile.Instance) error {
		b.add(i)
		return ctx.Err()
	}})
	return b.finish(), err
}

type graphBuilder struct {
	Graph
	index map[string]int
	// needs holds each node's dependencies, direct or not.
	needs []map[string]bool
}

func (b *graphBuilder) add(i statefile.Instance) {
	i.Module = statefile.WithoutKeys(i.Module)
	at, known := b.index[i.Resource.Address()]
	if !known {
		if at = len(b.Nodes); at == maxGraph {
			b.Truncated = true
			return
		}
		if b.index == nil {
			b.index = map[string]int{}
		}
		b.index[i.Resource.Address()] = at
		b.Nodes, b.needs = append(b.Nodes, GraphNode{Resource: i.Resource}), append(b.needs, map[string]bool{})
	}
	b.Nodes[at].Instances++
	for _, address := range i.Dependencies {
		b.needs[at][address] = true
	}
}

func (b *graphBuilder) finish() Graph {
	all := make([][]int, len(b.Nodes))
	for at, addresses := range b.needs {
		for address := range addresses {
			if needed, known := b.index[address]; known && needed != at {
				all[at] = append(all[at], needed)
			}
		}
		slices.Sort(all[at])
	}
	for at, needs := range all {
		// Whatever needs the most is nearest, and accounts for all that it needs.
		slices.SortStableFunc(needs, func(x, y int) int { return len(all[y]) - len(all[x]) })
		implied := make([]bool, len(all))
		for _, needed := range needs {
			if implied[needed] {
				continue
			}
			b.Nodes[at].Needs = append(b.Nodes[at].Needs, needed)
			for _, further := range all[needed] {
				implied[further] = true
			}
		}
		slices.Sort(b.Nodes[at].Needs)
	}
	return b.Graph
}
