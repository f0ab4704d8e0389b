// Package browser_test is the suite `browser`: the built server's pages, in a real Chromium.
package browser_test

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/e2e/lab/chrome"
)

func TestMain(m *testing.M) {
	// A browser takes a core, unlike the CLIs that the lab's default is for.
	os.Args = slices.Insert(os.Args, 1, "-test.parallel=3")
	os.Exit(lab.Main(m))
}

// scene is a server, an organization, and the browser of its administrator.
type scene struct {
	*lab.Org
	t   *testing.T
	tab *chrome.Tab
}

func newScene(t *testing.T, config lab.ServerConfig) *scene {
	t.Helper()
	t.Parallel()
	server := lab.StartServer(t, config)
	s := &scene{Org: server.NewOrg(), t: t, tab: chrome.SignedIn(t, server, server.Get("account/details").ID)}
	server.Request(http.MethodPatch, "organizations/"+s.Name, lab.Document("organizations", lab.Attrs{"name": "acme"})).OK()
	s.Name = "acme"
	return s
}

func (s *scene) open(ws *lab.Workspace, parts ...string) *chrome.Tab {
	s.t.Helper()
	return s.tab.Open(strings.Join(append([]string{"/app/acme/workspaces", ws.Name}, parts...), "/"))
}

// runPath is the URL that the CLIs print.
func runPath(ws *lab.Workspace, run *lab.Run) string { return "/app/" + ws.Slug() + "/runs/" + run.ID }

// member returns the browser of a new user, whose team has a level of access to a workspace.
func (s *scene) member(name string, ws *lab.Workspace, level tfe.AccessType) *chrome.Tab {
	t := s.t
	t.Helper()
	team, err := s.API.Teams.Create(t.Context(), s.Name, tfe.TeamCreateOptions{Name: new(name + "s")})
	lab.Check(t, err)
	_, err = s.API.TeamAccess.Add(t.Context(), tfe.TeamAccessAddOptions{Access: &level, Team: team, Workspace: &tfe.Workspace{ID: ws.ID}})
	lab.Check(t, err)
	invitation, err := s.API.OrganizationMemberships.Create(t.Context(), s.Name, tfe.OrganizationMembershipCreateOptions{
		Email: new(name + "@example.com"), Teams: []*tfe.Team{team},
	})
	lab.Check(t, err)
	return chrome.SignedIn(t, s.Server, invitation.User.ID).Click("Accept").See("You have joined acme")
}

// download returns the file that a page offers.
func download(tab *chrome.Tab) string {
	return chrome.Eval[string](tab, `fetch(document.querySelector("[download]").href).then(r => r.text())`)
}

// marker is in every secret, and must be in no page.
const marker = "m4rker-0f-secrets"

// before and after are two versions of a configuration, between which lies one change of every kind.
var before = lab.Files{
	"service/main.tf": service,
	"main.tf": `
variable "api_key" { default = "" }
resource "random_password" "database" { length = 20 }
resource "random_pet" "cluster" { length = 2 }
resource "random_id" "legacy_bucket" { byte_length = 4 }
resource "random_integer" "port" {
  min = 8000
  max = 8999
}
resource "terraform_data" "ingress" {
  input = {
    host     = "shop.example.com"
    ports    = [80, 443]
    password = random_password.database.result
    config   = <<-EOT
      server {
        listen 443 ssl;
        server_name shop.example.com;
        client_max_body_size 1m;
        location / { proxy_pass http://web; }
      }
    EOT
  }
}
module "web" {
  source   = "./service"
  replicas = 2
  cluster  = random_pet.cluster.id
}
output "host" { value = "shop.example.com" }
output "password" {
  value     = random_password.database.result
  sensitive = true
}
`,
}

const service = `
variable "replicas" {}
variable "cluster" {}
resource "terraform_data" "replica" {
  count            = var.replicas
  triggers_replace = var.cluster == null
}
`

var after = lab.Files{
	"service/main.tf": service,
	"main.tf": `
variable "api_key" { default = "" }
resource "random_password" "database" { length = 32 }
resource "random_pet" "cluster" { length = 2 }
moved {
  from = random_integer.port
  to   = random_integer.metrics_port
}
resource "random_integer" "metrics_port" {
  min = 8000
  max = 8999
}
import {
  to = random_uuid.tenant
  id = "aabbccdd-eeff-0011-2233-445566778899"
}
resource "random_uuid" "tenant" {}
resource "terraform_data" "ingress" {
  input = {
    host     = "store.example.com"
    ports    = [80, 443, 8443]
    password = random_password.database.result
    header   = "Bearer ${var.api_key}"
    config   = <<-EOT
      server {
        listen 443 ssl;
        server_name shop.example.com;
        client_max_body_size 25m;
        location / { proxy_pass http://web; }
      }
    EOT
  }
}
module "web" {
  source   = "./service"
  replicas = 3
  cluster  = random_pet.cluster.id
}
output "host" { value = "store.example.com" }
output "echo" { value = var.api_key }
output "password" {
  value     = random_password.database.result
  sensitive = true
}
`,
}

// plan starts a run with a message, and waits until it can be confirmed.
func plan(ws *lab.Workspace, message string, files lab.Files) *lab.Run {
	return ws.CreateRun(tfe.RunCreateOptions{Message: &message, ConfigurationVersion: ws.Upload(files), AutoApply: new(false)}).Await(tfe.RunPlanned)
}

// changing returns a workspace whose run from before to after waits for approval.
func (s *scene) changing(engine lab.Engine) (*lab.Workspace, *lab.Run) {
	ws := s.NewWorkspace("shop-prod", lab.Attrs{"engine": engine, "description": "The shop, in production.", "tag-names": []string{"prod", "web"}})
	ws.Apply(before)
	// The configuration does not call it sensitive, so the engine does not mark it.
	ws.AddVar(lab.Var{Key: "api_key", Value: marker, Sensitive: true})
	return ws, plan(ws, "Rotate the database password, and scale out the web tier", after)
}
