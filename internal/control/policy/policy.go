package policy

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/seal"
	"github.com/headland-iac/headland/internal/platform/size"
	"github.com/headland-iac/headland/internal/policyset"
)

const maxCode = size.MB

// Policy is one file of Rego and a query, which any number of sets may hold.
type Policy struct {
	ID             string  `db:"id"`
	OrganizationID string  `db:"organization_id"`
	Name           string  `db:"name" audit:"name"`
	Description    string  `db:"description" audit:"description"`
	Query          string  `db:"query" audit:"query"`
	Level          Level   `db:"level" audit:"enforcement-level"`
	UpdatedAt      db.Time `db:"updated_at"`

	Organization string `db:"organization"`
	SetCount     int    `db:"set_count"`
}

var policies = db.NewTable[Policy]("policies", `id organization_id name description query level updated_at`)

const selectPolicies = `SELECT p.id, p.organization_id, p.name, p.description, p.query, p.level, p.updated_at, o.name AS organization,
	(SELECT count(*) FROM policy_set_members WHERE policy_id = p.id) AS set_count
	FROM policies p JOIN organizations o ON o.id = p.organization_id`

// File names the policy's code in errors.
func (p *Policy) File() string { return p.Name + ".rego" }

func (p *Policy) declared() policyset.Policy {
	return policyset.Policy{Name: p.Name, Description: p.Description, Query: p.Query, Level: p.Level}
}

func (p *Policy) scope() access.Scope {
	return access.Scope{OrganizationID: p.OrganizationID, Noun: "policy", Name: p.ID}
}

// Settings change a policy. A nil field is left alone.
type Settings struct {
	Name        *string `json:"name"`
	Kind        *string `json:"kind"`
	Description *string `json:"description"`
	Query       *string `json:"query"`
	Level       *Level  `json:"enforcement-level"`
}

func (p *Policy) save(ctx context.Context, tx *db.Tx, settings Settings, write func(context.Context, *db.Tx, *Policy) error) error {
	db.Set(&p.Name, settings.Name)
	db.Set(&p.Description, settings.Description)
	db.Set(&p.Query, settings.Query)
	db.Set(&p.Level, settings.Level)
	p.UpdatedAt = tx.Now
	if err := errs.First(checkKind(settings.Kind), checkName(p.Name), p.declared().Check()); err != nil {
		return err
	}
	return db.Taken(write(ctx, tx, p), "name", p.Name)
}

// Create adds a policy, which has no code yet.
func (s *Service) Create(ctx context.Context, caller *access.Caller, organization string, settings Settings) (*Policy, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Policy, error) {
		o, err := org.Authorize(ctx, tx, caller, organization, access.ManagePolicies)
		if err != nil {
			return nil, err
		}
		p := &Policy{ID: id.New("pol"), OrganizationID: o.ID, Organization: o.Name, Level: Advisory}
		if err := p.save(ctx, tx, settings, policies.Insert); err != nil {
			return nil, err
		}
		return p, p.record(ctx, tx, caller, "policy.create", fmt.Sprintf("%s, %s", p.Level, p.Query))
	})
}

// Get returns a policy.
func (s *Service) Get(ctx context.Context, caller *access.Caller, policyID string) (*Policy, error) {
	return authorizePolicy(ctx, s.db, caller, policyID, access.BrowseOrganization)
}

// List returns an organization's policies whose names contain search.
func (s *Service) List(ctx context.Context, caller *access.Caller, organization, search string, page db.Page) (db.List[Policy], error) {
	o, err := org.Authorize(ctx, s.db, caller, organization, access.BrowseOrganization)
	if err != nil {
		return db.List[Policy]{}, err
	}
	return db.Paged[Policy](ctx, s.db, selectPolicies, new(db.Filter).Where("p.organization_id = ?", o.ID).Match("p.name", "*"+search+"*"), "lower(p.name)", page)
}

// Among returns those of some policies that the caller may see.
func (s *Service) Among(ctx context.Context, caller *access.Caller, ids []string) (visible []Policy, _ error) {
	found, err := db.All[Policy](ctx, s.db, selectPolicies, db.In(new(db.Filter), "p.id", ids), "lower(p.name)")
	for _, p := range found {
		if caller.Can(access.BrowseOrganization, p.scope()) {
			visible = append(visible, p)
		}
	}
	return visible, err
}

// Update changes a policy.
func (s *Service) Update(ctx context.Context, caller *access.Caller, policyID string, settings Settings) (*Policy, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Policy, error) {
		p, err := editPolicy(ctx, tx, caller, policyID)
		if err != nil {
			return nil, err
		}
		before := *p
		if err := p.save(ctx, tx, settings, policies.Update); err != nil {
			return nil, err
		}
		return p, p.record(ctx, tx, caller, "policy.update", audit.Changes(&before, p))
	})
}

// Delete removes a policy, also from the sets that hold it.
func (s *Service) Delete(ctx context.Context, caller *access.Caller, policyID string) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		p, err := editPolicy(ctx, tx, caller, policyID)
		if err != nil {
			return err
		}
		return errs.First(tx.Exec(ctx, `DELETE FROM policies WHERE id = $1`, p.ID), p.record(ctx, tx, caller, "policy.delete", ""))
	})
}

// Upload replaces a policy's code, if the new code compiles.
func (s *Service) Upload(ctx context.Context, caller *access.Caller, policyID string, content io.Reader) error {
	p, err := authorizePolicy(ctx, s.db, caller, policyID, access.ManagePolicies)
	if err != nil {
		return err
	}
	code, err := io.ReadAll(maxCode.Limit(content, "the policy's code"))
	if err != nil {
		return err
	}
	text, err := policyset.Text(p.File(), code)
	if err != nil {
		return err
	}
	if strings.TrimSpace(text) == "" {
		return errs.New(errs.Invalid, "the policy's code is empty: send its Rego as the request's body")
	}
	if err := s.compile(ctx, policyset.Bundle{Policies: []policyset.Policy{p.declared()}, Files: map[string]string{p.File(): text}}); err != nil {
		return err
	}
	// It is kept as it came, or a client that compares the two would see a change for ever.
	sealed, err := seal.Value(s.keys, p.ID, code)
	if err != nil {
		return err
	}
	return s.db.Write(ctx, func(tx *db.Tx) error {
		if p, err = editPolicy(ctx, tx, caller, policyID); err != nil {
			return err
		}
		return errs.First(
			tx.Exec(ctx, `UPDATE policies SET sealed_code = $2, updated_at = $3 WHERE id = $1`, p.ID, sealed, tx.Now),
			p.record(ctx, tx, caller, "policy.upload", fmt.Sprintf("SHA-256 %x", sha256.Sum256(code))),
		)
	})
}

// Code returns a policy's code as it was uploaded.
func (s *Service) Code(ctx context.Context, caller *access.Caller, policyID string) ([]byte, error) {
	p, err := s.Get(ctx, caller, policyID)
	if err != nil {
		return nil, err
	}
	return s.code(ctx, p)
}

func (s *Service) code(ctx context.Context, p *Policy) ([]byte, error) {
	sealed, err := db.Find[[]byte](ctx, s.db, `SELECT sealed_code FROM policies WHERE id = $1 AND sealed_code IS NOT NULL`, p.ID)
	if sealed == nil {
		return nil, errs.First(err, errs.New(errs.NotFound, "the code of the policy %q has not been uploaded", p.Name))
	}
	return seal.Open[[]byte](s.keys, p.ID, *sealed)
}

func authorizePolicy(ctx context.Context, r db.Reader, caller *access.Caller, policyID string, permission access.Permission) (*Policy, error) {
	p, err := db.Need[Policy](ctx, r, "policy", selectPolicies+` WHERE p.id = $1`, policyID)
	if err != nil {
		return nil, err
	}
	return p, caller.Check(permission, p.scope())
}

func editPolicy(ctx context.Context, tx *db.Tx, caller *access.Caller, policyID string) (*Policy, error) {
	if err := tx.Lock(ctx, "policies", policyID); err != nil {
		return nil, err
	}
	return authorizePolicy(ctx, tx, caller, policyID, access.ManagePolicies)
}

func (p *Policy) record(ctx context.Context, tx *db.Tx, caller *access.Caller, action, more string) error {
	return audit.Record(ctx, tx, caller, audit.Entry{OrganizationID: p.OrganizationID, Action: action, ResourceID: p.ID, Detail: audit.About(p.Name, more)})
}
