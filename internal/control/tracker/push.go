package tracker

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/rollout"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/gitrepo"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// movement is the workspaces to which one head is news.
type movement struct {
	head
	workspaces []*workspace.Workspace
}

func (p *pass) movements() []*movement {
	var all []*movement
	for _, w := range p.followers {
		h, news := p.headOf(w)
		if !news {
			continue
		}
		i := slices.IndexFunc(all, func(m *movement) bool { return m.head == h })
		if i < 0 {
			i, all = len(all), append(all, &movement{head: h})
		}
		all[i].workspaces = append(all[i].workspaces, w)
	}
	return all
}

// followRefs starts a rollout for each branch or tag that has moved.
func (p *pass) followRefs(ctx context.Context, requests []*request) error {
	var trouble error
	for _, m := range p.movements() {
		trouble = errs.First(trouble, p.follow(ctx, m, requests))
	}
	return errs.First(trouble, p.noteAbsences(ctx))
}

// noteAbsences tells the workspaces that have nothing to follow, or have it back.
func (p *pass) noteAbsences(ctx context.Context) error {
	for _, w := range p.followers {
		h, _ := p.headOf(w)
		if absent := h.commit == ""; absent == (w.Trouble == p.absence(w)) {
			continue
		}
		err := p.write(ctx, []*workspace.Workspace{w}, func(tx *db.Tx) error {
			if w.Trouble = ""; h.commit == "" {
				w.Trouble = p.absence(w)
			}
			return w.Save(ctx, tx)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) follow(ctx context.Context, m *movement, requests []*request) error {
	commit, ingress, err := p.describe(ctx, m.head)
	if err != nil {
		return err
	}
	landed, err := p.landed(ctx, m.head, commit, requests)
	if err != nil {
		return err
	}
	targets, err := p.targetsOf(ctx, m, ingress, landed)
	if err != nil {
		return err
	}
	draft := p.draft(rollout.Apply, ingress)
	if len(landed) > 0 {
		landed[0].credit(&draft.Origin)
	}
	return p.write(ctx, m.workspaces, func(tx *db.Tx) error {
		for _, t := range targets {
			if p.wantsRun(t.Workspace) {
				draft.Targets = append(draft.Targets, t)
			} else if t.Problem == "" {
				if _, err := configuration.FromCommit(ctx, tx, t.Workspace, t.Stored, ingress, configuration.Options{Source: t.Workspace.Provider}); err != nil {
					return err
				}
			}
			t.Workspace.Trouble = t.Problem
		}
		for _, w := range m.workspaces {
			if p.see(w, m.head); w.Trouble == p.absence(w) {
				w.Trouble = ""
			}
			if err := w.Save(ctx, tx); err != nil {
				return err
			}
		}
		return p.land(ctx, tx, draft, landed)
	})
}

func (p *pass) draft(kind rollout.Kind, origin configuration.Ingress) rollout.Draft {
	return rollout.Draft{OrganizationID: p.link.OrganizationID, RepositoryID: p.link.ID, Kind: kind, Origin: origin}
}

func (p *pass) land(ctx context.Context, tx *db.Tx, draft rollout.Draft, landed []*request) error {
	if len(draft.Targets) == 0 {
		return nil
	}
	begun, err := p.Rollouts.Begin(ctx, tx, access.System(), draft)
	if err != nil {
		return err
	}
	for _, r := range landed {
		r.LandedIn = begun.ID
		if err := p.save(ctx, tx, r); err != nil {
			return err
		}
	}
	return nil
}

// wantsRun is false for a new workspace's first fetch, since it may lack its variables yet.
func (p *pass) wantsRun(w *workspace.Workspace) bool {
	firstFetch := w.Seen == "" && w.CurrentRunID == "" && w.Trouble != p.absence(w)
	return w.Mode != workspace.Local && (!firstFetch || w.QueueAllRuns)
}

// targetsOf returns the workspaces that a movement has to plan, with their files.
func (p *pass) targetsOf(ctx context.Context, m *movement, ingress configuration.Ingress, landed []*request) ([]rollout.Target, error) {
	var chosen []string
	for _, w := range m.workspaces {
		// What a request applied may be more than what its merge changes.
		affected := w.Seen == "" || m.tag != "" || slices.ContainsFunc(landed, func(r *request) bool { return r.holds(w) })
		if !affected {
			var err error
			if affected, err = p.affects(ctx, w, w.Seen, m.commit); err != nil {
				return nil, err
			}
		}
		if affected {
			chosen = append(chosen, w.ID)
		}
	}
	owed, err := rollout.Owed(ctx, p.DB, p.link.ID)
	if err != nil {
		return nil, err
	}
	if chosen, err = p.withOwed(ctx, chosen, m, owed); err != nil {
		return nil, err
	}
	reviewed, err := p.reviewedIn(ctx, landed)
	if err != nil {
		return nil, err
	}
	var targets []rollout.Target
	for _, w := range m.workspaces {
		if !slices.Contains(chosen, w.ID) {
			continue
		}
		t, err := p.target(ctx, w, m.commit, ingress)
		if err != nil {
			return nil, err
		}
		earlier := cmp.Or(owed[w.ID], &rollout.Step{})
		// Nobody pushed anything if the workspace turned to other files, or a request let go of it.
		t.Cautious = w.Seen == "" && w.CurrentRunID != "" || earlier.Cautious && earlier.State.Open()
		t.ReviewedRunID = cmp.Or(reviewed[w.ID], earlier.ReviewedRunID)
		targets = append(targets, t)
	}
	return targets, nil
}

// withOwed adds the workspaces before and after the chosen ones that have an
// earlier commit yet to apply. So a change to production alone still waits for a
// test region that failed, and mending that region takes the change on to production.
func (p *pass) withOwed(ctx context.Context, chosen []string, m *movement, owed map[string]*rollout.Step) ([]string, error) {
	if len(owed) == 0 {
		return chosen, nil
	}
	graph, err := rollout.LoadGraph(ctx, p.DB, p.link.ID)
	members, _ := db.Index(m.workspaces, func(w *workspace.Workspace) string { return w.ID })
	for before := 0; before < len(chosen); {
		before = len(chosen)
		reached := slices.Concat(chosen, graph.Downstream(chosen...))
		for _, workspaceID := range slices.Concat(reached, graph.Upstream(reached...)) {
			if owed[workspaceID] != nil && members[workspaceID] != nil && !slices.Contains(chosen, workspaceID) {
				chosen = append(chosen, workspaceID)
			}
		}
	}
	return chosen, err
}

// landed returns the requests that a branch has taken in. It asks Git, since a
// forge says that a request is merged only some time after the branch has moved.
func (p *pass) landed(ctx context.Context, h head, commit gitrepo.Commit, requests []*request) ([]*request, error) {
	var found []*request
	for _, r := range requests {
		if r.Head == "" || r.LandedIn != "" || r.BaseBranch != h.branch || r.live != nil && r.live.State == forge.Closed {
			continue
		}
		witness := r.Head
		if r.live != nil && r.live.State == forge.Merged {
			witness = cmp.Or(r.live.MergeCommit, r.live.Head)
		}
		contained, err := p.link.Git.IsAncestor(ctx, witness, commit.ID)
		if err != nil && !errors.Is(err, gitrepo.ErrGone) {
			return nil, err
		}
		if contained || r.MergedTree == commit.Tree {
			found = append(found, r)
		}
	}
	return found, nil
}

// reviewedIn returns, by workspace, the plan that one of some requests showed last.
func (p *pass) reviewedIn(ctx context.Context, requests []*request) (map[string]string, error) {
	reviewed := map[string]string{}
	if len(requests) == 0 {
		return reviewed, nil
	}
	type shown struct {
		WorkspaceID string `db:"workspace_id"`
		RunID       string `db:"run_id"`
	}
	_, requestIDs := db.Index(requests, func(r *request) string { return r.ID })
	plans, err := db.All[shown](ctx, p.DB, `SELECT s.workspace_id, s.run_id FROM shown_plans s JOIN runs r ON r.id = s.run_id`,
		db.In(new(db.Filter), "s.request_id", requestIDs), "r.created_at")
	for _, plan := range plans {
		reviewed[plan.WorkspaceID] = plan.RunID
	}
	return reviewed, err
}
