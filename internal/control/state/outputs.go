package state

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/jsonstream"
	"github.com/headland-iac/headland/internal/platform/seal"
	"github.com/headland-iac/headland/internal/statefile"
)

// outputBudget bounds the values that are copied out of one state. An output
// past it is listed with no value or type, which makes the CLI read the state.
const (
	outputBudget = 16 << 20
	maxOutputs   = 10_000
)

// Output is one root output of a version.
type Output struct {
	ID        string `db:"id"`
	VersionID string `db:"state_version_id"`
	Name      string `db:"name"`
	Sensitive bool   `db:"sensitive"`
	Sealed    []byte `db:"sealed_content"`
	Content   `db:"-"`
}

// Content is the encrypted part of an output.
type Content struct {
	Value json.RawMessage `json:"value,omitempty"`
	// Type is the value's type, in the JSON form of cty.
	Type json.RawMessage `json:"type,omitempty"`
}

var outputs = db.NewTable[Output]("state_outputs", `id state_version_id name sensitive sealed_content`)

func readOutputs(r *jsonstream.Reader) ([]Output, error) {
	var found []Output
	budget := outputBudget
	err := r.Members(func(name string) error {
		if len(found) == maxOutputs {
			found[0].Content = Content{} // the list is short, so the CLI must not rely on it
			return nil
		}
		output, whole := Output{Name: errs.Scrub(name[:min(len(name), 512)])}, true
		err := r.Members(func(key string) (err error) {
			switch key {
			case "sensitive":
				output.Sensitive, err = jsonstream.Small[bool](r)
			case "value":
				output.Value, err = r.Raw(budget)
			case "type":
				output.Type, err = r.Raw(budget)
			}
			if errors.Is(err, jsonstream.ErrTooLarge) {
				whole, err = false, nil
			}
			return err
		})
		if !whole {
			output.Content = Content{}
		}
		budget = max(budget-len(output.Value)-len(output.Type), 0)
		found = append(found, output)
		return err
	})
	return found, err
}

func (s *Service) replaceOutputs(ctx context.Context, tx *db.Tx, versionID string, list []Output) error {
	err := tx.Exec(ctx, `DELETE FROM state_outputs WHERE state_version_id = $1`, versionID)
	if err != nil {
		return err
	}
	for _, output := range list {
		output.ID, output.VersionID = id.New("wsout"), versionID
		if output.Sealed, err = seal.Value(s.keys, output.ID, output.Content); err != nil {
			return err
		}
		if err := outputs.Insert(ctx, tx, &output); err != nil {
			return err
		}
	}
	return nil
}

// Outputs returns a version's outputs by name. Sensitive values are for those who
// may read state.
func (s *Service) Outputs(ctx context.Context, caller *access.Caller, versionID string) ([]Output, error) {
	_, w, err := s.authorize(ctx, caller, versionID, access.ReadOutputs)
	if err != nil {
		return nil, err
	}
	list, err := s.loadOutputs(ctx, versionID)
	if err != nil {
		return nil, err
	}
	return list, s.reveal(ctx, caller, w, versionID, db.List[Output]{Items: list}.Pointers()...)
}

// reveal lets sensitive values out as a read of the state, or blanks them for a
// caller who may read only outputs.
func (s *Service) reveal(ctx context.Context, caller *access.Caller, w *workspace.Workspace, versionID string, list ...*Output) error {
	sensitive := slices.DeleteFunc(list, func(o *Output) bool { return !o.Sensitive })
	if len(sensitive) > 0 && caller.Can(access.ReadState, w.Scope()) {
		return s.db.Write(ctx, func(tx *db.Tx) error {
			return w.Record(ctx, tx, caller, "state-version.read", versionID, "sensitive outputs")
		})
	}
	for _, output := range sensitive {
		output.Value = nil
	}
	return nil
}

// CurrentOutputs returns the outputs of a workspace's state, if it has one,
// without the sensitive values.
func (s *Service) CurrentOutputs(ctx context.Context, caller *access.Caller, workspaceID string) ([]Output, error) {
	w, err := workspace.Authorize(ctx, s.db, caller, workspaceID, access.ReadOutputs)
	if err != nil {
		return nil, err
	}
	list, err := s.loadOutputs(ctx, w.CurrentStateID)
	for i := range list {
		if list[i].Sensitive {
			list[i].Value = nil
		}
	}
	return list, err
}

// VeiledOutputs is CurrentOutputs that also counts as sensitive an output which
// holds a sensitive variable, whatever the configuration says.
func (s *Service) VeiledOutputs(ctx context.Context, caller *access.Caller, workspaceID string) ([]Output, error) {
	list, err := s.CurrentOutputs(ctx, caller, workspaceID)
	if len(list) == 0 {
		return nil, err
	}
	w, err := workspace.Load(ctx, s.db, workspaceID)
	if err != nil {
		return nil, err
	}
	mask, err := s.mask(ctx, s.db, w)
	if err != nil {
		return nil, err
	}
	for i, output := range list {
		if text := string(output.Value); mask(text) != text || statefile.SecretText(text) {
			list[i].Sensitive, list[i].Value = true, nil
		}
	}
	return list, nil
}

// Output is Outputs for one.
func (s *Service) Output(ctx context.Context, caller *access.Caller, outputID string) (*Output, error) {
	output, err := db.Need[Output](ctx, s.db, "output", `SELECT * FROM state_outputs WHERE id = $1`, outputID)
	if err != nil {
		return nil, err
	}
	v, err := Load(ctx, s.db, output.VersionID)
	if err != nil {
		return nil, err
	}
	w, err := workspace.AuthorizeFor(ctx, s.db, caller, v.WorkspaceID, access.ReadOutputs, "output", outputID)
	if err != nil {
		return nil, err
	}
	if output.Content, err = seal.Open[Content](s.keys, output.ID, output.Sealed); err != nil {
		return nil, err
	}
	return output, s.reveal(ctx, caller, w, v.ID, output)
}

func (s *Service) loadOutputs(ctx context.Context, versionID string) ([]Output, error) {
	list, err := db.Select[Output](ctx, s.db, `SELECT * FROM state_outputs WHERE state_version_id = $1 ORDER BY name`, versionID)
	if err != nil {
		return nil, err
	}
	for i, output := range list {
		if list[i].Content, err = seal.Open[Content](s.keys, output.ID, output.Sealed); err != nil {
			return nil, err
		}
	}
	return list, nil
}
