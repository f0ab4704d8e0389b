package org

import (
	"cmp"
	"context"

	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// Mode is where plans and applies run.
type Mode string

// The execution modes.
const (
	Remote Mode = "remote" // on a server's built-in agent
	Agent  Mode = "agent"  // on an agent of a pool
	Local  Mode = "local"  // on the user's machine; Headland only keeps state
)

// Execution is a mode, with its pool if that is Agent. It passes from an
// organization to its projects and on to their workspaces, unless they have their own.
type Execution struct {
	Mode   Mode   `db:"execution_mode" audit:"execution-mode"`
	PoolID db.Ref `db:"agent_pool_id" audit:"agent-pool-id"`
}

// Overwrites says whether an Execution is one's own or inherited. The API has
// a flag for each half, under two names, but the halves only go together.
type Overwrites struct {
	Mode        *bool `json:"execution-mode"`
	Pool        *bool `json:"agent-pool"`
	DefaultMode *bool `json:"default-execution-mode"`
	DefaultPool *bool `json:"default-agent-pool"`
}

// ExecutionChange is a request's part in an Execution. A nil field is left alone.
type ExecutionChange struct {
	Mode   *Mode
	PoolID *string
	Overwrites
	// Prefix starts the attributes' names in a refusal.
	Prefix string
}

// Resolve changes an Execution that can be inherited. Naming a mode or a pool
// makes it one's own, unless the same request says to inherit.
func (c ExecutionChange) Resolve(e *Execution, own *bool, parent Execution) error {
	mode, pool := cmp.Or(c.Overwrites.Mode, c.DefaultMode), cmp.Or(c.Pool, c.DefaultPool)
	if mode != nil && pool != nil && *mode != *pool {
		return errs.Worded("setting-overwrites", "If agent-pool and execution-mode are both included in setting-overwrites, their values must be the same.")
	}
	*own = *own || c.Mode != nil || c.PoolID != nil && *c.PoolID != ""
	db.Set(own, cmp.Or(mode, pool))
	if !*own {
		*e = parent
		return nil
	}
	return c.applyTo(e)
}

func (c ExecutionChange) applyTo(e *Execution) error {
	db.Set(&e.Mode, c.Mode)
	if e.Mode != Agent {
		e.PoolID = ""
	}
	db.Set((*string)(&e.PoolID), c.PoolID)
	switch {
	case e.Mode != Remote && e.Mode != Agent && e.Mode != Local:
		return errs.Field(c.Prefix+"execution-mode", `must be "remote", "agent" or "local", not %.60q`, e.Mode)
	case e.Mode == Agent && e.PoolID == "":
		return errs.Field(c.Prefix+"agent-pool-id", "must be specified when using 'agent' execution mode")
	case e.Mode != Agent && e.PoolID != "":
		return errs.Field(c.Prefix+"agent-pool-id", "must not be specified unless using 'agent' execution mode")
	}
	return nil
}

// CheckPool refuses a pool that is not the organization's.
func (e *Execution) CheckPool(ctx context.Context, r db.Reader, organizationID, field string) error {
	if e.PoolID == "" {
		return nil
	}
	return CheckMembers(ctx, r, organizationID, "agent_pools", field, string(e.PoolID))
}

// HoldDefaults keeps an organization's and its projects' defaults as they are
// until tx ends. Whoever changes or copies one calls it before any other lock. So
// does whoever locks several workspaces, whose order then cannot cause a deadlock.
func HoldDefaults(ctx context.Context, tx *db.Tx, organizationID string) error {
	return tx.Lock(ctx, "organizations", organizationID)
}
