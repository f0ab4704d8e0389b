//go:build linux

package guardrails_test

import (
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

func setEnvironment(w *lab.Workspace, entries ...string) {
	for _, entry := range entries {
		key, value, _ := strings.Cut(entry, "=")
		w.AddVar(lab.Var{Key: key, Value: value, Env: true})
	}
}

func subject(w *lab.Workspace, phase string) string {
	return fmt.Sprintf("organization:%s:project:Default Project:workspace:%s:run_phase:%s", w.Org.Name, w.Name, phase)
}

// kubectlIn returns the administrator's kubectl, for a cluster in a network of its own.
func kubectlIn(t *testing.T, network *lab.Network, cluster *lab.Cluster) func(args ...string) lab.Result {
	return func(args ...string) (result lab.Result) {
		command := lab.Command{Path: lab.Tool(t, "kubectl", "kubectl"), Args: args, Env: []string{"HOME=" + lab.TempDir(t), "KUBECONFIG=" + cluster.Kubeconfig(t, "")}}
		network.Do(func() { result = command.Run(t) })
		return result.Exits(0)
	}
}

// jwtStart is how every token begins.
const jwtStart = "eyJhbGci"

func TestAClusterAcceptsOneWorkspacesIdentityAndRefusesAnothers(t *testing.T) {
	t.Parallel()
	network := lab.NewNetwork(t)
	server := network.StartServer(lab.ServerConfig{})
	cluster := network.StartCluster("--oidc-issuer-url="+server.URL, "--oidc-ca-file="+server.CAFile(), "--oidc-client-id=lab", "--oidc-username-prefix=headland:")
	org := server.NewOrg()
	ours, theirs := org.NewWorkspace("ours", nil), org.NewWorkspace("theirs", nil)
	kubectl := kubectlIn(t, network, cluster)
	// The plan's identity is granted nothing, so only the apply's can have done the work.
	kubectl("create", "clusterrolebinding", "ours", "--clusterrole=cluster-admin", "--user=headland:"+subject(ours, "apply"))
	for _, w := range []*lab.Workspace{ours, theirs} {
		setEnvironment(w, "TFC_KUBERNETES_PROVIDER_AUTH=true", "TFC_KUBERNETES_WORKLOAD_IDENTITY_AUDIENCE=lab", "KUBE_HOST="+cluster.URL, "KUBE_CLUSTER_CA_CERT_DATA="+cluster.CA)
	}
	config := lab.Config(`
provider "kubernetes" {}
resource "kubernetes_config_map_v1" "made" {
  metadata { generate_name = "by-a-run-" }
  provisioner "local-exec" { command = "echo the token is $KUBE_TOKEN" }
}`)
	accepted, refused := ours.StartApply(config), theirs.StartApply(config)
	accepted.Await(tfe.RunApplied).Apply.Log().Has(subject(ours, "apply"), "the token is").Lacks(jwtStart)
	refused.Await(tfe.RunErrored).Apply.Log().Has("forbidden", subject(theirs, "apply"))
	if made := kubectl("get", "configmaps", "-o", "name"); strings.Count(made.Stdout, "by-a-run-") != 1 {
		t.Errorf("the cluster has these config maps:\n%s", made.Stdout)
	}
}

func TestBothEnginesApplyWithATaggedIdentityAfterTheKeysAreRevoked(t *testing.T) {
	t.Parallel()
	network := lab.NewNetwork(t)
	server := network.StartServer(lab.ServerConfig{})
	cluster := network.StartCluster("--oidc-issuer-url="+server.URL, "--oidc-ca-file="+server.CAFile(), "--oidc-client-id=lab",
		"--oidc-groups-claim=terraform_workspace_name")
	org := server.NewOrg()
	for _, engine := range lab.Engines() {
		w := org.NewWorkspace(string(engine), lab.Attrs{"engine": engine})
		kubectlIn(t, network, cluster)("create", "clusterrolebinding", w.Name, "--clusterrole=cluster-admin", "--group="+w.Name)
		setEnvironment(w, "TFC_KUBERNETES_PROVIDER_AUTH_LAB=true", "KUBE_HOST="+cluster.URL, "KUBE_CLUSTER_CA_CERT_DATA="+cluster.CA)
		config := lab.Config(`
variable "tfc_kubernetes_dynamic_credentials" {
  type = object({ default = object({ token_path = string }), aliases = map(object({ token_path = string })) })
}
provider "kubernetes" {
  token = file(var.tfc_kubernetes_dynamic_credentials.aliases["LAB"].token_path)
}
resource "kubernetes_config_map_v1" "made" {
  metadata { generate_name = "by-a-run-" }
}`)
		w.StartApply(config).Await(tfe.RunErrored).Reason().Has("TFC_KUBERNETES_PROVIDER_AUTH_LAB needs", "TFC_KUBERNETES_WORKLOAD_IDENTITY_AUDIENCE_LAB")

		setEnvironment(w, "TFC_DEFAULT_KUBERNETES_WORKLOAD_IDENTITY_AUDIENCE=lab")
		run := w.StartPlan(config).Await(tfe.RunPlanned)
		network.Do(func() {
			headland := server.Headland(nil)
			headland.OK("identity", "rotate", "--revoke", "--yes").Has("Published")
			headland.OK("identity", "rotate")
			headland.Fails("identity", "rotate").Has("under way")
			headland.OK("identity", "keys").Has("next", "signing", "none signed").Lacks("retired")
		})
		run.Action("apply").OK()
		run.Await(tfe.RunApplied)
	}
}

func TestVaultGivesARunATokenThatIsRenewedAndThenRevoked(t *testing.T) {
	t.Parallel()
	server := lab.SharedServer(t)
	// Vault takes the next port too. The network is the suite's own, so both are free.
	listen, home := "127.0.0.1:8200", lab.TempDir(t)
	address, ca := "https://"+listen, filepath.Join(home, "vault-ca.pem")
	vault := func(args ...string) lab.Command {
		return lab.Command{Path: lab.Tool(t, "vault", "vault"), Dir: home, Args: args, Env: []string{"HOME=" + home, "VAULT_ADDR=" + address, "VAULT_CACERT=" + ca, "VAULT_TOKEN=root"}}
	}
	daemon := vault("server", "-dev-tls", "-dev-tls-cert-dir="+home, "-dev-root-token-id=root", "-dev-listen-address="+listen)
	daemon.Env = daemon.Env[:1]
	daemon.Start(t).Await("Development mode should NOT")

	org := server.NewOrg()
	ours, theirs := org.NewWorkspace("ours", nil), org.NewWorkspace("theirs", nil)
	lab.Files{
		"policy.hcl": `path "secret/*" { capabilities = ["read", "create", "update"] }`,
		"role.json": fmt.Sprintf(`{"role_type": "jwt", "user_claim": "terraform_full_workspace", "bound_audiences": ["vault.workload.identity"],
			"bound_claims": {"terraform_workspace_id": %q}, "token_policies": ["runs"], "token_ttl": "6s"}`, ours.ID),
	}.Write(t, home)
	for _, line := range []string{
		"auth enable jwt", "write auth/jwt/config oidc_discovery_url=" + server.URL + " oidc_discovery_ca_pem=@" + server.CAFile(),
		"policy write runs policy.hcl", "write auth/jwt/role/runs @role.json",
	} {
		vault(strings.Fields(line)...).Run(t).Exits(0)
	}
	for _, w := range []*lab.Workspace{ours, theirs} {
		setEnvironment(w, "TFC_VAULT_PROVIDER_AUTH=true", "TFC_VAULT_ADDR="+address, "TFC_VAULT_RUN_ROLE=runs",
			"TFC_VAULT_ENCODED_CACERT="+base64.StdEncoding.EncodeToString([]byte(lab.ReadFile(t, ca))))
	}
	// What is waited for here is the end of the token's first lease.
	config := lab.Config(`
provider "vault" {}
resource "terraform_data" "slow" {
  provisioner "local-exec" { command = "echo the token is $VAULT_TOKEN; sleep 7" }
}
resource "vault_generic_endpoint" "made" {
  path         = "secret/data/made"
  data_json    = jsonencode({ data = { by = "a-run" } })
  disable_read = true
  depends_on   = [terraform_data.slow]
}`)
	theirs.StartApply(config).Await(tfe.RunErrored).Reason().Has("Logging in to Vault", "terraform_workspace_id", "does not match")
	ours.Apply(config).Apply.Log().Has("the token is").Lacks("hvs.", "Warning")
	vault("kv", "get", "secret/made").Run(t).Exits(0).Has("a-run")
	vault("list", "sys/leases/lookup/auth/jwt/login").Run(t).Has("No value found")
}

// MinIO stands in for AWS, since its STS checks a token's signature and audience.
func TestTheAWSProviderAssumesARoleWithItsIdentity(t *testing.T) {
	t.Parallel()
	server := lab.StartServer(t, lab.ServerConfig{Scheme: "http"})
	const audience = "aws.workload.identity"
	store := lab.StartObjectStore(t, "MINIO_IDENTITY_OPENID_CONFIG_URL="+server.URL+"/.well-known/openid-configuration",
		"MINIO_IDENTITY_OPENID_CLIENT_ID="+audience, "MINIO_IDENTITY_OPENID_ROLE_POLICY=readwrite")
	digest := sha1.Sum([]byte(audience))
	role := "arn:minio:iam:::role/" + base64.RawURLEncoding.EncodeToString(digest[:])
	for tag, argument := range map[string]string{"": "", "_EU": `shared_config_files = [var.tfc_aws_dynamic_credentials.aliases["EU"].shared_config_file]`} {
		w := server.NewOrg().NewWorkspace("aws", nil)
		setEnvironment(w, "TFC_AWS_PROVIDER_AUTH"+tag+"=true", "TFC_AWS_RUN_ROLE_ARN"+tag+"="+role,
			"AWS_REGION=us-east-1", "AWS_EC2_METADATA_DISABLED=true")
		w.StartPlan(lab.Config(fmt.Sprintf(`
variable "tfc_aws_dynamic_credentials" { type = any }
provider "aws" {
  skip_credentials_validation = true
  skip_requesting_account_id  = true
  s3_use_path_style           = true
  endpoints {
    s3  = %[1]q
    sts = %[1]q
  }
  %s
}
data "aws_s3_objects" "all" { bucket = %q }
output "listed" { value = "listed ${data.aws_s3_objects.all.id}" }`, store.Client.EndpointURL(), argument, store.Bucket))).Await(tfe.RunPlanned).Plan.Log().Has("listed " + store.Bucket)
	}
}
