package lab

import (
	"crypto/rand"
	"maps"
	"net/http"
	"strings"

	"github.com/hashicorp/go-tfe"
)

// An Org is an organization that belongs to one test.
type Org struct {
	Server *Server
	API    *tfe.Client // the administrator's
	Name   string
}

// NewOrg creates an organization with a name of its own.
func (s *Server) NewOrg() *Org {
	s.t.Helper()
	org := &Org{Server: s, API: s.TFE(), Name: "org-" + strings.ToLower(rand.Text()[:8])}
	_, err := org.API.Organizations.Create(s.t.Context(), tfe.OrganizationCreateOptions{
		Name:  &org.Name,
		Email: new("owners@example.com"),
	})
	Check(s.t, err)
	return org
}

// Path returns the API path of something beneath the organization.
func (o *Org) Path(rest string) string { return "organizations/" + o.Name + "/" + rest }

// NewWorkspace creates a workspace. attrs may be nil.
func (o *Org) NewWorkspace(name string, attrs Attrs) *Workspace {
	o.Server.t.Helper()
	all := Attrs{"name": name}
	maps.Copy(all, attrs)
	return o.workspace(o.Server.Request(http.MethodPost, o.Path("workspaces"), Document("workspaces", all)).Resource())
}

// Workspace returns a workspace that exists, such as one that `init` made.
func (o *Org) Workspace(name string) *Workspace {
	o.Server.t.Helper()
	return o.workspace(o.Server.Get(o.Path("workspaces/" + name)))
}

func (o *Org) workspace(r Resource) *Workspace {
	return &Workspace{t: o.Server.t, server: o.Server, api: o.API, Org: o, ID: r.ID, Name: r.Attr("name")}
}
