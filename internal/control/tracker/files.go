package tracker

import (
	"context"
	"errors"
	"fmt"

	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/rollout"
	"github.com/headland-iac/headland/internal/control/vcs"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/gitrepo"
)

// files answers a pass's questions about commits that it has fetched, each once
// however many workspaces ask.
type files struct {
	layouts  memo[string, *gitrepo.Layout]
	changes  memo[span, []string]
	archives memo[packing, configuration.Stored]
}

type span struct{ from, to string }

type packing struct {
	commit     string
	submodules bool
}

func newFiles(service *vcs.Service, link *vcs.Link) files {
	return files{
		layouts: memoize(link.Git.Layout),
		changes: memoize(func(ctx context.Context, s span) ([]string, error) { return link.Git.Changed(ctx, s.from, s.to) }),
		archives: memoize(func(ctx context.Context, p packing) (configuration.Stored, error) {
			return service.Store(ctx, link, p.commit, p.submodules)
		}),
	}
}

// affects reports whether the step from one commit to another concerns a
// workspace. If that cannot be told, as after a force-push, it does.
func (f files) affects(ctx context.Context, w *workspace.Workspace, from, to string) (bool, error) {
	affected, err := f.compare(ctx, w, from, to)
	if errors.Is(err, gitrepo.ErrGone) || isMendable(err) {
		return true, nil
	}
	return affected, err
}

func (f files) compare(ctx context.Context, w *workspace.Workspace, from, to string) (bool, error) {
	changed, err := f.changes(ctx, span{from, to})
	if err != nil {
		return false, err
	}
	if matches, decided := w.Watches(changed); decided {
		return matches, nil
	}
	layout, err := f.layouts(ctx, to)
	if err != nil {
		return false, err
	}
	return layout.Affected(ctx, w.WorkingDirectory, changed)
}

// target stores a commit's files for a workspace, or says what is wrong with them.
func (f files) target(ctx context.Context, w *workspace.Workspace, commit string, ingress configuration.Ingress) (rollout.Target, error) {
	t := rollout.Target{Workspace: w, Ingress: ingress}
	layout, err := f.layouts(ctx, commit)
	switch {
	case err != nil:
	case !layout.HasDir(w.WorkingDirectory, w.Submodules):
		t.Problem = fmt.Sprintf("Commit %.8s has no directory %q, which is the workspace's working directory.", ingress.Commit, w.WorkingDirectory)
	default:
		t.Stored, err = f.archives(ctx, packing{commit, w.Submodules})
	}
	if isMendable(err) {
		t.Problem, err = fmt.Sprintf("Commit %.8s cannot be used: %v.", ingress.Commit, err), nil
	}
	return t, err
}

type memo[K comparable, V any] func(context.Context, K) (V, error)

// memoize keeps failures too, and is for one goroutine.
func memoize[K comparable, V any](find func(context.Context, K) (V, error)) memo[K, V] {
	type answer struct {
		value V
		err   error
	}
	known := map[K]answer{}
	return func(ctx context.Context, key K) (V, error) {
		a, ok := known[key]
		if !ok {
			a.value, a.err = find(ctx, key)
			known[key] = a
		}
		return a.value, a.err
	}
}
