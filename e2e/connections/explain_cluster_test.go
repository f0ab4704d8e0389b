//go:build linux

package connections_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

// inCluster returns a configuration beside the shared cluster's credentials, a chart, and a name that is the test's own.
func inCluster(t *testing.T) func(config string) lab.Files {
	t.Helper()
	cluster, name := lab.SharedCluster(t), "explained-"+strings.ToLower(rand.Text()[:8])
	locals := fmt.Sprintf("locals {\n  name = %q\n  host = %q\n  ca = %q\n  certificate = %q\n  key = %q\n  kubeconfig = %q\n}\n",
		name, cluster.URL, cluster.CA, cluster.Certificate, cluster.Key, lab.ReadFile(t, cluster.Kubeconfig(t, "")))
	return func(config string) lab.Files {
		return lab.Files{"main.tf": config, "cluster.tf": locals, "chart/Chart.yaml": "apiVersion: v2\nname: demo\nversion: 0.1.0\n"}
	}
}

const (
	asAdministrator = `
  cluster_ca_certificate = local.ca
  client_certificate     = local.certificate
  client_key             = local.key
`
	explainedRelease = `
resource "helm_release" "app" {
  name  = local.name
  chart = "./chart"
  wait  = false
}
`
)

// reading returns a data source that calls the cluster during a plan.
func reading(alias string) string {
	return fmt.Sprintf("data \"kubernetes_all_namespaces\" %q { provider = kubernetes.%[1]s }\n", alias)
}

func TestProvidersThatCannotCallTheirClusterAreExplained(t *testing.T) {
	t.Parallel()
	files := inCluster(t)(`
provider "kubernetes" {
  alias = "alpha"
  host  = local.host
  exec {
    api_version = "client.authentication.k8s.io/v1alpha1"
    command     = "true"
  }
}
provider "kubernetes" {
  alias                  = "absent"
  host                   = local.host
  cluster_ca_certificate = local.ca
  exec {
    api_version = "client.authentication.k8s.io/v1beta1"
    command     = "kubelogin"
  }
}
provider "kubernetes" {
  alias       = "laptop"
  config_path = "~/.kube/config"
}
provider "kubernetes" { alias = "empty" }
provider "kubernetes" {
  alias = "closed"
  host  = "https://` + nobody + `"
}
provider "kubernetes" {
  alias = "stranger"
  host  = local.host # with no authority
}
` + reading("alpha") + reading("absent") + reading("laptop") + reading("empty") + reading("closed") + reading("stranger"))
	failedPlan(explainedWorkspace(t, lab.Tofu), files).Has(
		explained("exec-api-version", files, "v1alpha1"),
		explained("exec-command-missing", files, "kubelogin"),
		explained("kubeconfig-missing", files, "config_path"),
		explained("cluster-not-configured", files, `"empty"`),
		explained("endpoint-unreachable", files, nobody),
		explained("unknown-ca", files, "with no authority"),
	)
}

func TestAKubeconfigFromAnEarlierApplyIsExplained(t *testing.T) {
	t.Parallel()
	ws, files := explainedWorkspace(t, lab.Tofu), inCluster(t)(helmVersion("2.17.0")+`
resource "local_file" "kubeconfig" {
  filename = "kube-config"
  content  = local.kubeconfig
}
provider "helm" {
  kubernetes { config_path = local_file.kubeconfig.filename }
}`+explainedRelease)
	ws.Apply(files).Plan.Log().Has(cautioned("kubeconfig-from-local-file", files, "config_path"))
	failedPlan(ws, files).Has("Kubernetes cluster unreachable", explained("kubeconfig-from-local-file", files, "config_path"))
}

// ofCluster stands for a managed cluster, which each new generation replaces.
func ofCluster(generation int) string {
	return fmt.Sprintf(`
resource "terraform_data" "cluster" {
  input            = local.host
  triggers_replace = %d
}
`, generation)
}

func TestAProviderOfAReplacedClusterIsExplained(t *testing.T) {
	t.Parallel()
	ws, with := explainedWorkspace(t, lab.Terraform), inCluster(t)
	config := `
provider "kubernetes" {
  host = terraform_data.cluster.output` + asAdministrator + `}
resource "kubernetes_config_map_v1" "first" {
  metadata { name = local.name }
}
resource "kubernetes_config_map_v1" "second" {
  metadata { name = local.name }
  depends_on = [kubernetes_config_map_v1.first]
}`
	files := with(config + ofCluster(1))
	failedPlan(ws, files).Has(explained("provider-from-unknown-values", files, "host"), "has yet to create", "--target 'terraform_data.cluster'")
	ws.CreateRun(tfe.RunCreateOptions{TargetAddrs: []string{"terraform_data.cluster"}, AutoApply: new(true)}).Await(tfe.RunApplied)
	failedApply(ws, files).Has(explained("already-exists", files, `"second"`)).Matches(`import \{ to = kubernetes_config_map_v1.second id = "default/explained-\w+" \}`)
	failedPlan(ws, with(config+ofCluster(2))).
		Has(explained("provider-from-unknown-values", files, "host"), "terraform_data.cluster, which this plan replaces")
}

func TestReleasesThatWouldBeLostAreWarnedOf(t *testing.T) {
	t.Parallel()
	ws, with := explainedWorkspace(t, lab.Tofu), inCluster(t)
	config := helmVersion("3.1.2") + `
provider "helm" {
  kubernetes = {
  host = terraform_data.cluster.output` + asAdministrator + `}
}` + explainedRelease
	ws.Apply(with(config + ofCluster(1))).Plan.Log().Lacks("Caution")

	files := with(config + ofCluster(2))
	const held = `Not applied automatically, because of the warning "helm-release-recreated"`
	ws.Org.Server.Headland(files).Run("run", "--workspace", ws.Slug(), "--auto-approve").Exits(1).Has(held, "headland runs apply").Lacks("Enter a value")
	ws.LastRun().Action("discard").OK()
	cli, _ := ws.Org.Init(lab.Client{Engine: lab.Tofu, Backend: lab.Cloud}, ws.Name, files)
	cli.Fails("apply", "-auto-approve").Has("Caution (helm-release-recreated)", held, "headland runs apply")
	run := ws.LastRun().Await(tfe.RunPlanned)
	run.Plan.Log().Has(cautioned("helm-release-recreated", files, "helm_release"), cautioned("provider-depends-on-replaced", files, "kubernetes"))
	run.Action("apply").OK()
	run.Await(tfe.RunErrored).Apply.Log().Has(explained("already-exists", files, "helm_release")).Matches(`id = "default/explained-\w+"`)
}
