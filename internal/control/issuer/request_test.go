package issuer

import (
	"strings"
	"testing"

	"github.com/headland-iac/headland/internal/agentproto"
)

// Variables makes environment variables of KEY=VALUE entries.
func Variables(entries ...string) (all []agentproto.Variable) {
	for _, entry := range entries {
		key, value, _ := strings.Cut(entry, "=")
		all = append(all, agentproto.Variable{Key: key, Value: value, Environment: true})
	}
	return all
}

// laidOut describes an apply's access, in which each token is its audience in brackets.
func laidOut(entries string, given agentproto.Access) string {
	all, err := readRequests(Variables(strings.Split(entries, " ")...), agentproto.Apply, given)
	if err != nil {
		return "refused: " + err.Error()
	}
	for _, r := range all {
		r.token = "[" + r.audience + "]"
	}
	access, lines := lay(given, all, "run-1"), []string{}
	for _, s := range access.Environment {
		lines = append(lines, s.Key+"="+s.Value)
	}
	for _, f := range access.Files {
		lines = append(lines, f.Path+": "+f.Content)
	}
	for _, login := range access.VaultLogins {
		lines = append(lines, toJSON(login))
	}
	return strings.ReplaceAll(strings.Join(append(lines, "unset "+strings.Join(access.Unset, ",")), "\n"), agentproto.HomeMark, "~")
}

func TestVariablesSetUpProviders(t *testing.T) {
	const (
		gcp   = "TFC_GCP_PROVIDER_AUTH=true TFC_GCP_WORKLOAD_POOL_ID=p TFC_GCP_WORKLOAD_PROVIDER_ID=h "
		pool  = "//iam.googleapis.com/projects/7/locations/global/workloadIdentityPools/p/providers/h"
		vault = "TFC_VAULT_PROVIDER_AUTH=true TFC_VAULT_RUN_ROLE=r "
	)
	// A phrase that starts with ! must be absent.
	for entries, phrases := range map[string][]string{
		"TFC_WORKLOAD_IDENTITY_AUDIENCE=a TFC_WORKLOAD_IDENTITY_AUDIENCE_b=c": {"TFC_WORKLOAD_IDENTITY_TOKEN=[a]", "TFC_WORKLOAD_IDENTITY_TOKEN_b=[c]"},
		"TFC_AWS_PROVIDER_AUTH=false TFC_HCP_PROVIDER_AUTH=false":             {"!refused", "!AWS"},
		"TFC_AWS_PROVIDER_AUTH=\uFEFFTrue\r\n TFC_AWS_RUN_ROLE_ARN=run TFC_AWS_PLAN_ROLE_ARN=plan TFC_AWS_APPLY_ROLE_ARN=apply\n": {
			"AWS_ROLE_ARN=apply\n", "AWS_WEB_IDENTITY_TOKEN_FILE=~/.identity/aws/token", "aws/token: [aws.workload.identity]", "unset AWS_ACCESS_KEY_ID",
		},
		"TFC_AWS_PROVIDER_AUTH=true TFC_AWS_PROVIDER_AUTH_EU=true TFC_DEFAULT_AWS_APPLY_ROLE_ARN=usual TFC_AWS_RUN_ROLE_ARN_EU=own": {
			"!AWS_ROLE_ARN=", "aws/config: [default]\nrole_arn = usual", "aws_EU/config: [default]\nrole_arn = own",
			`{"default":{"shared_config_file":"~/.identity/aws/config"},"aliases":{"EU":{"shared_config_file":"~/.identity/aws_EU/config"}}}`,
		},
		"TFC_AZURE_PROVIDER_AUTH=true TFC_AZURE_RUN_CLIENT_ID=c": {
			"ARM_USE_OIDC=true", "ARM_CLIENT_ID=c", "ARM_OIDC_TOKEN=[api://AzureADTokenExchange]", `"client_id_file_path":"~/.identity/azure/client-id"`,
		},
		gcp + "TFC_GCP_PROJECT_NUMBER=7 TFC_GCP_RUN_SERVICE_ACCOUNT_EMAIL=a@b": {
			"GOOGLE_APPLICATION_CREDENTIALS=~/.identity/gcp/credentials.json", "token: [" + pool + "]", "serviceAccounts/a@b:generateAccessToken",
		},
		gcp + "TFC_GCP_PROJECT_NUMBER=7 TFC_GCP_PRINCIPAL_TYPE=workload_pool TFC_GCP_WORKLOAD_IDENTITY_AUDIENCE=own": {
			"!impersonation", "token: [own]", `"audience":"` + pool, `"credential_source":{"file":"~/.identity/gcp/token"}`,
		},
		vault + "TFC_VAULT_ADDR=https://vault.test/ TFC_VAULT_NAMESPACE=${a}": {
			"VAULT_ADDR=https://vault.test\n", `"namespace":"$${a}"`, `"mount":"jwt","role":"r","jwt":"[vault.workload.identity]"`, `"variable":"VAULT_TOKEN"`,
		},

		"TFC_AWS_PROVIDER_AUTH=yes":                                 {"TFC_AWS_PROVIDER_AUTH must be true or false"},
		"TFC_AWS_PROVIDER_AUTH=true TFC_AWS_PLAN_ROLE_ARN=plan":     {"needs the environment variable TFC_AWS_APPLY_ROLE_ARN or TFC_AWS_RUN_ROLE_ARN"},
		"TFC_AWS_PROVIDER_AUTH=true TFC_AWS_RUN_ROLE_ARN=a\nb":      {"TFC_AWS_RUN_ROLE_ARN must be one line"},
		"TFC_AWS_PROVIDER_AUTH_A=true AWS_ACCESS_KEY_ID=hidden":     {"AWS_ACCESS_KEY_ID conflicts with TFC_AWS_PROVIDER_AUTH_A", "TFC_AWS_RUN_ROLE_ARN_A", "!hidden"},
		"TFC_HCP_PROVIDER_AUTH=true TFC_VAULT_BACKED_AWS_AUTH=true": {"TFC_HCP_PROVIDER_AUTH is not supported", "TFC_VAULT_BACKED_AWS_AUTH is not supported"},
		"TFC_WORKLOAD_IDENTITY_AUDIENCE_TYPE=a":                     {"the tag of TFC_WORKLOAD_IDENTITY_AUDIENCE_TYPE"},
		"TFC_KUBERNETES_PROVIDER_AUTH_../a=true":                    {"the tag of"},
		gcp + "TFC_GCP_PROJECT_NUMBER=my-project":                   {"TFC_GCP_PROJECT_NUMBER must be the project's number"},
		vault + "TFC_VAULT_ADDR=vault TFC_VAULT_ENCODED_CACERT=YQ== TFC_VAULT_CLIENT_TIMEOUT=1m": {
			"TFC_VAULT_ADDR must", "TFC_VAULT_ENCODED_CACERT must", "TFC_VAULT_CLIENT_TIMEOUT must",
		},
	} {
		got := laidOut(entries, agentproto.Access{})
		for _, phrase := range phrases {
			if text, absent := strings.CutPrefix(phrase, "!"); strings.Contains(got, text) == absent {
				t.Errorf("%q: want %q in:\n%s", entries, phrase, got)
			}
		}
	}
}

func TestAKubernetesConnectionLeavesRoomOnlyForATaggedIdentity(t *testing.T) {
	connection := agentproto.Access{Environment: []agentproto.Setting{{Key: "KUBE_CONFIG_PATH", Value: "kept"}}}
	for tag, want := range map[string]string{"": "one of the workspace's connections sets", "_B": "KUBE_CONFIG_PATH=kept"} {
		got := laidOut("TFC_DEFAULT_KUBERNETES_WORKLOAD_IDENTITY_AUDIENCE=k TFC_KUBERNETES_PROVIDER_AUTH"+tag+"=true", connection)
		if !strings.Contains(got, want) {
			t.Errorf("with the tag %q: %s", tag, got)
		}
	}
}
