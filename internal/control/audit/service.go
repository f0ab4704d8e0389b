package audit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

const exportBatch = 1000

// Service reads the trail, and adds refusals to it.
type Service struct {
	db *db.DB
}

// NewService returns a Service.
func NewService(database *db.DB) *Service {
	return &Service{db: database}
}

// Refused records err if it turned a caller away for who they are. It has a
// transaction of its own, since that of the refused request is rolled back.
func (s *Service) Refused(ctx context.Context, caller *access.Caller, request string, err error) error {
	entry := Entry{Action: "request.refuse", Detail: fmt.Sprintf("%s: %v", request, err)}
	if denial, ok := errors.AsType[*access.Denial](err); ok {
		entry.OrganizationID, entry.ResourceID = denial.Scope.OrganizationID, errs.Scrub(denial.Scope.Name)
		entry.Detail = fmt.Sprintf("%s: may not %s", request, denial.Permission)
	} else if !errs.Is(err, errs.Unauthenticated) {
		return nil
	}
	return Note(ctx, s.db, caller, entry)
}

// Filter narrows the trail. Zero fields match all.
type Filter struct {
	// OrganizationID is empty for the trail of the whole site.
	OrganizationID string
	// Actor is an identifier or a name. In Action, * stands for anything.
	Actor, Action, ResourceID string
	Since, Until              db.Time
}

func (f Filter) authorize(caller *access.Caller) (*db.Filter, error) {
	filter := new(db.Filter).Where("created_at >= ?", f.Since)
	for column, value := range map[string]string{"organization_id": f.OrganizationID, "resource_id": f.ResourceID} {
		if value != "" {
			filter.Where(column+" = ?", value)
		}
	}
	if f.Actor != "" {
		filter.Where("? IN (actor_id, actor_name)", f.Actor)
	}
	if f.Action != "" {
		filter.Match("action", f.Action)
	}
	if f.Until != 0 {
		filter.Where("created_at < ?", f.Until)
	}
	return filter, caller.Check(access.ReadAudit, access.Scope{OrganizationID: f.OrganizationID})
}

// List returns a page of the trail, newest first.
func (s *Service) List(ctx context.Context, caller *access.Caller, f Filter, page db.Page) (db.List[Event], error) {
	filter, err := f.authorize(caller)
	if err != nil {
		return db.List[Event]{}, err
	}
	return db.Paged[Event](ctx, s.db, `SELECT * FROM audit_events`, filter, "created_at DESC, id", page)
}

// Export writes the whole trail as JSON Lines, oldest first, without holding it in memory.
func (s *Service) Export(ctx context.Context, caller *access.Caller, f Filter, w io.Writer) error {
	lines := json.NewEncoder(w)
	for last := new(Event); ; {
		filter, err := f.authorize(caller)
		if err != nil {
			return err
		}
		filter.Where("(created_at, id) > (?, ?)", last.CreatedAt, last.ID)
		batch, err := db.All[*Event](ctx, s.db, `SELECT * FROM audit_events`, filter, fmt.Sprint("created_at, id LIMIT ", exportBatch))
		for _, last = range batch {
			line := struct {
				ID string `json:"id"`
				Published
			}{last.ID, last.Publish()}
			if err := lines.Encode(line); err != nil {
				return err
			}
		}
		if len(batch) < exportBatch {
			return err
		}
	}
}
