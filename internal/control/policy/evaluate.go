package policy

import (
	"cmp"
	"context"
	"io"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/seal"
	"github.com/headland-iac/headland/internal/policyset"
)

// The terms of a result are those of the command that tries a set with no server.
type (
	// Level is what a policy's failure does to a run.
	Level = policyset.Level
	// Status is how a policy came out.
	Status = policyset.Status
	// Result is what one policy made of a plan.
	Result = policyset.Result
)

// The levels and the statuses.
const (
	Advisory  = policyset.Advisory
	Mandatory = policyset.Mandatory

	Passed  = policyset.Passed
	Failed  = policyset.Failed
	Errored = policyset.Errored
)

// SetResult is what one set made of a plan. Its JSON is a stored format.
type SetResult struct {
	SetID       string `json:"set_id"`
	Set         string `json:"set"`
	Description string `json:"description"`
	Overridable bool   `json:"overridable"`
	// Error is why the set has no results.
	Error   string   `json:"error"`
	Results []Result `json:"results"`
}

// Blocks reports whether the set stops a run.
func (r SetResult) Blocks() bool { return r.Error != "" || policyset.Blocks(r.Results) }

// Applies reports whether a workspace's plans have any policy to pass.
func Applies(ctx context.Context, r db.Reader, w *workspace.Workspace) (bool, error) {
	found, err := db.All[string](ctx, r, `SELECT s.id FROM policy_sets s`, applying(w), "s.id LIMIT 1")
	return len(found) > 0, err
}

// Evaluate tries a workspace's sets, by name, on a JSON document that it opens for each.
// Whatever is wrong with a set is in its result, so an error is worth another try.
func (s *Service) Evaluate(ctx context.Context, w *workspace.Workspace, input func() (io.ReadCloser, error)) ([]SetResult, error) {
	list, err := db.All[Set](ctx, s.db, selectSets, applying(w), "lower(s.name)")
	if err != nil {
		return nil, err
	}
	results := make([]SetResult, len(list))
	for i, set := range list {
		results[i] = SetResult{SetID: set.ID, Set: set.Name, Description: set.Description, Overridable: set.Overridable}
		if results[i].Results, err = s.evaluate(ctx, &set, input); errs.IsRefusal(err) {
			results[i].Error = err.Error()
		} else if err != nil {
			return nil, err
		}
	}
	return results, nil
}

func (s *Service) evaluate(ctx context.Context, set *Set, input func() (io.ReadCloser, error)) (results []Result, _ error) {
	b, err := s.bundle(ctx, set)
	if err != nil {
		return nil, err
	}
	err = s.inTurn(ctx, func() error {
		document, err := input()
		if err != nil {
			return err
		}
		defer document.Close()
		results, err = s.config.Evaluate(ctx, b, document)
		return err
	})
	return results, err
}

// Content returns the policies and files that a set has in force.
func (s *Service) Content(ctx context.Context, caller *access.Caller, setID string) (policyset.Bundle, error) {
	set, err := s.Set(ctx, caller, setID)
	if err != nil {
		return policyset.Bundle{}, err
	}
	return s.bundle(ctx, set)
}

func (s *Service) bundle(ctx context.Context, set *Set) (policyset.Bundle, error) {
	if !set.Versioned() {
		return s.gather(ctx, set)
	}
	sealed, err := db.Find[[]byte](ctx, s.db, `SELECT sealed_bundle FROM policy_sets WHERE id = $1 AND sealed_bundle IS NOT NULL`, set.ID)
	if sealed == nil {
		why := cmp.Or(set.Trouble, "it has not been read yet")
		return policyset.Bundle{}, errs.First(err, errs.New(errs.Conflict, "the set has no policies from the repository %s: %s", set.Repository, why))
	}
	return seal.Open[policyset.Bundle](s.keys, set.ID, *sealed)
}

// gather makes a bundle of a set's single policies.
func (s *Service) gather(ctx context.Context, set *Set) (policyset.Bundle, error) {
	b := policyset.Bundle{Files: map[string]string{}}
	held, err := db.Select[Policy](ctx, s.db, selectPolicies+` JOIN policy_set_members m ON m.policy_id = p.id WHERE m.set_id = $1 ORDER BY lower(p.name)`, set.ID)
	if err != nil {
		return b, err
	}
	room := int(policyset.MaxSize)
	for _, p := range held {
		code, err := s.code(ctx, &p)
		if err != nil {
			return b, err
		}
		if room -= len(code); room < 0 {
			return b, policyset.MaxSize.Exceeded("the policy set")
		}
		if b.Files[p.File()], err = policyset.Text(p.File(), code); err != nil {
			return b, err
		}
		b.Policies = append(b.Policies, p.declared())
	}
	return b, nil
}
