package browser_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestAddingCheckingAndAttachingConnections(t *testing.T) {
	s := newScene(t, lab.ServerConfig{})
	ws := s.NewWorkspace("app", nil)
	charts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != marker {
			http.Error(w, "who are you?", http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, "apiVersion: v1\nentries: {}\n")
	}))
	t.Cleanup(charts.Close)

	tab := s.tab.Open("/app/acme/settings").Click("Connections").Fill("Name", "charts").Fill("Trust token", "nonsense").Click("Add and check").See("not a trust token")
	tab.Inspect("infrastructure-empty").Choose("Kind", "Helm or OCI registry").Fill("Registry address", charts.URL).Fill("User name", "robot").Fill("Password or token", "wrong-password")
	tab.Click("Add and check").See("The connection is added", "Does not work", "refused the login of robot", "To fix it").Inspect("infrastructure-failed")
	tab.Fill("Registry address", charts.URL).Fill("User name", "robot").Fill("Password or token", marker).Click("Replace and check").See("The connection is saved", "It may read index.yaml")
	tab.Fill("Workspace", "nowhere").Click("Attach it").Marked("Workspace").Choose("Attach to", "The project Default Project").Click("Attach it").See("The connection is attached")
	tab.HTML().Lacks(marker)

	tab.Click("Connections").Click("New connection").Choose("Kind", "OpenStack").Fill("Name", "cloud")
	tab.Fill("clouds.yaml or openrc file", "export OS_AUTH_URL="+charts.URL+"/v3\nexport OS_APPLICATION_CREDENTIAL_ID=id\n").Click("Add and check").See("has no password")
	tab.Fill("OpenStack password", marker).Click("Add and check").See("The connection is added")

	s.open(ws, "settings", "infrastructure").Click("Attach a connection").Choose("Connection", "cloud").Fill("Region", "north").Click("Only for applies").Click("Attach it")
	tab.See("The connection is attached", "This workspace", "north", "The project").Inspect("workspace-infrastructure").Click("Detach").See("The connection is detached").Gone("north")
	tab.Click("charts").Click("Delete connection").See("The connection is deleted").HTML().Lacks(marker, ">charts<")
}
