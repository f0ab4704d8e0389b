// Package access decides who may do what.
//
// Every control method takes a Caller and asks it for a Permission, so no
// transport can be more generous than another. A Caller holds all its grants
// from the moment it is authenticated: a check reads no database.
package access

import (
	"slices"

	"github.com/headland-iac/headland/internal/platform/errs"
)

// Permission completes the sentence "you may not ...".
type Permission string

// Permissions on the site.
const (
	CreateOrganization Permission = "create organizations"
	ManageUsers        Permission = "manage other users"
)

// Permissions on an organization.
const (
	SeeOrganization    Permission = "see the organization"
	BrowseOrganization Permission = "list what the organization holds"
	ManageOrganization Permission = "change the organization"
	ManageProjects     Permission = "change projects"
	ManageAgents       Permission = "change agent pools"
	CreateWorkspace    Permission = "create workspaces"
)

// Permissions on a workspace.
const (
	SeeWorkspace    Permission = "see the workspace"
	ManageWorkspace Permission = "change the workspace"
	LockWorkspace   Permission = "lock or unlock the workspace"
	ReadVariables   Permission = "read variables"
	WriteVariables  Permission = "change variables"
	ReadState       Permission = "read state"
	WriteState      Permission = "write state"
	ReadRuns        Permission = "read runs"
	QueuePlan       Permission = "start plans"
	ApplyRun        Permission = "apply, discard or cancel runs"
)

// Scope is what a permission is asked for. Its zero value is the site.
type Scope struct {
	OrganizationID string
	WorkspaceID    string
	// SharesState means that every run in the organization may read the
	// workspace's state.
	SharesState bool
	// Noun and Name are what the caller asked for, to word a refusal.
	Noun, Name string
}

// As returns the same scope, reached through something that lies within it.
func (s Scope) As(noun, name string) Scope {
	s.Noun, s.Name = noun, name
	return s
}

// Caller is whoever makes a request.
type Caller struct {
	// ID and Name are those of a user, a job or an agent's token.
	ID, Name string
	// Address is where the request came from.
	Address   string
	SiteAdmin bool
	// Run is set for a job's token, which has no other grants.
	Run *RunGrant
}

// RunGrant is what a running job may reach through the public API.
type RunGrant struct {
	OrganizationID string
	// States lists the job's own workspace and those that name it as a consumer.
	States []string
}

// System is the caller of what the server does by itself.
func System() *Caller {
	return &Caller{ID: "system", Name: "Headland"}
}

// Can reports whether the caller has the permission.
func (c *Caller) Can(p Permission, s Scope) bool {
	if c.Run != nil {
		return c.Run.allows(p, s)
	}
	return c.SiteAdmin
}

func (g *RunGrant) allows(p Permission, s Scope) bool {
	if s.OrganizationID != g.OrganizationID {
		return false
	}
	switch p {
	case SeeOrganization:
		return true
	case SeeWorkspace, ReadState:
		return s.SharesState || slices.Contains(g.States, s.WorkspaceID)
	default:
		return false
	}
}

// Check refuses a caller who lacks the permission. To one who may not even see
// the scope, it answers as if there were no such thing.
func (c *Caller) Check(p Permission, s Scope) error {
	switch {
	case c.Can(p, s):
		return nil
	case s.WorkspaceID != "" && !c.Can(SeeWorkspace, s), s.OrganizationID != "" && !c.Can(SeeOrganization, s):
		return errs.Missing(s.Noun, s.Name)
	case c.Run != nil && p == CreateWorkspace:
		// terraform_remote_state tries to create a workspace that it cannot see.
		return errs.New(errs.Forbidden, "the workspace does not exist, or does not share its state with this run's workspace: "+
			"add this one to its remote state consumers, or switch on its global-remote-state")
	case c.Run != nil:
		return errs.New(errs.Forbidden, "a run's token may not %s", p)
	default:
		return errs.New(errs.Forbidden, "%s may not %s", c.Name, p)
	}
}
