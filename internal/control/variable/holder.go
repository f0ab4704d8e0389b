package variable

import (
	"context"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
)

// Holder is the workspace or the set that a variable is in. One of the two is set.
type Holder struct {
	WorkspaceID db.Ref `db:"workspace_id"`
	SetID       db.Ref `db:"set_id"`
}

func (h Holder) authorizeRead(ctx context.Context, r db.Reader, caller *access.Caller) (err error) {
	if h.SetID != "" {
		_, err = authorizeSet(ctx, r, caller, string(h.SetID), access.ReadVariableSets)
	} else {
		_, err = workspace.Authorize(ctx, r, caller, string(h.WorkspaceID), access.ReadVariables)
	}
	return err
}

// edit keeps other writers out, and returns the start of the change's audit entry.
func (h Holder) edit(ctx context.Context, tx *db.Tx, caller *access.Caller) (audit.Entry, error) {
	if h.SetID != "" {
		set, err := editSet(ctx, tx, caller, string(h.SetID))
		if err != nil {
			return audit.Entry{}, err
		}
		return audit.Entry{OrganizationID: set.OrganizationID, Detail: "variable set " + set.Name}, nil
	}
	w, err := workspace.Edit(ctx, tx, caller, string(h.WorkspaceID), access.WriteVariables)
	if err != nil {
		return audit.Entry{}, err
	}
	return audit.Entry{OrganizationID: w.OrganizationID, Detail: w.Name}, nil
}

func (v *Variable) record(ctx context.Context, tx *db.Tx, caller *access.Caller, entry audit.Entry, action string) error {
	entry.Action, entry.ResourceID, entry.Detail = action, v.ID, entry.Detail+": "+v.Key
	return audit.Record(ctx, tx, caller, entry)
}
