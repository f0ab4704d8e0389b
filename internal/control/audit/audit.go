// Package audit records who did what. An entry is written in the transaction
// of its change, so neither exists without the other.
package audit

import (
	"cmp"
	"context"
	"fmt"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/id"
)

// Entry is one deed. It must hold no secret.
type Entry struct {
	// OrganizationID is empty for what concerns the whole site.
	OrganizationID string `db:"organization_id"`
	// Action is NOUN.VERB, such as "workspace.lock".
	Action     string `db:"action"`
	ResourceID string `db:"resource_id"`
	Detail     string `db:"detail"`
}

// Event is a stored entry.
type Event struct {
	Entry
	ID        string  `db:"id"`
	ActorID   string  `db:"actor_id"`
	ActorName string  `db:"actor_name"`
	Address   string  `db:"address"`
	CreatedAt db.Time `db:"created_at"`
}

// Published is an event in the words of the API and of exports.
type Published struct {
	CreatedAt      db.Time `json:"created-at"`
	OrganizationID *string `json:"organization-id"`
	ActorID        string  `json:"actor-id"`
	ActorName      string  `json:"actor-name"`
	Address        string  `json:"ip-address"`
	Action         string  `json:"action"`
	ResourceID     string  `json:"resource-id"`
	Detail         string  `json:"detail"`
}

// Publish returns all of the event but its identifier.
func (e *Event) Publish() Published {
	p := Published{e.CreatedAt, nil, e.ActorID, e.ActorName, e.Address, e.Action, e.ResourceID, e.Detail}
	if e.OrganizationID != "" {
		p.OrganizationID = &e.OrganizationID
	}
	return p
}

var table = db.NewTable[Event]("audit_events", `id organization_id actor_id actor_name address action resource_id detail created_at`)

type addressKey struct{}

// From notes where a request came from. That stands in for the address of a caller
// who is known only by a signed URL or a job's token.
func From(ctx context.Context, address string) context.Context {
	return context.WithValue(ctx, addressKey{}, address)
}

// Record writes an entry.
func Record(ctx context.Context, tx *db.Tx, caller *access.Caller, entry Entry) error {
	origin, _ := ctx.Value(addressKey{}).(string)
	err := table.Insert(ctx, tx, &Event{
		Entry: entry, ID: id.New("audit"), ActorID: caller.ID, ActorName: caller.Name, Address: cmp.Or(caller.Address, origin), CreatedAt: tx.Now,
	})
	if err != nil {
		return fmt.Errorf("recording %s: %w", entry.Action, err)
	}
	return nil
}

// Note writes the entry of something that changes nothing else.
func Note(ctx context.Context, database *db.DB, caller *access.Caller, entry Entry) error {
	return database.Write(ctx, func(tx *db.Tx) error { return Record(ctx, tx, caller, entry) })
}
