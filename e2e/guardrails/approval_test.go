//go:build linux

package guardrails_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

// colleague returns the commands of a new site administrator.
func colleague(t *testing.T, org *lab.Org, name string) *lab.CLI {
	t.Helper()
	s := org.Server
	name += "-" + strings.ToLower(org.Name)
	user := s.Request(http.MethodPost, "admin/users", lab.Document("users", lab.Attrs{"username": name, "email": name + "@example.com"})).Resource()
	s.Request(http.MethodPost, "admin/users/"+user.ID+"/actions/grant_admin", nil).OK()
	token := s.Request(http.MethodPost, "users/"+user.ID+"/authentication-tokens", lab.Document("authentication-tokens", lab.Attrs{"description": "test"})).Resource()
	cli := s.Headland(nil)
	cli.Env = append(cli.Env, "HEADLAND_TOKEN="+token.Attr("token"))
	return cli
}

func TestAnApplyWaitsForTheApprovalsOfOthers(t *testing.T) {
	t.Parallel()
	org := lab.SharedServer(t).NewOrg()
	ann, bob, author := colleague(t, org, "ann"), colleague(t, org, "bob"), org.Server.Headland(nil)
	cli, ws := org.Init(lab.Client{Engine: lab.Tofu, Backend: lab.Cloud}, "app", server("small"))
	author.OK("workspace", "update", ws.Slug(), "--required-approvals", "2")

	apply := cli.Start("apply", "-auto-approve").Await("It has 0 of 2 approvals")
	run := ws.LastRun()
	author.Fails("runs", "approve", run.ID, "--yes").Has("must come from others")
	ann.OK("runs", "approve", run.ID, "--yes").Has("1 of 2")
	ann.Fails("runs", "approve", run.ID, "--yes").Has("already approved")
	run.Action("apply").OK()
	run.Await(tfe.RunPlanned)
	bob.OK("runs", "approve", run.ID, "--yes")
	apply.Wait().Exits(0).Has("Apply complete!")

	cli.Write(server("large"))
	apply = cli.Start("apply").Await("Enter a value").Answer("yes").Await("It has 0 of 2 approvals")
	ann.OK("runs", "discard", ws.LastRun().ID)
	apply.Wait().Exits(1)
}
