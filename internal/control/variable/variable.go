// Package variable keeps the variables of workspaces and of variable sets, and
// works out which of them a job receives.
// Every value is encrypted, sensitive or not.
package variable

import (
	"context"

	"github.com/headland-iac/headland/internal/control/access"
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
	// Priority is set in a run's copy of a variable that its own cannot override.
	Priority bool `db:"-" json:"priority,omitempty"`
	Values   `db:"-"`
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
	ID string `db:"id"`
	Holder
	Description string  `db:"description"`
	Sealed      []byte  `db:"sealed_values"`
	CreatedAt   db.Time `db:"created_at"`
	UpdatedAt   db.Time `db:"updated_at"`

	HasPlanValue bool `db:"-"`
}

var table = db.NewTable[Variable]("variables", `id workspace_id set_id category key sealed_values description hcl sensitive apply_only created_at updated_at`)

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

// List returns all of a holder's own variables.
func (s *Service) List(ctx context.Context, caller *access.Caller, holder Holder) ([]Variable, error) {
	if err := holder.authorizeRead(ctx, s.db, caller); err != nil {
		return nil, err
	}
	variables, err := s.loadAll(ctx, s.db, new(db.Filter).Where("workspace_id = ? OR set_id = ?", holder.WorkspaceID, holder.SetID))
	for i := range variables {
		variables[i].conceal()
	}
	return variables, err
}

// Get returns a variable.
func (s *Service) Get(ctx context.Context, caller *access.Caller, holder Holder, variableID string) (*Variable, error) {
	if err := holder.authorizeRead(ctx, s.db, caller); err != nil {
		return nil, err
	}
	v, err := s.load(ctx, s.db, holder, variableID)
	if err != nil {
		return nil, err
	}
	return v.conceal(), nil
}

// Create adds a variable.
func (s *Service) Create(ctx context.Context, caller *access.Caller, holder Holder, settings Settings) (*Variable, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Variable, error) {
		entry, err := holder.edit(ctx, tx, caller)
		if err != nil {
			return nil, err
		}
		v := &Variable{ID: id.New("var"), Holder: holder, CreatedAt: tx.Now}
		if err := s.save(ctx, tx, v, settings, table.Insert); err != nil {
			return nil, err
		}
		return v.conceal(), v.record(ctx, tx, caller, entry, "variable.create")
	})
}

// Update changes a variable. Runs that exist keep the value they were made with.
func (s *Service) Update(ctx context.Context, caller *access.Caller, holder Holder, variableID string, settings Settings) (*Variable, error) {
	return s.change(ctx, caller, holder, variableID, "variable.update", func(tx *db.Tx, v *Variable) error {
		return s.save(ctx, tx, v, settings, table.Update)
	})
}

// Delete removes a variable.
func (s *Service) Delete(ctx context.Context, caller *access.Caller, holder Holder, variableID string) error {
	_, err := s.change(ctx, caller, holder, variableID, "variable.delete", func(tx *db.Tx, v *Variable) error {
		return tx.Exec(ctx, `DELETE FROM variables WHERE id = $1`, v.ID)
	})
	return err
}

func (s *Service) change(ctx context.Context, caller *access.Caller, holder Holder, variableID, action string, work func(*db.Tx, *Variable) error) (*Variable, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Variable, error) {
		entry, err := holder.edit(ctx, tx, caller)
		if err != nil {
			return nil, err
		}
		v, err := s.load(ctx, tx, holder, variableID)
		if err != nil {
			return nil, err
		}
		if err := work(tx, v); err != nil {
			return nil, err
		}
		return v.conceal(), v.record(ctx, tx, caller, entry, action)
	})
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

func (s *Service) load(ctx context.Context, r db.Reader, holder Holder, variableID string) (*Variable, error) {
	v, err := db.Need[Variable](ctx, r, "variable", `SELECT * FROM variables WHERE id = $1`, variableID)
	if err != nil {
		return nil, err
	}
	if v.Holder != holder {
		return nil, errs.Missing("variable", variableID)
	}
	v.Values, err = seal.Open[Values](s.keys, v.ID, v.Sealed)
	return v, err
}

func (s *Service) loadAll(ctx context.Context, r db.Reader, filter *db.Filter) ([]Variable, error) {
	variables, err := db.All[Variable](ctx, r, `SELECT * FROM variables`, filter, "created_at")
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
