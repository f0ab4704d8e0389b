package tfeapi

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/md5"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/control/mirror"
	"github.com/headland-iac/headland/internal/control/policy"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/control/signin"
	"github.com/headland-iac/headland/internal/control/vcs"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/outbound"
	"github.com/headland-iac/headland/internal/platform/seal"
	"github.com/headland-iac/headland/internal/platform/size"
	"github.com/headland-iac/headland/internal/policyset"
	"github.com/headland-iac/headland/internal/policyset/opa"
	"github.com/headland-iac/headland/internal/release/releasetest"
	"github.com/headland-iac/headland/internal/testpg"
)

func TestMain(m *testing.M) {
	if slices.Contains(os.Args, policyset.Subcommand) {
		must.Do(opa.Main())
		return
	}
	os.Exit(testpg.Main(m))
}

// site is the real API over a real database, less the network.
type site struct {
	t     *testing.T
	api   *API
	mux   *http.ServeMux
	admin string
	// receiver is a URL that accepts any notification.
	receiver string
	// signers are made once, for all the worlds.
	signers []*releasetest.Key
}

func newSite(t *testing.T, database *db.DB) *site {
	keys := must.Get(seal.Load(t.Context(), database, filepath.Join(t.TempDir(), "key")))
	s := &site{t: t, mux: http.NewServeMux(), api: &API{
		Services: control.New(database, must.Get(blob.NewStore(blob.Location{Dir: t.TempDir()}, keys)), keys, control.Config{
			MaxState: size.MB, MaxVariable: size.KB, Archives: configuration.Limits{Packed: size.MB},
			Guard:  outbound.Guard{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}},
			Runs:   run.Config{Lease: time.Hour, MaxLog: size.KB, MaxArtifact: size.MB},
			Mirror: mirror.Config{Offline: true, MaxArchive: size.KB},
			SignIn: signin.Config{Lifetime: time.Hour},
			VCS:    vcs.Config{CacheDir: t.TempDir()},

			Policies: policy.Config{Limits: policyset.Limits{PolicyTimeout: time.Minute, PolicyMemory: size.GB}, ScratchDir: t.TempDir()},
		}),
		Keys: keys, Log: slog.New(slog.NewTextHandler(t.Output(), nil)), MaxRequest: size.MB, MaxState: size.MB, MaxArchive: size.MB,
	}}
	s.api.Register(s.mux)
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(receiver.Close)
	s.receiver = receiver.URL
	s.admin = must.Get(s.api.Identity.EnsureAdministrator(t.Context(), "", func(*db.Tx, *identity.User) error { return nil }))
	return s
}

type reply struct{ *httptest.ResponseRecorder }

type resource struct {
	ID         string
	Attributes map[string]any
}

func (r reply) one() resource {
	var document struct{ Data resource }
	must.Do(json.Unmarshal(r.Body.Bytes(), &document))
	return document.Data
}

// each returns an attribute of every resource in a list.
func (r reply) each(attribute string) []any {
	var document struct{ Data []resource }
	must.Do(json.Unmarshal(r.Body.Bytes(), &document))
	values := []any{}
	for _, item := range document.Data {
		values = append(values, item.Attributes[attribute])
	}
	return values
}

// call sends a request such as "GET runs/run-1".
func (s *site) call(token, request, body string) reply {
	method, target, _ := strings.Cut(request, " ")
	if !strings.Contains(target, "://") && !strings.HasPrefix(target, "/") {
		target = basePath + target
	}
	r, w := httptest.NewRequest(method, target, strings.NewReader(body)), httptest.NewRecorder()
	r.Header.Set("Authorization", "Bearer "+token)
	s.mux.ServeHTTP(w, r)
	return reply{w}
}

// attrs is a document of attributes, and of relationships given as name, id, name, id.
func attrs(attributes string, related ...string) string {
	var relationships []string
	for i := 0; i < len(related); i += 2 {
		relationships = append(relationships, fmt.Sprintf(`%q: {"data": {"id": %q}}`, related[i], related[i+1]))
	}
	return fmt.Sprintf(`{"data": {"attributes": {%s}, "relationships": {%s}}}`, attributes, strings.Join(relationships, ","))
}

// world is an organization with one of everything. In requests, $name stands
// for the identifier of that thing.
type world struct {
	*site
	ids    map[string]string
	agent  fleet.Credentials
	tokens map[role]string
}

func (w *world) as(token, request, body string) reply {
	expand := func(text string) string {
		return os.Expand(text, func(name string) string { return w.ids[name] })
	}
	return w.call(token, expand(request), expand(body))
}

// do acts as the site's administrator, and must succeed.
func (w *world) do(request, body string) reply {
	w.t.Helper()
	answer := w.as(w.admin, request, body)
	if answer.Code >= http.StatusMultipleChoices {
		w.t.Fatalf("%s answered %d: %s", request, answer.Code, answer.Body)
	}
	return answer
}

func (w *world) create(name, path, body string) resource {
	w.t.Helper()
	created := w.do("POST "+path, body).one()
	w.ids[name] = created.ID
	return created
}

func stateBody(serial int) string {
	file := fmt.Appendf(nil, `{"version": 4, "serial": %d, "outputs": {"key": {"value": "marker", "type": "string", "sensitive": true}}}`, serial)
	return attrs(fmt.Sprintf(`"serial": %d, "md5": "%x", "state": %q, "json-state": "e30="`, serial, md5.Sum(file), base64.StdEncoding.EncodeToString(file)))
}

func (s *site) newWorld() *world {
	w := &world{site: s, ids: map[string]string{"unique": id.New("x")}, tokens: map[role]string{}}
	w.create("org", "organizations", attrs(`"name": "$unique"`))
	w.create("project", "organizations/$org/projects", attrs(`"name": "project"`))
	w.create("pool", "organizations/$org/agent-pools", attrs(`"name": "pool"`))
	w.create("ws", "organizations/$org/workspaces", attrs(`"name": "app", "execution-mode": "agent", "agent-pool-id": "$pool"`, "project", "$project"))
	w.create("var", "workspaces/$ws/vars", attrs(`"key": "k", "category": "env"`))
	w.create("sshkey", "organizations/$org/ssh-keys", attrs(`"name": "key", "value": "v"`))
	w.create("notification", "workspaces/$ws/notification-configurations", attrs(`"name": "hook", "destination-type": "generic", "url": "`+s.receiver+`"`))
	w.create("connection", "organizations/$org/oauth-clients", attrs(plainGit))
	w.ids["oauthtoken"] = must.Get(s.api.VCS.Get(s.t.Context(), &access.Caller{SiteAdmin: true}, w.ids["connection"])).TokenID
	w.publishModule()
	w.publishProvider()
	w.create("set", "organizations/$org/varsets", attrs(`"name": "set"`, "parent", "$project"))
	w.create("setvar", "varsets/$set/relationships/vars", attrs(`"key": "k", "category": "env"`))
	w.create("team", "organizations/$org/teams", attrs(`"name": "bystanders", "visibility": "organization"`))
	w.create("teamtoken", "teams/$team/authentication-token", "")
	w.create("tws", "team-workspaces", attrs(`"access": "read"`, "team", "$team", "workspace", "$ws"))
	w.create("tprj", "team-projects", attrs(`"access": "read"`, "team", "$team", "project", "$project"))
	w.create("user", "admin/users", attrs(`"username": "$unique", "email": "$unique@example.com"`))
	w.create("membership", "organizations/$org/organization-memberships", attrs(`"email": "$unique@example.com"`))
	w.tokens[orgToken] = w.create("orgtoken", "organizations/$org/authentication-token", "").Attributes["token"].(string)

	w.do("POST workspaces/$ws/actions/lock", "")
	w.create("sv", "workspaces/$ws/state-versions", stateBody(1))
	w.do("POST workspaces/$ws/actions/unlock", "")
	var outputs struct{ Data []resource }
	must.Do(json.Unmarshal(w.do("GET state-versions/$sv/outputs", "").Body.Bytes(), &outputs))
	w.ids["output"] = outputs.Data[0].ID

	w.ids["agent"] = id.New("agent")
	w.agent = fleet.Credentials{AgentID: w.ids["agent"], Token: w.create("pooltoken", "agent-pools/$pool/authentication-tokens", "").Attributes["token"].(string)}
	must.Do(s.api.Fleet.Announce(s.t.Context(), w.agent, agentproto.Presence{}))
	w.ids["commitcv"] = w.fromCommit("c0ffee")
	w.ids["cv"] = w.upload(w.admin, `"auto-queue-runs": false`)
	w.create("run", "runs", attrs(`"save-plan": true`, "workspace", "$ws"))
	w.ids["plan"], w.ids["apply"] = id.Rename(w.ids["run"], "plan"), id.Rename(w.ids["run"], "apply")
	w.ids["event"] = id.Rename(w.create("comment", "runs/$run/comments", attrs(`"body": "hello"`)).ID, "re")
	w.create("source", "organizations/$org/workspaces", attrs(`"name": "hidden"`))
	w.create("trigger", "workspaces/$ws/run-triggers", attrs("", "sourceable", "$source"))
	w.plan()
	return w
}

// upload makes a configuration version of an empty archive.
func (w *world) upload(token, attributes string) string {
	var archive bytes.Buffer
	packed := gzip.NewWriter(&archive)
	must.Do(tar.NewWriter(packed).Close())
	must.Do(packed.Close())
	version := w.as(token, "POST workspaces/$ws/configuration-versions", attrs(attributes)).one()
	if answer := w.call("", "PUT "+version.Attributes["upload-url"].(string), archive.String()); answer.Code != http.StatusOK {
		w.t.Fatal(answer.Body)
	}
	return version.ID
}

// startJob returns the token of the job that is queued.
func (w *world) startJob() string {
	claim := agentproto.Claim{Token: id.NewSecret(agentproto.JobTokenPrefix), Accept: []agentproto.Phase{agentproto.Plan}}
	must.Get(w.api.Runs.Claim(w.t.Context(), w.agent, claim))
	must.Get(w.api.Runs.Start(w.t.Context(), claim.Token))
	return claim.Token
}

// plan does the plan that is queued, and finds changes.
func (w *world) plan() {
	token := w.startJob()
	for _, name := range []agentproto.Artifact{agentproto.ArtifactPlanJSON, agentproto.ArtifactSchemas} {
		must.Do(w.api.Runs.PutArtifact(w.t.Context(), token, name, strings.NewReader("{}")))
	}
	must.Get(w.api.Runs.Finish(w.t.Context(), token, agentproto.Outcome{Result: agentproto.Succeeded, HasChanges: true}))
}

// role is a kind of caller.
type role string

const (
	anonymous  role = "anonymous"
	agentToken role = "agent token"
	runToken   role = "run token"
	stranger   role = "owner of another organization"
	invited    role = "invited owner"

	siteAdmin  role = "site administrator"
	owner      role = "owner"
	orgToken   role = "organization token"
	auditToken role = "audit trail token"
	member     role = "member of no team"

	wsCustom role = "workspace:custom"
	wsRead   role = "workspace:read"
	wsPlan   role = "workspace:plan"
	wsWrite  role = "workspace:write"
	wsAdmin  role = "workspace:admin"

	projectRead     role = "project:read"
	projectWrite    role = "project:write"
	projectMaintain role = "project:maintain"
	projectAdmin    role = "project:admin"

	readsWorkspaces   role = "organization:read-workspaces"
	managesWorkspaces role = "organization:manage-workspaces"
	managesProjects   role = "organization:manage-projects"
	managesMembership role = "organization:manage-membership"
	managesTeams      role = "organization:manage-teams"
	managesVCS        role = "organization:manage-vcs-settings"
	managesModules    role = "organization:manage-modules"
	managesProviders  role = "organization:manage-providers"
	managesAgents     role = "organization:manage-agent-pools"
)

func (w *world) token(r role) string {
	if _, made := w.tokens[r]; !made {
		w.tokens[r] = w.newToken(r)
	}
	return w.tokens[r]
}

func (w *world) newToken(r role) string {
	switch r {
	case anonymous:
		return ""
	case siteAdmin:
		return w.admin
	case agentToken:
		return w.agent.Token
	case auditToken:
		return w.do("POST organizations/$org/authentication-token?token=audit-trails", "").one().Attributes["token"].(string)
	case runToken:
		w.do("POST runs", attrs(`"plan-only": true`, "workspace", "$ws"))
		return w.startJob()
	case stranger:
		return w.newUser(w.do("POST organizations", attrs(`"name": "$unique-other"`)).one().ID, "owners", true)
	case owner, invited:
		return w.newUser(w.ids["org"], "owners", r == owner)
	case member:
		return w.newUser(w.ids["org"], "", true)
	default:
	}
	on, level, _ := strings.Cut(string(r), ":")
	rights := ""
	if on == "organization" {
		rights = fmt.Sprintf(`%q: true`, level)
	}
	team := w.do("POST organizations/$org/teams", attrs(fmt.Sprintf(`"name": "%s-%s", "organization-access": {%s}`, on, level, rights))).one().ID
	if target := map[string]string{"workspace": "$ws", "project": "$project"}[on]; target != "" {
		w.do("POST team-"+on+"s", attrs(fmt.Sprintf(`"access": %q`, level), "team", team, on, target))
	}
	return w.do("POST teams/"+team+"/authentication-token", "").one().Attributes["token"].(string)
}

// newUser returns the token of a user who was invited to an organization, and to
// one of its teams if that is named. $last is their membership.
func (w *world) newUser(organization, team string, accepted bool) string {
	name := id.New("u")
	user := w.do("POST admin/users", attrs(fmt.Sprintf(`"username": %q, "email": "%[1]s@example.com"`, name))).one().ID
	w.create("last", "organizations/"+organization+"/organization-memberships", attrs(fmt.Sprintf(`"email": "%s@example.com"`, name)))
	if team != "" {
		w.do("POST teams/"+w.teamID(organization, team)+"/relationships/users", fmt.Sprintf(`{"data": [{"id": %q}]}`, name))
	}
	token := w.do("POST users/"+user+"/authentication-tokens", "").one().Attributes["token"].(string)
	if accepted {
		w.as(token, "POST organization-memberships/$last/actions/accept", "")
	}
	return token
}

func (w *world) teamID(organization, name string) string {
	var teams struct{ Data []resource }
	must.Do(json.Unmarshal(w.do("GET organizations/"+organization+"/teams?filter[names]="+name, "").Body.Bytes(), &teams))
	return teams.Data[0].ID
}
