package cli_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

func names(list *tfe.WorkspaceList) []string {
	var all []string
	for _, ws := range list.Items {
		all = append(all, ws.Name)
	}
	return all
}

func TestDiscoveryAndPingSayWhatClientsNeed(t *testing.T) {
	t.Parallel()
	server := lab.SharedServer(t)
	var services map[string]any
	server.RequestAs("", http.MethodGet, "/.well-known/terraform.json", nil).OK().Decode(&services)
	for _, service := range []string{"tfe.v2", "tfe.v2.1", "tfe.v2.2"} {
		lab.Equal(t, service, services[service], "/api/v2/")
	}

	header := server.Request(http.MethodGet, "ping", nil).OK().Header
	lab.Equal(t, "TFP-API-Version", header.Get("TFP-API-Version"), "2.6")
	lab.NewText(t, "X-TFE-Version", header.Get("X-TFE-Version")).Matches(`^v\d{6}-\d$`)
}

func TestOrganizationIsUpdatedAndDeleted(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, org *lab.Org) {
		ctx, api := t.Context(), org.API.Organizations
		_, err := api.Update(ctx, org.Name, tfe.OrganizationUpdateOptions{Email: new("platform@example.com")})
		lab.Check(t, err)
		read, err := api.Read(ctx, org.Name)
		lab.Check(t, err)
		lab.Equal(t, "email", read.Email, "platform@example.com")

		again := lab.Document("organizations", lab.Attrs{"name": org.Name, "email": "other@example.com"})
		org.Server.Request(http.MethodPost, "organizations", again).Refused(http.StatusUnprocessableEntity, http.StatusConflict).Has("name")

		lab.Check(t, api.Delete(ctx, org.Name))
		if _, err := api.Read(ctx, org.Name); !errors.Is(err, tfe.ErrResourceNotFound) {
			t.Errorf("reading a deleted organization: %v, want not found", err)
		}
	})
}

func TestWorkspaceUpdateChangesOnlyWhatItNames(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, org *lab.Org) {
		ws := org.NewWorkspace("app", lab.Attrs{"description": "kept", "working-directory": "envs/prod"})
		lab.Equal(t, "default engine", ws.Attr("engine"), "tofu")
		lab.Equal(t, "default version", ws.Attr("terraform-version"), "latest")

		_, err := org.API.Workspaces.UpdateByID(t.Context(), ws.ID, tfe.WorkspaceUpdateOptions{
			Name:             new("renamed"),
			AutoApply:        new(true),
			TerraformVersion: new("0.12.31"), // stored, though nothing here could run it
		})
		lab.Check(t, err)
		got := org.Workspace("renamed").Read()
		lab.Equal(t, "settings",
			[]any{got.ID, got.Description, got.WorkingDirectory, got.AutoApply, got.TerraformVersion, got.ExecutionMode},
			[]any{ws.ID, "kept", "envs/prod", true, "0.12.31", "remote"})
	})
}

func TestWorkspaceListIsFilteredAndPaged(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, org *lab.Org) {
		tag(t, org.NewWorkspace("web-prod", nil), "web", "prod")
		tag(t, org.NewWorkspace("web-dev", nil), "web")
		tag(t, org.NewWorkspace("db_prod", nil), "prod")
		list := func(options tfe.WorkspaceListOptions) *tfe.WorkspaceList {
			found, err := org.API.Workspaces.List(t.Context(), org.Name, &options)
			lab.Check(t, err)
			return found
		}

		lab.Equal(t, "by name", names(list(tfe.WorkspaceListOptions{Search: "web"})), []string{"web-dev", "web-prod"})
		lab.Equal(t, "by a name with SQL's wildcard", names(list(tfe.WorkspaceListOptions{Search: "_"})), []string{"db_prod"})
		lab.Equal(t, "by two tags", names(list(tfe.WorkspaceListOptions{Tags: "web,prod"})), []string{"web-prod"})

		last := list(tfe.WorkspaceListOptions{ListOptions: tfe.ListOptions{PageNumber: 2, PageSize: 2}})
		lab.Equal(t, "last page", names(last), []string{"web-prod"})
		lab.Equal(t, "pagination", *last.Pagination, tfe.Pagination{CurrentPage: 2, PreviousPage: 1, TotalCount: 3, TotalPages: 2})
	})
}

func TestSafeDeleteSparesAWorkspaceWithResources(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, org *lab.Org) {
		ws := org.NewWorkspace("app", nil)
		ws.AddVar(lab.Var{Key: "word", Value: "deleted with it"})
		ws.Apply(lab.Config(pair + echo))
		ws.Action("safe-delete").Refused(http.StatusConflict).Has("resources").Lacks("locked", "being processed")

		lab.Check(t, org.API.Workspaces.DeleteByID(t.Context(), ws.ID))
		org.Server.Request(http.MethodGet, "workspaces/"+ws.ID, nil).Refused(http.StatusNotFound)
		lab.Equal(t, "a new workspace of that name has state", org.NewWorkspace("app", nil).HasState(), false)
	})
}

func TestChangingEngineOverStateNeedsConfirmation(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, nil)
	ws.Patch(lab.Attrs{"engine": lab.Terraform}).OK()
	ws.PushState(lab.NewState("ours", 1, "x"))

	ws.Patch(lab.Attrs{"engine": lab.Tofu}).Refused(http.StatusUnprocessableEntity, http.StatusConflict).Has("confirm-engine-change")
	lab.Equal(t, "engine", ws.Attr("engine"), "terraform")
	ws.Patch(lab.Attrs{"engine": lab.Tofu, "confirm-engine-change": true}).OK()
	lab.Equal(t, "engine", ws.Attr("engine"), "tofu")
}

func TestUserTokenWorksUntilItIsDeleted(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, org *lab.Org) {
		ctx, server := t.Context(), org.Server
		user, err := org.API.Users.ReadCurrent(ctx)
		lab.Check(t, err)
		lab.Equal(t, "user", user.Username, "admin")
		token, err := org.API.UserTokens.Create(ctx, user.ID, tfe.UserTokenCreateOptions{Description: "laptop"})
		lab.Check(t, err)

		server.RequestAs(token.Token, http.MethodGet, "account/details", nil).OK().Text().Has(user.ID)
		for _, target := range []string{"users/" + user.ID + "/authentication-tokens", "authentication-tokens/" + token.ID} {
			server.Request(http.MethodGet, target, nil).OK().Text().Has("laptop").Lacks(token.Token)
		}

		lab.Check(t, org.API.UserTokens.Delete(ctx, token.ID))
		server.RequestAs(token.Token, http.MethodGet, "account/details", nil).Refused(http.StatusUnauthorized)
	})
}

func TestNothingIsServedWithoutAValidToken(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, nil)
	server := ws.Org.Server
	run := ws.Apply(lab.Config(pair))
	for _, target := range []string{
		"organizations", ws.Org.Path("workspaces"), ws.Path("vars"), "runs/" + run.ID,
		ws.Path("current-state-version"), ws.Path("current-state-version-outputs"),
	} {
		for _, token := range []string{"", "not-a-token-of-this-server"} {
			server.RequestAs(token, http.MethodGet, target, nil).Refused(http.StatusUnauthorized)
		}
	}
}

func TestBadWorkspaceIsRefusedWithTheFieldNamed(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, org *lab.Org) {
		org.NewWorkspace("taken", nil)
		other := org.NewWorkspace("other", nil)
		for _, bad := range []struct {
			field string
			value any
		}{
			{"name", ""},
			{"name", "taken"},
			{"name", "has space"},
			{"name", "a/b"},
			{"name", strings.Repeat("n", 300)},
			{"name", 7},
			{"auto-apply", "yes"},
			{"execution-mode", "sideways"},
			{"engine", "pulumi"},
			{"terraform-version", "banana"},
			{"working-directory", "../outside"},
			{"description", "NUL \x00, which PostgreSQL cannot store"},
			{"hyok-enabled", true},
		} {
			attrs := lab.Attrs{"name": "fine"}
			attrs[bad.field] = bad.value
			org.Server.Request(http.MethodPost, org.Path("workspaces"), lab.Document("workspaces", attrs)).Refused(badInput...).Has(bad.field)
			other.Patch(attrs).Refused(badInput...).Has(bad.field)
		}
		other.Patch(lab.Attrs{"hyok-enabled": false}).OK()
	})
}

// badInput are the statuses that no client retries, and that keep their message.
var badInput = []int{http.StatusBadRequest, http.StatusConflict, http.StatusUnprocessableEntity}

func TestMalformedBodyIsRefusedEverywhere(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, nil)
	ws.Action("lock").OK()
	for _, target := range []string{
		"organizations", ws.Org.Path("workspaces"), "runs",
		ws.Path("vars"), ws.Path("configuration-versions"), ws.Path("state-versions"), ws.Path("relationships/tags"),
	} {
		post := func(body string) lab.Text {
			return ws.Org.Server.Request(http.MethodPost, target, []byte(body)).Refused(badInput...)
		}
		post(`{"data": {"attributes": `).Has("JSON")
		post(`{"data": "text"}`).Has("data")
		post(`[]`)
	}
}

func TestBadRunIsRefusedWithTheCauseNamed(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, nil)
	post := func(attrs string) lab.Text {
		const body = `{"data": {"type": "runs", "attributes": {%s}, "relationships": {"workspace": {"data": {"type": "workspaces", "id": %q}}}}}`
		return ws.Org.Server.Request(http.MethodPost, "runs", fmt.Appendf(nil, body, attrs, ws.ID)).Refused(badInput...)
	}
	ws.Org.Server.Request(http.MethodPost, "runs", lab.Document("runs", nil)).Refused(badInput...).Has("workspace")
	post("").Has("configuration")

	ws.Upload(lab.Config(pair))
	post(`"is-destroy": true, "refresh-only": true`).Has("refresh-only")
	post(`"variables": [{"key": "list", "value": "[unclosed"}]`).Has("list", "HCL")
	post(`"target-addrs": "terraform_data.a"`).Has("target-addrs")
	ws.Patch(lab.Attrs{"execution-mode": "local"}).OK()
	post("").Has("local")
	lab.Equal(t, "runs", len(ws.Runs()), 0)
}

func TestOddPathsAndQueriesAreNeverServerErrors(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, org *lab.Org) {
		get := func(target string) lab.Response { return org.Server.Request(http.MethodGet, target, nil) }
		for _, target := range []string{
			"no-such-route", "workspaces/ws-0000000000000000", "workspaces/run-0000000000000000", "runs/%00",
			"plans/x", "state-versions/%ff", "organizations/%00", org.Path("workspaces/%ff"),
		} {
			get(target).Refused(http.StatusNotFound, http.StatusBadRequest)
		}
		get(org.Path("workspaces?include=unheard_of&TagBindings=x")).OK()
		for _, query := range []string{"page[size]=-1", "page[number]=x", "page[number]=9223372036854775807", "search[name]=%00"} {
			if answer := get(org.Path("workspaces?" + query)); !answer.Succeeded() {
				answer.Refused(badInput...)
			}
		}
	})
}
