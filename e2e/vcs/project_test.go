package vcs_test

import (
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/e2e/lab/forges"
	"github.com/headland-iac/headland/internal/forge"
)

// project is a repository, and an organization that is connected to its forge.
type project struct {
	*forges.Repository
	t       *testing.T
	forge   *forges.Forge
	org     *lab.Org
	tokenID string
}

// hooked is a server that hears of changes only by webhook, which a forge sends it over plain HTTP.
func hooked() lab.ServerConfig {
	return lab.ServerConfig{Scheme: "http", Args: []string{"--outbound-allow", "127.0.0.1/32", "--vcs-poll-interval", "1h", "--slots", "4"}}
}

func newProject(t *testing.T, f *forges.Forge, server lab.ServerConfig, files lab.Files) *project {
	p := &project{Repository: f.NewRepository(t, "infra", files), t: t, forge: f, org: lab.StartServer(t, server).NewOrg()}
	p.org.Server.Family() // or a plan that is still going when the test ends would wait for its server for good
	p.connect(f.Connection())
	return p
}

// onFake is for what does not depend on the forge.
func onFake(t *testing.T, files lab.Files) *project {
	t.Parallel()
	return newProject(t, forges.Start(t, forge.GitHub), hooked(), files)
}

func (p *project) connect(attrs lab.Attrs) {
	created := p.org.Server.Request(http.MethodPost, p.org.Path("oauth-clients"), lab.Document("oauth-clients", attrs)).OK().Resource()
	client, err := p.org.API.OAuthClients.Read(p.t.Context(), created.ID)
	lab.Check(p.t, err)
	p.tokenID = client.OAuthTokens[0].ID
}

// link makes a workspace of a directory, and does not wait. following adds to its vcs-repo.
func (p *project) link(name, directory string, following, settings lab.Attrs) *lab.Workspace {
	repository := lab.Attrs{"identifier": p.Name, "oauth-token-id": p.tokenID}
	attrs := lab.Attrs{"working-directory": directory, "vcs-repo": repository}
	maps.Copy(repository, following)
	maps.Copy(attrs, settings)
	return p.org.NewWorkspace(name, attrs)
}

// follow makes a workspace of the directory that has its name, and waits for its first fetch and its hook.
func (p *project) follow(name string, settings lab.Attrs) *lab.Workspace {
	return p.settled(p.link(name, name, nil, settings))
}

func (p *project) settled(w *lab.Workspace) *lab.Workspace {
	lab.Eventually(p.t, "the first fetch of "+w.Name, func() bool { return w.Read().CurrentConfigurationVersion != nil })
	lab.Eventually(p.t, "the webhook", func() bool { return len(p.Hooks()) > 0 })
	return w
}

// chain has each workspace's applies trigger the next one.
func (p *project) chain(workspaces ...*lab.Workspace) {
	for i, w := range workspaces[1:] {
		_, err := p.org.API.RunTriggers.Create(p.t.Context(), w.ID, tfe.RunTriggerCreateOptions{Sourceable: &tfe.Workspace{ID: workspaces[i].ID}})
		lab.Check(p.t, err)
	}
}

// applyAll applies main in every workspace.
func (p *project) applyAll() {
	p.org.Server.Headland(nil).OK("rollout", "apply", "--repo", p.Name, "--auto-approve", "--quiet")
}

// awaitStatus waits for an outcome. context has ORG in place of the organization's name.
func (p *project) awaitStatus(commit, context string, want forge.Outcome) (status forge.Status) {
	p.t.Helper()
	context = strings.Replace(context, "ORG", p.org.Name, 1)
	lab.Eventually(p.t, fmt.Sprintf("%s to be %s", context, want), func() bool {
		status = p.Statuses(commit)[context]
		return status.Outcome == want
	})
	return status
}

type rolloutDocument struct {
	ID         string
	Attributes struct {
		Status string
		Steps  []struct {
			Workspace     string `json:"workspace-name"`
			State, Reason string
		}
	}
}

func (r rolloutDocument) String() string {
	var steps []string
	for _, step := range r.Attributes.Steps {
		steps = append(steps, step.Workspace+" "+step.State)
	}
	return r.Attributes.Status + ": " + strings.Join(steps, ", ")
}

func (p *project) rollouts(commit string) []rolloutDocument {
	var list struct{ Data []rolloutDocument }
	p.org.Server.Request(http.MethodGet, p.org.Path("rollouts?filter[commit]="+commit), nil).OK().Decode(&list)
	return list.Data
}

// awaitRollout waits until a commit's newest rollout reads as want.
func (p *project) awaitRollout(commit, want string) (found rolloutDocument) {
	p.t.Helper()
	lab.Eventually(p.t, "a rollout that is "+want, func() bool {
		if all := p.rollouts(commit); len(all) > 0 && all[0].String() != found.String() {
			found = all[0]
			p.t.Logf("the rollout of %.8s is %s", commit, found)
		}
		return found.String() == want
	})
	return found
}

// row is the start of a workspace's line in a comment's table, from its link's end on.
func row(w *lab.Workspace, status string) string {
	return fmt.Sprintf("/%s) | %s |", w.LastRun().ID, status)
}

func output(w *lab.Workspace, name string) any { return w.State().Outputs[name].Value }

// holding is a configuration whose one resource and one output have a value.
func holding(value string) string {
	return fmt.Sprintf("resource \"terraform_data\" \"it\" { input = %q }\noutput \"value\" { value = terraform_data.it.input }\n", value)
}

// example returns the files of examples/multi-region.
func example(t *testing.T) lab.Files {
	files, root := lab.Files{}, "../../examples/multi-region"
	lab.Check(t, fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path] = lab.ReadFile(t, root, path)
		}
		return err
	}))
	return files
}
