package cli_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/internal/statefile"
)

func withSecrets(release int) lab.Files {
	return lab.Config(fmt.Sprintf(`
		resource "random_password" "db" {
		  length  = 24
		  special = false
		  keepers = { release = %[1]d }
		}
		resource "tls_private_key" "host" { algorithm = "ED25519" }
		resource "terraform_data" "app" {
		  input = { release = %[1]d, password = random_password.db.result, hosts = ["a", sensitive("b-%[1]d")] }
		}
		resource "terraform_data" "extra" { count = %[1]d - 1 }
		output "release" { value = %[1]d }
		output "login" {
		  value     = random_password.db.result
		  sensitive = true
		}`, release))
}

// secretsIn returns the password and a line of the key that withSecrets made.
func secretsIn(state lab.State) []string {
	found := regexp.MustCompile(`(?s)"result": ?"(\w+)".*"private_key_pem": ?"[^\\]*\\n([^\\]+)`).FindStringSubmatch(string(state.Raw))
	return found[1:]
}

func stateDiff(t *testing.T, ws *lab.Workspace, query string) (shown, answer lab.Text) {
	t.Helper()
	response := ws.Org.Server.Request(http.MethodGet, "state-versions/"+ws.Read().CurrentStateVersion.ID+"/diff"+query, nil).OK()
	var document struct {
		Data struct{ Attributes statefile.Diff }
	}
	response.Decode(&document)
	var text strings.Builder
	for _, change := range append(document.Data.Attributes.Resources, document.Data.Attributes.Outputs...) {
		lab.Check(t, change.Diff.WriteText(&text, change.Name))
	}
	return lab.NewText(t, "the diff", text.String()), response.Text()
}

func TestStateDiffShowsChangesAndNoSecrets(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, org *lab.Org) {
		lab.Each(t, lab.Engines(), func(t *testing.T, engine lab.Engine) {
			ws := org.NewWorkspace(string(engine), lab.Attrs{"engine": engine})
			ws.Apply(withSecrets(1))
			firstID, secrets := ws.Read().CurrentStateVersion.ID, secretsIn(ws.State())
			shown, answer := stateDiff(t, ws, "")
			shown.Has("+ tls_private_key.host {", `+ algorithm = "ED25519"`, "+ private_key_pem = (sensitive value)", "+ login (sensitive value)")
			answer.Lacks(secrets...)

			ws.Apply(withSecrets(2))
			shown, answer = stateDiff(t, ws, "?from="+firstID)
			shown.Has("~ terraform_data.app {", "~ release = 1 -> 2", "~ result = (sensitive value)", "+ terraform_data.extra[0]", "~ release 1 -> 2").Lacks("tls_private_key")
			answer.Lacks(append(secrets, secretsIn(ws.State())...)...).Lacks(`b-1\"`, `b-2\"`)
			org.Server.Request(http.MethodGet, org.Path("audit-events"), nil).OK().Text().Has("diff from " + firstID)

			list, err := org.Server.TFE().WorkspaceResources.List(t.Context(), ws.ID, &tfe.WorkspaceResourceListOptions{ListOptions: tfe.ListOptions{PageNumber: 2, PageSize: 2}})
			lab.Check(t, err)
			lab.Equal(t, "the count", list.TotalCount, 4)
			extra, key := list.Items[0], list.Items[1]
			lab.Equal(t, "the page", []string{extra.Address, *extra.NameIndex, key.Module, key.Provider, key.ProviderType},
				[]string{"terraform_data.extra[0]", "0", "root", "hashicorp/tls", "tls_private_key"})
		})
	})
}

func TestStatesThatCannotBeCompared(t *testing.T) {
	t.Parallel()
	org := newOrg(t)
	ws, other := org.NewWorkspace("app", nil), org.NewWorkspace("other", nil)
	get := func(path string) lab.Response { return org.Server.Request(http.MethodGet, path, nil) }
	get(ws.Path("resources")).OK().Text().Has(`"data":[]`)

	encrypted := lab.NewState("one", 1, "")
	encrypted.Raw, _ = json.Marshal(lab.Attrs{"serial": 1, "lineage": "one", "encrypted_data": "AAAA", "encryption_version": "v0"})
	ws.PushState(encrypted)
	other.PushState(lab.NewState("two", 1, ""))
	id, otherID := ws.Read().CurrentStateVersion.ID, other.Read().CurrentStateVersion.ID
	get(ws.Path("resources")).Refused(http.StatusConflict).Has("encrypted by OpenTofu")
	get("state-versions/" + id + "/diff").Refused(http.StatusConflict).Has("encrypted by OpenTofu")
	get("state-versions/" + otherID + "/diff?from=" + id).Refused(http.StatusNotFound).Has("not found in the workspace")
}
