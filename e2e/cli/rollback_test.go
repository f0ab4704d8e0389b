package cli_test

import (
	"bytes"
	"fmt"
	"net/http"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestRollbackIsACopyWithTheNextSerialThatRunsCanBuildOn(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, org *lab.Org) {
		ws := org.NewWorkspace("app", nil)
		ws.Apply(lab.Config(`output "v" { value = "old" }`))
		old, oldID := ws.State(), ws.Read().CurrentStateVersion.ID
		ws.Apply(lab.Config(`output "v" { value = "new" }`))
		next := ws.State().Serial + 1
		rollBack := func() lab.Response {
			related := lab.Attrs{"rollback-state-version": lab.Attrs{"data": lab.Attrs{"type": "state-versions", "id": oldID}}}
			return org.Server.Request(http.MethodPatch, ws.Path("state-versions"), lab.Attrs{"data": lab.Attrs{"relationships": related}})
		}

		rollBack().Refused(http.StatusConflict).Has("lock it first")
		ws.Action("lock").OK()
		rollBack().OK()
		ws.Action("unlock").OK()
		want := bytes.Replace(old.Raw, fmt.Appendf(nil, `"serial":%d`, old.Serial), fmt.Appendf(nil, `"serial":%d`, next), 1)
		lab.Equal(t, "the state", string(ws.State().Raw), string(want))
		outputs(t, ws, "v", "old")

		ws.Apply(lab.Config(`output "v" { value = "newer" }`))
		outputs(t, ws, "v", "newer")
	})
}
