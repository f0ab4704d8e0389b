// Package access decides who may do what.
//
// Every control method takes a Caller and asks it for a Permission, so no
// transport can be more generous than another. A Caller holds all its grants
// from the moment it is authenticated: a check reads no database.
package access

import (
	"errors"
	"maps"
	"slices"

	"github.com/headland-iac/headland/internal/platform/errs"
)

// Scope is what a permission is asked for. Its zero value is the site.
type Scope struct {
	OrganizationID, ProjectID, WorkspaceID string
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

// visibility is the permission without which the scope seems not to exist.
func (s Scope) visibility() Permission {
	switch {
	case s.WorkspaceID != "":
		return SeeWorkspace
	case s.ProjectID != "":
		return SeeProject
	case s.OrganizationID != "":
		return SeeOrganization
	default:
		return ""
	}
}

// Grants are permissions, by the identifier of the organization, project or
// workspace that they are on.
type Grants map[string][]Permission

// Add grants permissions on something.
func (g Grants) Add(on string, permissions ...Permission) {
	g[on] = append(g[on], permissions...)
}

// Caller is whoever makes a request.
type Caller struct {
	// ID and Name are those of a user, a team, an organization or a run.
	ID, Name string
	// Address is where the request came from.
	Address   string
	SiteAdmin bool
	Grants    Grants
	// Teams lists those that the caller is in. Lists filter by them in SQL.
	Teams []string
	// Barred lists the organizations that the caller could reach, had they not
	// come with a user's token. It holds for a site administrator too.
	Barred []string
	// Run is set for a job's token, which has no other grants.
	Run *RunGrant
}

// RunGrant is what a running job may reach through the public API.
type RunGrant struct {
	OrganizationID string
	WorkspaceID    string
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
	if slices.Contains(c.Barred, s.OrganizationID) {
		return false
	}
	return c.SiteAdmin || slices.Contains(c.Grants[s.OrganizationID], p) || slices.Contains(c.Grants[s.ProjectID], p) || slices.Contains(c.Grants[s.WorkspaceID], p)
}

// Holding lists the things on which the caller was granted a permission directly.
func (c *Caller) Holding(p Permission) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.Grants)), func(on string) bool { return !slices.Contains(c.Grants[on], p) })
}

func (g *RunGrant) allows(p Permission, s Scope) bool {
	if s.OrganizationID != g.OrganizationID {
		return false
	}
	switch p {
	case SeeOrganization, ReadRegistry:
		return true
	case SeeWorkspace, ReadOutputs, ReadState:
		return s.SharesState || slices.Contains(g.States, s.WorkspaceID)
	default:
		return false
	}
}

// Denial is a refusal for want of a permission. It wraps what the caller is
// told, and keeps the truth for the audit trail.
type Denial struct {
	Permission Permission
	Scope      Scope
	told       error
}

func (d *Denial) Error() string { return d.told.Error() }

func (d *Denial) Unwrap() error { return d.told }

// Hide refuses a permission as if there were no such thing as the scope.
func Hide(p Permission, s Scope) error {
	return &Denial{p, s, errs.Missing(s.Noun, s.Name)}
}

// Check refuses a caller who lacks the permission. To one who may not even see
// the scope, it answers as if there were no such thing.
func (c *Caller) Check(p Permission, s Scope) error {
	switch see := s.visibility(); {
	case c.Can(p, s):
		return nil
	case slices.Contains(c.Barred, s.OrganizationID):
		return &Denial{p, s, errs.New(errs.Unauthenticated, "the organization has switched off user-tokens-enabled: "+
			"use a token of one of its teams or of its own, or a browser")}
	case see != "" && !c.Can(see, s):
		return Hide(p, s)
	case c.Run != nil && p == CreateWorkspace:
		// terraform_remote_state tries to create a workspace that it cannot see.
		return &Denial{p, s, errs.New(errs.Forbidden, "the workspace does not exist, or does not share its state with this run's workspace: "+
			"add this one to its remote state consumers, or switch on its global-remote-state")}
	default:
		return &Denial{p, s, errs.New(errs.Forbidden, "%s may not %s", c.Name, p)}
	}
}

// Through rewords a denial for a caller who asked for something else, so that it
// does not give away the name of what lies around that.
func Through(err error, noun, name string) error {
	if denial, ok := errors.AsType[*Denial](err); ok && errs.Is(err, errs.NotFound) {
		return Hide(denial.Permission, denial.Scope.As(noun, name))
	}
	return err
}

// Explain adds to a denial why the permission is needed, where that is not plain.
func Explain(err error, why string) error {
	if denial, ok := errors.AsType[*Denial](err); ok && errs.Is(err, errs.Forbidden) {
		return &Denial{denial.Permission, denial.Scope, errs.New(errs.Forbidden, "%v, %s", err, why)}
	}
	return err
}
