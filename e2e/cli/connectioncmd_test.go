package cli_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestConnectionCommands(t *testing.T) {
	t.Parallel()
	repository := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "the-password" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, "apiVersion: v1\nentries: {}\n")
	}))
	t.Cleanup(repository.Close)
	org := lab.SharedServer(t).NewOrg()
	web := org.NewWorkspace("web", nil)
	headland := org.Server.Headland(nil)
	charts := org.Name + "/charts"
	add := func(password string, flags ...string) lab.Result {
		args := append([]string{"connection", "add", "registry", charts, "--url", repository.URL, "--username=robot"}, flags...)
		return headland.Start(args...).Feed(password + "\r\n").Wait()
	}

	t.Log("a slip in a name stores nothing, and a failed check loses nothing")
	add("wrong", "--attach=wbe").Exits(1).Has("wbe")
	headland.OK("connection", "list", org.Name).Has("has no connections")
	add("wrong", "--attach=web").Exits(1).Has("trust failed", "The connection is kept")
	add("the-password").Exits(1).Has("--replace")
	add("the-password", "--replace").Exits(0).Has("The check passed")
	headland.OK("connection", "list", "-w", web.Slug()).Has(charts + " registry " + repository.URL + " passed web")
	headland.OK("connection", "check", charts, "--json").Has(`"status":"passed"`).Lacks("the-password")

	t.Log("it is renamed, moved to a project, and removed")
	headland.OK("connection", "update", charts, "--rename=acme")
	headland.Fails("connection", "show", charts).Has("no connection", "headland connection list")
	acme := org.Name + "/acme"
	headland.OK("connection", "detach", acme, "-w", web.Slug())
	headland.OK("connection", "attach", acme, "--project=Default Project", "--apply-only")
	headland.OK("connection", "show", acme).Has("Attached to: project Default Project (apply only)", "permission passed")
	headland.Start("connection", "remove", acme).Feed("no\n").Wait().Exits(1).Has("It is attached to project Default Project")
	headland.OK("connection", "remove", acme, "--yes")
	headland.OK("connection", "list", "-w", web.Slug()).Has("has no connections")

	t.Log("nothing in a credential's file is run")
	trace := filepath.Join(org.Server.ExchangeDir(), "ran")
	headland.Write(lab.Files{
		"openrc": fmt.Sprintf("touch %[1]s\nexport OS_AUTH_URL=$(touch %[1]s)\n", trace),
		"kubeconfig": fmt.Sprintf(`contexts: [{name: a, context: {cluster: a, user: a}}]
clusters: [{name: a, cluster: {server: %q}}]
users: [{name: a, user: {exec: {apiVersion: client.authentication.k8s.io/v1, command: touch, args: [%q]}}}]
`, repository.URL, trace),
	})
	headland.Fails("connection", "add", "openstack", org.Name+"/cloud", "--file=openrc").Has("line 2: OS_AUTH_URL depends on a command")
	headland.OK("connection", "add", "kubernetes", org.Name+"/cluster", "--kubeconfig=kubeconfig").Has("logs in by running touch", "trust skipped")
	if _, err := os.Stat(trace); err == nil {
		t.Error("a command in a credential's file was run")
	}
}
