package access

import (
	"testing"

	"github.com/headland-iac/headland/internal/platform/errs"
)

func TestRunReadsOnlyStatesThatAreSharedWithIt(t *testing.T) {
	run := &Caller{SiteAdmin: true, Run: &RunGrant{OrganizationID: "org", States: []string{"own", "shared"}}}
	in := func(workspace string) Scope { return Scope{OrganizationID: "org", WorkspaceID: workspace} }
	const allowed = errs.Code(-1)
	for _, test := range []struct {
		permission Permission
		scope      Scope
		want       errs.Code
	}{
		{ReadState, in("own"), allowed},
		{ReadState, in("shared"), allowed},
		{ReadState, Scope{OrganizationID: "org", WorkspaceID: "global", SharesState: true}, allowed},
		{ReadState, in("private"), errs.NotFound},
		{ReadState, Scope{OrganizationID: "other", WorkspaceID: "global", SharesState: true}, errs.NotFound},
		{SeeOrganization, Scope{OrganizationID: "other"}, errs.NotFound},
		{WriteState, in("own"), errs.Forbidden},
		{LockWorkspace, in("own"), errs.Forbidden},
		{ApplyRun, in("own"), errs.Forbidden},
		{ReadVariables, in("own"), errs.Forbidden},
		{BrowseOrganization, in(""), errs.Forbidden},
		{CreateWorkspace, in(""), errs.Forbidden},
		{CreateOrganization, Scope{}, errs.Forbidden},
	} {
		if err := run.Check(test.permission, test.scope); (err == nil) != (test.want == allowed) || err != nil && !errs.Is(err, test.want) {
			t.Errorf("to %s in %+v: got %v, want code %d", test.permission, test.scope, err, test.want)
		}
	}
}
