package forges

import (
	"maps"
	"net/http"

	"github.com/headland-iac/headland/e2e/lab"
)

// FollowedIn connects an organization to the forge. It returns what makes a
// workspace there, for the repository's directory of the same name.
func (r *Repository) FollowedIn(org *lab.Org) func(name string, attrs lab.Attrs) *lab.Workspace {
	r.t.Helper()
	created := org.Server.Request(http.MethodPost, org.Path("oauth-clients"), lab.Document("oauth-clients", r.forge.Connection())).OK().Resource()
	connection, err := org.API.OAuthClients.Read(r.t.Context(), created.ID)
	lab.Check(r.t, err)
	return func(name string, attrs lab.Attrs) *lab.Workspace {
		r.t.Helper()
		all := lab.Attrs{"working-directory": name, "vcs-repo": lab.Attrs{"identifier": r.Name, "oauth-token-id": connection.OAuthTokens[0].ID}}
		maps.Copy(all, attrs)
		return org.NewWorkspace(name, all)
	}
}
