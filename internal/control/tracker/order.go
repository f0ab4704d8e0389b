package tracker

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/rollout"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/gitrepo"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// Order is a person's request for a rollout, whatever has changed.
type Order struct {
	Kind rollout.Kind `json:"kind"`
	// Repository is an identifier, such as "acme/infra", or an ID.
	Repository string `json:"repository"`
	// Request is the number of a merge request to plan. Without one, each workspace takes the head of what it follows.
	Request int `json:"merge-request"`
	// AllowCommit is the whole head of a request from a fork.
	AllowCommit string `json:"allow-commit"`
	// Workspaces and Tags narrow those that the caller can see. A tag is KEY or KEY=VALUE, and all must match.
	Workspaces []string `json:"workspace-names"`
	Tags       []string `json:"tags"`
	// AutoApply beats the workspaces' settings.
	AutoApply bool `json:"auto-apply"`
}

func (o Order) check() error {
	switch {
	case o.Kind != rollout.Plan && o.Kind != rollout.Apply:
		return errs.Field("kind", "must be plan or apply")
	case o.Repository == "":
		return errs.Field("repository", "is required")
	case o.Request < 0:
		return errs.Field("merge-request", "must be the number of a request")
	case o.Request != 0 && o.Kind == rollout.Apply:
		return errs.Field("merge-request", "can only be planned: merge it, or comment `headland apply` on it")
	case o.AllowCommit != "" && o.Request == 0:
		return errs.Field("allow-commit", "needs a merge-request")
	case o.AutoApply && o.Kind == rollout.Plan:
		return errs.Field("auto-apply", "cannot be set on a plan")
	}
	return errs.CheckText("repository", o.Repository, 1024)
}

// maxAttempts is how often an order may be overtaken: most likely by the syncs of the
// very push, or the new workspaces, that the caller has in mind.
const maxAttempts = 10

// Start fetches, and begins a rollout.
func (s *Service) Start(ctx context.Context, caller *access.Caller, organization string, order Order) (rollout.View, error) {
	if err := order.check(); err != nil {
		return rollout.View{}, err
	}
	repository, err := s.VCS.Find(ctx, caller, organization, order.Repository)
	if err != nil {
		return rollout.View{}, err
	}
	begun, err := s.start(ctx, caller, repository.ID, order)
	for attempt := 1; attempt < maxAttempts && errors.Is(err, errOvertaken); attempt++ {
		begun, err = s.start(ctx, caller, repository.ID, order)
	}
	if err != nil {
		return rollout.View{}, err
	}
	return s.Rollouts.Get(ctx, caller, begun.ID)
}

func (s *Service) start(ctx context.Context, caller *access.Caller, repositoryID string, order Order) (begun *rollout.Rollout, err error) {
	// Before the forge is troubled for someone who may start nothing.
	followers, err := workspace.Followers(ctx, s.DB, repositoryID)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(followers, func(w workspace.Workspace) bool { return caller.Can(order.Kind.Permission(), w.Scope()) }) {
		return nil, errs.New(errs.Forbidden, "you may not %s in any workspace that follows the repository", order.Kind.Permission())
	}
	link, err := s.VCS.Link(ctx, repositoryID)
	if err != nil {
		return nil, unreachable(err)
	}
	p, err := s.look(ctx, link)
	if err != nil {
		return nil, err
	}
	var draft rollout.Draft
	if order.Request != 0 {
		draft, err = p.orderRequest(ctx, caller, order)
	} else {
		draft, err = p.orderHeads(ctx, caller, order)
	}
	if err != nil {
		return nil, err
	}
	err = p.write(ctx, workspacesOf(draft.Targets), func(tx *db.Tx) error {
		for _, t := range draft.Targets {
			if w := t.Workspace; order.Kind == rollout.Apply {
				w.Trouble = t.Problem
				err = errs.First(err, p.see(ctx, tx, w))
			}
		}
		if err == nil {
			begun, err = s.Rollouts.Begin(ctx, tx, caller, draft)
		}
		return err
	})
	return begun, err
}

// unreachable makes a forge's refusal one that the caller is shown.
func unreachable(err error) error {
	if isMendable(err) {
		return err
	}
	return errs.New(errs.Invalid, "the repository's forge could not be asked: %v", err)
}

// pick returns those of some workspaces that an order is for.
func (o Order) pick(caller *access.Caller, among []*workspace.Workspace, which string) ([]*workspace.Workspace, error) {
	among = slices.DeleteFunc(slices.Clone(among), func(w *workspace.Workspace) bool {
		return !caller.Can(access.ReadRuns, w.Scope()) || w.Mode == workspace.Local
	})
	isNamed := func(w *workspace.Workspace) func(string) bool {
		return func(name string) bool { return strings.EqualFold(name, w.Name) }
	}
	for _, name := range o.Workspaces {
		if !slices.ContainsFunc(among, func(w *workspace.Workspace) bool { return isNamed(w)(name) }) {
			return nil, errs.Field("workspace-names", "names %.100q, which is no workspace that you can see and that %s", name, which)
		}
	}
	picked := slices.DeleteFunc(among, func(w *workspace.Workspace) bool {
		return len(o.Workspaces) > 0 && !slices.ContainsFunc(o.Workspaces, isNamed(w)) || slices.ContainsFunc(o.Tags, func(tag string) bool { return !hasTag(w, tag) })
	})
	if len(picked) == 0 {
		return nil, errs.New(errs.Invalid, "there is no matching workspace that you can see, that runs remotely and that %s", which)
	}
	for _, w := range picked {
		if err := caller.Check(o.Kind.Permission(), w.Scope().As("workspace", w.Name)); err != nil {
			return nil, err
		}
	}
	return picked, nil
}

func hasTag(w *workspace.Workspace, tag string) bool {
	key, value, withValue := strings.Cut(tag, "=")
	return slices.ContainsFunc(slices.Concat(w.Tags, w.InheritedTags), func(t workspace.Tag) bool {
		return strings.EqualFold(t.Key, key) && (!withValue || t.Value == value)
	})
}

func (p *pass) orderHeads(ctx context.Context, caller *access.Caller, order Order) (rollout.Draft, error) {
	draft := p.draft(order.Kind, configuration.Ingress{})
	draft.AutoApply = order.AutoApply
	picked, err := order.pick(caller, p.followers, "follows the repository")
	if err != nil {
		return draft, err
	}
	var wants []gitrepo.Want
	for _, w := range picked {
		h := p.destinations[w.ID]
		if h.commit == "" {
			return draft, errs.New(errs.Invalid, "workspace %s has nothing to run. %s", w.Name, p.absence(w))
		}
		wants = append(wants, h.want())
	}
	if err := p.link.Git.Fetch(ctx, wants...); errors.Is(err, gitrepo.ErrGone) {
		return draft, errOvertaken
	} else if err != nil {
		return draft, err
	}
	for _, w := range picked {
		t, err := p.targetAtDestination(ctx, w)
		if err != nil {
			return draft, err
		}
		draft.Targets = append(draft.Targets, t)
	}
	draft.Origin = draft.Targets[0].Ingress
	if slices.ContainsFunc(draft.Targets, func(t rollout.Target) bool { return t.Ingress.Commit != draft.Origin.Commit }) {
		draft.Origin = configuration.Ingress{Identifier: p.link.Identifier, CloneURL: p.link.CloneURL}
	}
	return draft, nil
}

func (p *pass) orderRequest(ctx context.Context, caller *access.Caller, order Order) (rollout.Draft, error) {
	r, err := p.askFor(ctx, order)
	if err != nil {
		return rollout.Draft{}, err
	}
	picked, err := order.pick(caller, p.planners(r.live.BaseBranch), "plans requests to "+r.live.BaseBranch)
	if err != nil {
		return rollout.Draft{}, err
	}
	o, err := p.propose(ctx, r)
	if errs.Is(err, errs.Conflict) {
		return rollout.Draft{}, errs.New(errs.Conflict, "merge request %d cannot be planned: %v", r.Number, err)
	} else if err != nil {
		return rollout.Draft{}, unreachable(err)
	}
	return p.planDraft(ctx, r, o, picked)
}

// askFor returns the open request that an order names. It is not saved: that is left to the sync.
func (p *pass) askFor(ctx context.Context, order Order) (*request, error) {
	if p.link.Forge == nil {
		return nil, errs.Field("merge-request", "needs a connection to a forge, and %s is a plain Git repository", p.link.Identifier)
	}
	live, err := p.link.Forge.Request(ctx, p.link.Identifier, order.Request)
	if errors.Is(err, forge.ErrNotFound) {
		return nil, errs.Field("merge-request", "names %d, and %s has no such request", order.Request, p.link.Identifier)
	} else if err != nil {
		return nil, unreachable(err)
	}
	r, err := findRequest(ctx, p.DB, p.link.ID, live.Number)
	switch {
	case err != nil:
		return nil, err
	case live.State != forge.Open:
		return nil, errs.New(errs.Conflict, "merge request %d is %s", live.Number, live.State)
	case p.refs.Branches[live.BaseBranch] == "":
		return nil, errs.New(errs.Conflict, "the target branch of merge request %d was deleted", live.Number)
	case order.AllowCommit != "" && !strings.EqualFold(order.AllowCommit, live.Head):
		return nil, errs.Field("allow-commit", "must be the request's head in full, which is now %s", live.Head)
	case live.Fork && r.AllowedCommit != live.Head && order.AllowCommit == "":
		return nil, errs.Field("allow-commit", "is required, because request %d comes from a fork, and a plan runs its code with the workspaces' credentials: review commit %s, and name it",
			live.Number, live.Head)
	}
	r.live = &live
	r.adopt()
	return r, nil
}
