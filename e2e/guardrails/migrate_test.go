//go:build linux

package guardrails_test

import (
	"crypto/md5"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/minio/minio-go/v7"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/internal/migrate"
)

// unreliable returns the address of a proxy that turns some calls away with 429, and
// lets some take effect but never answers them. It also hangs the calls for which hang is true.
func unreliable(t *testing.T, server *lab.Server, hang func(*http.Request) bool) string {
	target, err := url.Parse(server.URL)
	lab.Check(t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	var calls atomic.Int64
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch n := calls.Add(1); {
		case n%13 == 0:
			w.Header().Set("X-RateLimit-Reset", "0.005")
			w.WriteHeader(http.StatusTooManyRequests)
		case hang(r) || n%59 == 0:
			forward.ServeHTTP(httptest.NewRecorder(), r)
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		default:
			forward.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func checksums(w *lab.Workspace) (sums []string) {
	for _, state := range w.StateHistory() {
		sums = append(sums, fmt.Sprintf("%x", md5.Sum(state.Raw)))
	}
	return sums
}

func TestAMigrationIsKilledAndResumed(t *testing.T) { migrateMany(t, 12) }

func TestAMigrationOf250Workspaces(t *testing.T) { migrateMany(t, 250) }

func migrateMany(t *testing.T, count int) {
	config := lab.ServerConfig{Scheme: "http", Args: []string{"--slots=0"}}
	from, to := lab.StartServer(t, config).NewOrg(), lab.StartServer(t, config).NewOrg()
	var sources []*lab.Workspace
	for i := range count {
		w := from.NewWorkspace(fmt.Sprintf("w%03d", i), nil)
		w.AddVar(lab.Var{Key: "index", Value: fmt.Sprint(i)})
		w.Action("lock").OK()
		for _, state := range []lab.State{lab.NewState("first", 4, w.Name), lab.NewState("first", 5, w.Name), lab.NewState("second", 1, w.Name)} {
			w.WriteState(lab.StateWrite{State: state, Force: true}).OK()
		}
		w.Action("unlock").OK()
		sources = append(sources, w)
	}

	// The second state of one workspace is stored, and never acknowledged until the kill.
	var seconds atomic.Int64
	var stuck atomic.Pointer[string]
	var killed atomic.Bool
	destination := unreliable(t, to.Server, func(r *http.Request) bool {
		if r.URL.Query().Get("position") != "1" || killed.Load() {
			return false
		}
		if seconds.Add(1) == int64(count/2) {
			stuck.Store(new(strings.Split(r.URL.Path, "/")[4]))
		}
		return stuck.Load() != nil && strings.Contains(r.URL.Path, *stuck.Load())
	})
	cli := lab.HeadlandAlone(t, nil, "HEADLAND_ADDRESS="+destination, "HEADLAND_TOKEN="+to.Server.Token, "HEADLAND_MIGRATE_SOURCE_TOKEN="+from.Server.Token)
	source := unreliable(t, from.Server, func(*http.Request) bool { return false })
	args := []string{"migrate", source + "/" + from.Name, "--to", to.Name, "--timeout=500ms", "--parallel=8", "--json"}
	first := cli.Start(args...)
	lab.Eventually(t, "half of the workspaces to be under way", func() bool { return stuck.Load() != nil })
	first.Signal(os.Kill).Wait()
	killed.Store(true)
	if reason := to.Server.Get("workspaces/" + *stuck.Load()).Attr("locked-reason"); !strings.Contains(reason, "has not finished") {
		t.Errorf("a workspace with half of its history is locked for %q", reason)
	}

	var report migrate.Report
	lab.Check(t, json.Unmarshal([]byte(cli.OK(args...).Stdout), &report))
	copied := 0
	for _, result := range report.Workspaces {
		copied += result.Copied
	}
	if len(report.Workspaces) != count || copied == 0 || copied >= 3*count {
		t.Errorf("the second run reports %d workspaces and %d new states", len(report.Workspaces), copied)
	}
	for _, w := range sources {
		moved := to.Workspace(w.Name)
		if diff := cmp.Diff(checksums(w), checksums(moved)); diff != "" {
			t.Errorf("%s: %s", w.Name, diff)
		}
		if moved.Read().Locked || w.Read().Locked || len(moved.Read().Variables) != 1 {
			t.Errorf("%s is locked at one end, or lacks its variable", w.Name)
		}
	}
}

func TestAnOrganizationMovesInAndOut(t *testing.T) {
	server := lab.SharedServer(t)
	from, to, again := server.NewOrg(), server.NewOrg(), server.NewOrg()
	post := func(path, attributes string, related ...string) string {
		var relationships []string
		for i := 0; i < len(related); i += 2 {
			relationships = append(relationships, fmt.Sprintf(`%q: {"data": {"id": %q}}`, related[i], related[i+1]))
		}
		document := fmt.Sprintf(`{"data": {"attributes": {%s}, "relationships": {%s}}}`, attributes, strings.Join(relationships, ","))
		return server.Request(http.MethodPost, path, json.RawMessage(document)).Resource().ID
	}
	project := post(from.Path("projects"), `"name": "Core Platform"`)
	team := post(from.Path("teams"), `"name": "ops", "organization-access": {"manage-modules": true}`)
	pool := post(from.Path("agent-pools"), `"name": "edge"`)
	post(from.Path("workspaces"), `"name": "net", "engine": "terraform", "tag-names": ["core"], "auto-apply": true`, "project", project)
	net, app := from.Workspace("net"), from.NewWorkspace("app", lab.Attrs{"execution-mode": "agent", "agent-pool-id": pool})
	set := post(from.Path("varsets"), `"name": "shared"`, "workspaces", net.ID, "projects", project)
	post("varsets/"+set+"/relationships/vars", `"key": "REGION", "value": "north", "category": "env"`)
	post("team-projects", `"access": "custom", "workspace-access": {"runs": "plan"}`, "team", team, "project", project)
	post("team-workspaces", `"access": "custom", "runs": "apply", "workspace-locking": true`, "team", team, "workspace", net.ID)
	post("team-workspaces", `"access": "write"`, "team", team, "workspace", app.ID)
	net.AddVar(lab.Var{Key: "password", Value: "Open-sesame-7", Sensitive: true})
	net.Apply(lab.Config(`
variable "password" {}
resource "terraform_data" "a" { input = sha1(var.password) }`))
	post(app.Path("run-triggers"), "", "sourceable", net.ID)
	server.Request(http.MethodPost, net.Path("relationships/remote-state-consumers"), json.RawMessage(`{"data": [{"id": "`+app.ID+`"}]}`)).OK()
	app.PushState(lab.NewState("app", 1, "app"))
	from.NewWorkspace("taken", nil).PushState(lab.NewState("theirs", 1, "theirs"))
	taken := to.NewWorkspace("taken", nil)
	taken.PushState(lab.NewState("ours", 1, "ours"))

	cli := server.Headland(nil)
	move := func(more ...string) lab.Result {
		return cli.Run(append([]string{"migrate", server.URL + "/app/" + from.Name + "/workspaces", "--to", to.Name}, more...)...)
	}
	move("--dry-run", "--lock-source", "--secrets-template=secrets.yaml").Exits(1).Has("would copy 2 workspaces", "workspaces/net/terraform/password")
	server.Request(http.MethodGet, to.Path("workspaces/net"), nil).Refused(http.StatusNotFound)
	move().Exits(1).Has("Copied 2 workspaces", "taken exists and has different state", "workspaces/net/terraform/password")
	if net.Read().Locked || taken.State().Lineage != "ours" {
		t.Error("the source was locked, or a state overwritten")
	}
	cli.Write(lab.Files{"secrets.yaml": strings.Replace(lab.ReadFile(t, cli.Dir, "secrets.yaml"), `password":`, `password": 'Open-sesame-7'`, 1)})
	move("--only=net,app", "--secrets=secrets.yaml", "--lock-source", "--verify").Exits(2).
		Has("Already there: 2", "net: no changes", "app: unverified: its pool has no agent").Lacks("Open-sesame-7", "To be entered")
	if !net.Read().Locked {
		t.Error("the source is not locked")
	}

	// What has moved, and what is read back from its export, must export as the original does.
	export := func(o *lab.Org) map[string]string {
		cli.OK("export", o.Name, o.Name, "--only=net,app").Has("workspaces/net/terraform/password", "Exported 2 workspaces")
		files := map[string]string{}
		for _, name := range []string{"organization.json", "workspaces/net/workspace.json", "workspaces/app/workspace.json", "workspaces/net/terraform.tfstate", "workspaces/net/configuration.tar.gz"} {
			files[name] = lab.ReadFile(t, cli.Dir, o.Name, name)
		}
		return files
	}
	original := export(from)
	lab.NewText(t, "the export", fmt.Sprint(original)).Has("Core Platform", "north", `"core"`, `"edge"`, "triggered-by", "state-consumers", `"runs": "plan"`, `"runs": "apply"`)
	cli.Fails("export", from.Name, from.Name).Has("is not empty")
	cli.OK("migrate", from.Name, "--to", again.Name, "--secrets=secrets.yaml")
	for _, o := range []*lab.Org{to, again} {
		if diff := cmp.Diff(original, export(o)); diff != "" {
			t.Error(diff)
		}
	}
	cli.Write(lab.Files{filepath.Join(from.Name, "workspaces/app/terraform.tfstate"): "{}"})
	cli.Fails("migrate", from.Name, "--to", again.Name, "--prefix=x-", "--only=app").Has("changed or damaged")
}

func TestStatesMoveFromMinIO(t *testing.T) {
	server, store := lab.SharedServer(t), lab.StartObjectStore(t)
	lab.Check(t, store.Client.EnableVersioning(t.Context(), store.Bucket))
	env := append([]string{"AWS_EC2_METADATA_DISABLED=true"}, store.Env...)
	resource := func(input string) lab.Files {
		return lab.Config(`resource "terraform_data" "a" { input = "` + input + `" }`)
	}
	tofu := server.CLI(lab.Tofu, resource("one"))
	tofu.Env = append(tofu.Env, env...)
	tofu.Write(lab.Files{"backend.tf": fmt.Sprintf(`terraform {
  backend "s3" {
    bucket                      = %q
    key                         = "net/terraform.tfstate"
    workspace_key_prefix        = "stages"
    region                      = "us-east-1"
    endpoints                   = { s3 = %q }
    use_path_style              = true
    use_lockfile                = true
    skip_credentials_validation = true
    skip_requesting_account_id  = true
    skip_metadata_api_check     = true
  }
}`, store.Bucket, store.Client.EndpointURL())})
	tofu.OK("init")
	tofu.OK("apply", "-auto-approve")
	tofu.OK("workspace", "new", "prod")
	tofu.OK("apply", "-auto-approve")
	tofu.Write(resource("two"))
	tofu.OK("apply", "-auto-approve")

	org, cli := server.NewOrg(), server.Headland(resource("two"))
	cli.Env = append(cli.Env, env...)
	move := func(key string, more ...string) lab.Result {
		source := fmt.Sprintf("s3://%s/%s?endpoint=%s", store.Bucket, key, store.Client.EndpointURL())
		return cli.Run(append([]string{"migrate", source, "--to", org.Name, "--workspace-key-prefix=stages", "--lock-source"}, more...)...)
	}
	move("", "--verify", "--configuration=.").Exits(2).Has("net: changes in run-", "net-prod: no changes")
	move("net/terraform.tfstate", "--prefix=net-", "--only=prod").Exits(0).Has("Already there: 1")
	tofu.Fails("plan").Has("Moved away by headland migrate")
	for name, key := range map[string]string{"net": "net/terraform.tfstate", "net-prod": "stages/prod/net/terraform.tfstate"} {
		var want []string
		for object := range store.Client.ListObjects(t.Context(), store.Bucket, minio.ListObjectsOptions{Prefix: key, WithVersions: true}) {
			if lab.Check(t, object.Err); object.Key == key {
				want = append(want, object.ETag)
			}
		}
		if diff := cmp.Diff(want, checksums(org.Workspace(name))); diff != "" || len(want) == 0 {
			t.Errorf("%s, with %d versions: %s", name, len(want), diff)
		}
	}
}
