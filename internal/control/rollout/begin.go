package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

// Draft describes a new rollout.
type Draft struct {
	OrganizationID, RepositoryID string
	Kind                         Kind
	Origin                       configuration.Ingress
	RequestID, Base              string
	AutoApply                    bool
	Targets                      []Target
}

// Target is a workspace, and the files that a rollout brings it.
type Target struct {
	Workspace *workspace.Workspace
	Stored    configuration.Stored
	Ingress   configuration.Ingress
	// Problem says why there are no files.
	Problem       string
	Caution       string
	ReviewedRunID string
}

// Begin starts a rollout, with no check of permission. tx holds the organization's
// defaults. An apply also takes in the repository's workspaces that depend on its targets.
func (s *Service) Begin(ctx context.Context, tx *db.Tx, caller *access.Caller, d Draft) (*Rollout, error) {
	r := &Rollout{
		ID: id.New("ro"), OrganizationID: d.OrganizationID, RepositoryID: d.RepositoryID, Kind: d.Kind, Status: Running, CommitID: d.Origin.Commit,
		RequestID: d.RequestID, Base: d.Base, AutoApply: d.AutoApply, CreatedByID: caller.ID, CreatedByName: caller.Name, CreatedAt: tx.Now,
	}
	r.Origin.V = d.Origin
	list, err := r.layOut(ctx, tx, d.Targets)
	if err != nil {
		return nil, err
	}
	if err := errs.First(s.takeOver(ctx, tx, r, list), rollouts.Insert(ctx, tx, r)); err != nil {
		return nil, err
	}
	for _, step := range list {
		if err := steps.Insert(ctx, tx, step); err != nil {
			return nil, err
		}
	}
	if r, err = s.proceed(ctx, tx, r.ID); err != nil {
		return nil, err
	}
	return r, r.record(ctx, tx, caller, "rollout.create")
}

func (r *Rollout) layOut(ctx context.Context, tx *db.Tx, targets []Target) ([]*Step, error) {
	var list []*Step
	var workspaceIDs []string
	for _, t := range targets {
		step := &Step{ID: id.New("ros"), RolloutID: r.ID, WorkspaceID: t.Workspace.ID, Problem: t.Problem, Caution: t.Caution, ReviewedRunID: t.ReviewedRunID}
		if t.Problem == "" {
			// Provisional, or a run that someone starts meanwhile would take the commit out of turn.
			options := configuration.Options{Source: t.Workspace.Provider, Speculative: r.Kind == Plan, Provisional: r.Kind == Apply}
			version, err := configuration.FromCommit(ctx, tx, t.Workspace, t.Stored, t.Ingress, options)
			if err != nil {
				return nil, err
			}
			step.ConfigurationID = version.ID
		}
		list, workspaceIDs = append(list, step), append(workspaceIDs, step.WorkspaceID)
	}
	graph, err := LoadGraph(ctx, tx, r.RepositoryID)
	if r.Kind == Plan {
		list = graph.arrange(list)
		for _, step := range list {
			step.Sources.V = nil // a plan changes nothing that another could wait for
		}
		return list, err
	}
	for _, workspaceID := range graph.Downstream(workspaceIDs...) {
		if !slices.Contains(workspaceIDs, workspaceID) {
			list = append(list, &Step{ID: id.New("ros"), RolloutID: r.ID, WorkspaceID: workspaceID, Triggered: true})
		}
	}
	return graph.arrange(list), err
}

// takeOver supersedes what earlier rollouts of the same kind have left to do in
// the workspaces to which r brings a commit, and the triggers that have yet to run in its others.
func (s *Service) takeOver(ctx context.Context, tx *db.Tx, r *Rollout, list []*Step) error {
	if r.Kind == Plan && r.RequestID == "" {
		return nil // each is somebody's own
	}
	byWorkspace, _ := db.Index(list, func(s *Step) string { return s.WorkspaceID })
	why := fmt.Sprintf("Superseded by rollout %s.", r.ID)
	if r.CommitID != "" {
		why = fmt.Sprintf("Superseded by commit %.8s, in rollout %s.", r.CommitID, r.ID)
	}
	return s.supersede(ctx, tx, r.RepositoryID, r.RequestID, r.ID, why, func(earlier *Rollout, step *Step) bool {
		heir := byWorkspace[step.WorkspaceID]
		switch {
		case earlier.Kind != r.Kind || heir == nil:
			return false
		case !heir.Triggered:
			return r.Kind == Apply || !step.State.Open()
		case step.Triggered && step.RunID == "":
			heir.Primed = heir.Primed || step.fired || step.firing
			return true
		}
		return false
	})
}

// Withdraw supersedes those steps of a merge request's rollouts that chosen picks,
// as far as they have not begun to apply. tx holds the organization's defaults.
func (s *Service) Withdraw(ctx context.Context, tx *db.Tx, repositoryID, requestID, why string, chosen func(*Rollout, *Step) bool) error {
	return s.supersede(ctx, tx, repositoryID, requestID, requestID, why, chosen)
}

func (s *Service) supersede(ctx context.Context, tx *db.Tx, repositoryID, requestID, by, why string, chosen func(*Rollout, *Step) bool) error {
	open, err := unfinished(ctx, tx, repositoryID, requestID)
	if err != nil {
		return err
	}
	// The newest first, or ending one run would start the next, only for that to end too.
	for _, r := range slices.Backward(open) {
		ending := slices.DeleteFunc(slices.Clone(r.Steps), func(step *Step) bool { return !step.unsettled() || !chosen(r, step) })
		for _, step := range ending {
			step.SupersededBy = by
			err := steps.Update(ctx, tx, step)
			if err == nil && step.RunID != "" {
				err = s.runs.Supersede(ctx, tx, step.WorkspaceID, step.RunID, why)
			}
			if err != nil {
				return err
			}
		}
		if len(ending) > 0 {
			if _, err := s.proceed(ctx, tx, r.ID); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Rollout) record(ctx context.Context, tx *db.Tx, caller *access.Caller, action string) error {
	detail := fmt.Sprintf("%s of %.12s", r.Kind, cmp.Or(r.CommitID, "heads"))
	if number := r.Origin.V.RequestNumber; number != 0 {
		detail += fmt.Sprintf(", request %d", number)
	}
	return audit.Record(ctx, tx, caller, audit.Entry{OrganizationID: r.OrganizationID, Action: action, ResourceID: r.ID, Detail: audit.About(r.Repository, detail)})
}
