// Package variable keeps a workspace's variables and works out which of them a
// job receives. Every value is encrypted, sensitive or not.
package variable

import (
	"context"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/seal"
	"github.com/headland-iac/headland/internal/platform/size"
)

// Category is the way in which a variable reaches the engine.
type Category string

// The categories.
const (
	Terraform   Category = "terraform"
	Environment Category = "env"
)

// Definition is what a run needs to know of a variable. Runs store it as JSON.
type Definition struct {
	Key       string   `db:"key" json:"key"`
	Category  Category `db:"category" json:"category"`
	HCL       bool     `db:"hcl" json:"hcl"`
	Sensitive bool     `db:"sensitive" json:"sensitive"`
	// ApplyOnly withholds the variable from plans.
	ApplyOnly bool `db:"apply_only" json:"apply_only"`
	Values    `db:"-"`
}

// Values is the encrypted part of a variable.
type Values struct {
	Value string `json:"value"`
	// PlanValue stands in for Value in plans, unless it is empty.
	PlanValue string `json:"plan_value,omitempty"`
}

// Variable is a stored variable. Service blanks the values of a sensitive one.
type Variable struct {
	Definition
	ID          string  `db:"id"`
	WorkspaceID string  `db:"workspace_id"`
	Description string  `db:"description"`
	Sealed      []byte  `db:"sealed_values"`
	CreatedAt   db.Time `db:"created_at"`
	UpdatedAt   db.Time `db:"updated_at"`

	HasPlanValue bool `db:"-"`
}

var table = db.NewTable[Variable]("variables", `id workspace_id category key sealed_values description hcl sensitive apply_only created_at updated_at`)

// Settings change a variable. A nil field is left alone.
type Settings struct {
	Key         *string   `json:"key"`
	Value       *string   `json:"value"`
	PlanValue   *string   `json:"plan-value"`
	Description *string   `json:"description"`
	Category    *Category `json:"category"`
	HCL         *bool     `json:"hcl"`
	Sensitive   *bool     `json:"sensitive"`
	ApplyOnly   *bool     `json:"apply-only"`
}

func (s Settings) applyTo(v *Variable, limit size.Bytes) error {
	if v.Sensitive && s.Sensitive != nil && !*s.Sensitive {
		return errs.Field("sensitive", "cannot be switched off, since that would reveal the value: delete the variable and create it again")
	}
	db.Set(&v.Key, s.Key)
	db.Set(&v.Value, s.Value)
	db.Set(&v.PlanValue, s.PlanValue)
	db.Set(&v.Description, s.Description)
	db.Set(&v.Category, s.Category)
	db.Set(&v.HCL, s.HCL)
	db.Set(&v.Sensitive, s.Sensitive)
	db.Set(&v.ApplyOnly, s.ApplyOnly)
	return errs.First(v.check(limit), errs.CheckText("description", v.Description, 512))
}

// Service manages variables.
type Service struct {
	db    *db.DB
	keys  *seal.Keys
	limit size.Bytes
}

// NewService returns a Service that refuses values larger than limit.
func NewService(database *db.DB, keys *seal.Keys, limit size.Bytes) *Service {
	return &Service{db: database, keys: keys, limit: limit}
}

// List returns all of a workspace's variables.
func (s *Service) List(ctx context.Context, caller *access.Caller, workspaceID string) ([]Variable, error) {
	if _, err := workspace.Authorize(ctx, s.db, caller, workspaceID, access.ReadVariables); err != nil {
		return nil, err
	}
	variables, err := s.loadAll(ctx, s.db, workspaceID)
	for i := range variables {
		variables[i].conceal()
	}
	return variables, err
}

// Get returns a variable.
func (s *Service) Get(ctx context.Context, caller *access.Caller, workspaceID, variableID string) (*Variable, error) {
	if _, err := workspace.Authorize(ctx, s.db, caller, workspaceID, access.ReadVariables); err != nil {
		return nil, err
	}
	v, err := s.load(ctx, s.db, workspaceID, variableID)
	if err != nil {
		return nil, err
	}
	return v.conceal(), nil
}

// Create adds a variable.
func (s *Service) Create(ctx context.Context, caller *access.Caller, workspaceID string, settings Settings) (*Variable, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Variable, error) {
		w, err := workspace.Edit(ctx, tx, caller, workspaceID, access.WriteVariables)
		if err != nil {
			return nil, err
		}
		v := &Variable{ID: id.New("var"), WorkspaceID: w.ID, CreatedAt: tx.Now}
		if err := s.save(ctx, tx, v, settings, table.Insert); err != nil {
			return nil, err
		}
		return v.conceal(), w.Record(ctx, tx, caller, "variable.create", v.ID, v.Key)
	})
}

// Update changes a variable. Runs that exist keep the value they were made with.
func (s *Service) Update(ctx context.Context, caller *access.Caller, workspaceID, variableID string, settings Settings) (*Variable, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Variable, error) {
		w, v, err := s.edit(ctx, tx, caller, workspaceID, variableID)
		if err != nil {
			return nil, err
		}
		if err := s.save(ctx, tx, v, settings, table.Update); err != nil {
			return nil, err
		}
		return v.conceal(), w.Record(ctx, tx, caller, "variable.update", v.ID, v.Key)
	})
}

// Delete removes a variable.
func (s *Service) Delete(ctx context.Context, caller *access.Caller, workspaceID, variableID string) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		w, v, err := s.edit(ctx, tx, caller, workspaceID, variableID)
		if err != nil {
			return err
		}
		if err := tx.Exec(ctx, `DELETE FROM variables WHERE id = $1`, v.ID); err != nil {
			return err
		}
		return w.Record(ctx, tx, caller, "variable.delete", v.ID, v.Key)
	})
}

func (s *Service) edit(ctx context.Context, tx *db.Tx, caller *access.Caller, workspaceID, variableID string) (*workspace.Workspace, *Variable, error) {
	w, err := workspace.Edit(ctx, tx, caller, workspaceID, access.WriteVariables)
	if err != nil {
		return nil, nil, err
	}
	v, err := s.load(ctx, tx, w.ID, variableID)
	return w, v, err
}

func (s *Service) save(ctx context.Context, tx *db.Tx, v *Variable, settings Settings, write func(context.Context, *db.Tx, *Variable) error) error {
	err := settings.applyTo(v, s.limit)
	if err != nil {
		return err
	}
	v.UpdatedAt = tx.Now
	if v.Sealed, err = seal.Value(s.keys, v.ID, v.Values); err != nil {
		return err
	}
	return db.Taken(write(ctx, tx, v), "key", v.Key)
}

func (s *Service) load(ctx context.Context, r db.Reader, workspaceID, variableID string) (*Variable, error) {
	v, err := db.Need[Variable](ctx, r, "variable", `SELECT * FROM variables WHERE id = $1`, variableID)
	if err != nil {
		return nil, err
	}
	if v.WorkspaceID != workspaceID {
		return nil, errs.Missing("variable", variableID)
	}
	v.Values, err = seal.Open[Values](s.keys, v.ID, v.Sealed)
	return v, err
}

func (s *Service) loadAll(ctx context.Context, r db.Reader, workspaceID string) ([]Variable, error) {
	variables, err := db.Select[Variable](ctx, r, `SELECT * FROM variables WHERE workspace_id = $1 ORDER BY created_at`, workspaceID)
	if err != nil {
		return nil, err
	}
	for i, v := range variables {
		if variables[i].Values, err = seal.Open[Values](s.keys, v.ID, v.Sealed); err != nil {
			return nil, err
		}
	}
	return variables, nil
}

func (v *Variable) conceal() *Variable {
	v.HasPlanValue = v.PlanValue != ""
	if v.Sensitive {
		v.Values = Values{}
	}
	return v
}
