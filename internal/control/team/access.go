package team

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

// Target is a workspace or a project. One of the two is set.
type Target struct {
	WorkspaceID db.Ref `db:"workspace_id"`
	ProjectID   db.Ref `db:"project_id"`
}

// Access is a team's rights on a target.
type Access struct {
	ID     string `db:"id"`
	TeamID string `db:"team_id"`
	Target
	Level     access.Level           `db:"level"`
	Rights    db.JSON[access.Rights] `db:"rights"`
	CreatedAt db.Time                `db:"created_at"`
}

var accesses = db.NewTable[Access]("team_access", `id team_id workspace_id project_id level rights created_at`)

// AccessSettings change a team's access. What is empty is left alone.
type AccessSettings struct {
	Level access.Level `json:"access"`
	// These name only the rights that change, which needs the level Custom.
	Workspace json.RawMessage `json:"workspace-access"`
	Project   json.RawMessage `json:"project-access"`
}

func (s AccessSettings) applyTo(a *Access) error {
	levels, rightsOf := []access.Level{access.Read, access.Plan, access.Write, access.Admin, access.Custom}, access.WorkspaceLevel
	if a.ProjectID != "" {
		levels[1], rightsOf = access.Maintain, access.ProjectLevel
	}
	fresh := a.Level == ""
	if a.Level = cmp.Or(s.Level, a.Level); !slices.Contains(levels, a.Level) {
		return errs.Field("access", "must be one of %v, not %.60q", levels, a.Level)
	}
	// A level that turns custom starts from what it was.
	if a.Level != access.Custom || fresh {
		a.Rights.V = rightsOf(a.Level)
	}
	fixed := a.Rights.V
	if err := errs.First(overlay(&a.Rights.V.Workspace, "workspace-access", s.Workspace), overlay(&a.Rights.V.Project, "project-access", s.Project)); err != nil {
		return err
	}
	for i, grade := range a.Rights.V.Grades() {
		if !slices.Contains(grade.Scale, grade.Value) {
			return errs.Field(grade.Name, "must be one of %v, not %.60q", grade.Scale, grade.Value)
		}
		if a.Level != access.Custom && grade.Value != fixed.Grades()[i].Value {
			return readOnly(grade.Name, a.Level)
		}
	}
	if a.Level != access.Custom && a.Rights.V != fixed {
		return readOnly("every right", a.Level)
	}
	a.Rights.V.Administer = a.Rights.V.Administer && a.Level != access.Custom
	return nil
}

// readOnly is worded as in HCP Terraform, since clients match it.
func readOnly(right string, level access.Level) error {
	return errs.Field(strings.ToUpper(right[:1])+right[1:], "is read-only when access level is '%s'; use the 'custom' access level to set this attribute.", level)
}

// overlay changes the rights that a request names.
func overlay[T any](rights *T, field string, changes json.RawMessage) error {
	if len(changes) == 0 {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(changes))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(rights); err != nil {
		return errs.Field(field, "is not valid: %s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}

// authorize returns the target's organization, if the caller may see or change who has access to it.
func (t Target) authorize(ctx context.Context, r db.Reader, caller *access.Caller, change bool) (organizationID string, err error) {
	if t.ProjectID == "" {
		w, err := workspace.Authorize(ctx, r, caller, string(t.WorkspaceID), access.ManageWorkspace)
		if err != nil {
			return "", err
		}
		return w.OrganizationID, nil
	}
	permission := access.SeeProjectTeams
	if change {
		permission = access.ManageProjectTeams
	}
	p, err := org.AuthorizeProject(ctx, r, caller, string(t.ProjectID), permission)
	if err != nil {
		return "", err
	}
	return p.OrganizationID, nil
}

// Grant gives a team access to a target.
func (s *Service) Grant(ctx context.Context, caller *access.Caller, teamID string, target Target, settings AccessSettings) (*Access, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Access, error) {
		organizationID, err := target.authorize(ctx, tx, caller, true)
		if err != nil {
			return nil, err
		}
		if err := org.CheckMembers(ctx, tx, organizationID, "teams", "team", teamID); err != nil {
			return nil, err
		}
		t, err := authorize(ctx, tx, caller, teamID, access.BrowseOrganization)
		if err != nil {
			return nil, err
		}
		a := &Access{ID: id.New("tws"), TeamID: t.ID, Target: target, CreatedAt: tx.Now}
		if target.ProjectID != "" {
			a.ID = id.New("tprj")
		}
		if err := settings.applyTo(a); err != nil {
			return nil, err
		}
		if err := accesses.Insert(ctx, tx, a); db.IsDuplicate(err) {
			return nil, errs.Field("team", "%s already has access here: change that instead", t.Name)
		} else if err != nil {
			return nil, err
		}
		return a, t.record(ctx, tx, caller, "team.access.grant", a.describe())
	})
}

// Accesses lists the access that the teams which the caller can see have to a target.
func (s *Service) Accesses(ctx context.Context, caller *access.Caller, target Target, page db.Page) (db.List[Access], error) {
	organizationID, err := target.authorize(ctx, s.db, caller, false)
	if err != nil {
		return db.List[Access]{}, err
	}
	filter := visible(caller, organizationID).Where("a.workspace_id = ? OR a.project_id = ?", string(target.WorkspaceID), string(target.ProjectID))
	return db.Paged[Access](ctx, s.db, `SELECT a.* FROM team_access a JOIN teams t ON t.id = a.team_id`, filter, "a.created_at", page)
}

// Access returns a team's access to a target.
func (s *Service) Access(ctx context.Context, caller *access.Caller, accessID string) (*Access, error) {
	a, _, err := authorizeAccess(ctx, s.db, caller, accessID, false)
	return a, err
}

// UpdateAccess changes a team's access to a target.
func (s *Service) UpdateAccess(ctx context.Context, caller *access.Caller, accessID string, settings AccessSettings) (*Access, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Access, error) {
		a, t, err := authorizeAccess(ctx, tx, caller, accessID, true)
		if err != nil {
			return nil, err
		}
		if err := settings.applyTo(a); err != nil {
			return nil, err
		}
		return a, errs.First(accesses.Update(ctx, tx, a), t.record(ctx, tx, caller, "team.access.update", a.describe()))
	})
}

// Withdraw ends a team's access to a target.
func (s *Service) Withdraw(ctx context.Context, caller *access.Caller, accessID string) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		a, t, err := authorizeAccess(ctx, tx, caller, accessID, true)
		if err != nil {
			return err
		}
		return errs.First(tx.Exec(ctx, `DELETE FROM team_access WHERE id = $1`, a.ID), t.record(ctx, tx, caller, "team.access.withdraw", a.describe()))
	})
}

func authorizeAccess(ctx context.Context, r db.Reader, caller *access.Caller, accessID string, change bool) (*Access, *Team, error) {
	a, err := db.Need[Access](ctx, r, "team access", `SELECT * FROM team_access WHERE id = $1`, accessID)
	if err != nil {
		return nil, nil, err
	}
	var t *Team
	if _, err = a.authorize(ctx, r, caller, change); err == nil {
		t, err = authorize(ctx, r, caller, a.TeamID, access.BrowseOrganization)
	}
	return a, t, access.Through(err, "team access", accessID)
}

func (a *Access) describe() string {
	description := fmt.Sprintf("%s on %s", a.Level, a.WorkspaceID+a.ProjectID)
	if a.Level == access.Custom {
		description += fmt.Sprintf(" %+v", a.Rights.V)
	}
	return description
}
