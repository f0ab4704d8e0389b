package issuer

import (
	"cmp"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/platform/bom"
)

const audienceSetting = "WORKLOAD_IDENTITY_AUDIENCE"

// provider is something that TFC_*_PROVIDER_AUTH can set up.
type provider struct {
	title string
	// read takes one configuration's settings, and chooses its audience.
	read func(*request) setUp
	// overriding variables beat even what a provider block says, and competing ones only an empty block.
	overriding, competing []string
}

var providers = map[string]*provider{
	"AWS": {
		title: "AWS", read: readAWS,
		overriding: []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_PROFILE", "AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE"},
	},
	"AZURE": {
		title: "Azure", read: readAzure,
		overriding: []string{"ARM_CLIENT_ID", "ARM_OIDC_TOKEN", "ARM_CLIENT_SECRET", "ARM_CLIENT_SECRET_FILE_PATH", "ARM_CLIENT_CERTIFICATE", "ARM_CLIENT_CERTIFICATE_PATH"},
		competing:  []string{"ARM_USE_OIDC", "ARM_CLIENT_ID_FILE_PATH", "ARM_OIDC_TOKEN_FILE_PATH"},
	},
	"GCP": {
		title: "GCP", read: readGCP,
		competing: []string{"GOOGLE_CREDENTIALS", "GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_KEYFILE_JSON", "GCLOUD_KEYFILE_JSON", "GOOGLE_OAUTH_ACCESS_TOKEN"},
	},
	"KUBERNETES": {
		title: "Kubernetes", read: readKubernetes,
		competing: []string{"KUBE_TOKEN", "KUBE_CONFIG_PATH", "KUBE_CONFIG_PATHS", "KUBE_CLIENT_CERT_DATA", "KUBE_USER"},
	},
	"VAULT": {title: "Vault", read: readVault, competing: []string{"VAULT_TOKEN"}},
}

// word is the provider's part in the names of variables.
func (p *provider) word() string { return strings.ToUpper(p.title) }

func (p *provider) rivals(alone bool) []string {
	if alone {
		return slices.Concat(p.overriding, p.competing)
	}
	return p.overriding
}

func readAWS(r *request) setUp {
	r.setAudience("aws.workload.identity")
	role := r.forPhase("ROLE_ARN")
	return func(l *layout) attributes {
		token, session := l.write("token", l.token), "terraform-"+l.runID
		l.offer("AWS_ROLE_ARN", role)
		l.offer("AWS_WEB_IDENTITY_TOKEN_FILE", token)
		l.offer("AWS_ROLE_SESSION_NAME", session)
		config := fmt.Sprintf("[default]\nrole_arn = %s\nweb_identity_token_file = %s\nrole_session_name = %s\n", role, token, session)
		return attributes{"shared_config_file": l.write("config", config)}
	}
}

func readAzure(r *request) setUp {
	r.setAudience("api://AzureADTokenExchange")
	client := r.forPhase("CLIENT_ID")
	return func(l *layout) attributes {
		l.offer("ARM_USE_OIDC", "true")
		l.offer("ARM_CLIENT_ID", client)
		l.offer("ARM_OIDC_TOKEN", l.token)
		return attributes{"client_id_file_path": l.write("client-id", client), "oidc_token_file_path": l.write("token", l.token)}
	}
}

// externalAccount is the file from which Google's libraries learn how to exchange a token.
type externalAccount struct {
	Type             string `json:"type"`
	Audience         string `json:"audience"`
	TokenType        string `json:"subject_token_type"`
	TokenURL         string `json:"token_url"`
	ImpersonationURL string `json:"service_account_impersonation_url,omitempty"`
	Source           struct {
		File string `json:"file"`
	} `json:"credential_source"`
}

var gcpProviderPattern = regexp.MustCompile(`^projects/\d+/locations/[^/]+/workloadIdentityPools/[^/]+/providers/[^/]+$`)

func readGCP(r *request) setUp {
	account := externalAccount{
		Type: "external_account", Audience: "//iam.googleapis.com/" + gcpProviderName(r),
		TokenType: "urn:ietf:params:oauth:token-type:jwt", TokenURL: "https://sts.googleapis.com/v1/token",
	}
	r.setAudience(account.Audience)
	switch r.get("PRINCIPAL_TYPE") {
	case "", "service_account":
		email := url.PathEscape(r.forPhase("SERVICE_ACCOUNT_EMAIL"))
		account.ImpersonationURL = "https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/" + email + ":generateAccessToken"
	case "workload_pool":
	default:
		r.refuse("%s must be service_account or workload_pool", r.name("PRINCIPAL_TYPE"))
	}
	return func(l *layout) attributes {
		account.Source.File = l.write("token", l.token)
		credentials := l.write("credentials.json", toJSON(account))
		l.offer("GOOGLE_APPLICATION_CREDENTIALS", credentials)
		return attributes{"credentials": credentials}
	}
}

func gcpProviderName(r *request) string {
	const whole = "WORKLOAD_PROVIDER_NAME"
	if name := r.get(whole); name != "" {
		if !gcpProviderPattern.MatchString(name) {
			r.refuse("%s must have the form projects/NUMBER/locations/global/workloadIdentityPools/POOL/providers/PROVIDER", r.name(whole))
		}
		return name
	}
	project := r.need("PROJECT_NUMBER", whole)
	if strings.Trim(project, "0123456789") != "" {
		r.refuse("%s must be the project's number, not its ID", r.name("PROJECT_NUMBER"))
	}
	return fmt.Sprintf("projects/%s/locations/global/workloadIdentityPools/%s/providers/%s", project, r.need("WORKLOAD_POOL_ID", whole), r.need("WORKLOAD_PROVIDER_ID", whole))
}

func readKubernetes(r *request) setUp {
	r.audience = r.need(audienceSetting)
	return func(l *layout) attributes {
		l.offer("KUBE_TOKEN", l.token)
		return attributes{"token_path": l.write("token", l.token)}
	}
}

func readVault(r *request) setUp {
	r.setAudience("vault.workload.identity")
	login := agentproto.VaultLogin{
		Address: strings.TrimRight(r.need("ADDR"), "/"), Namespace: r.get("NAMESPACE"),
		Mount: cmp.Or(strings.Trim(r.get("AUTH_PATH"), "/"), "jwt"), Role: r.forPhase("ROLE"),
	}
	if u, err := url.Parse(login.Address); login.Address != "" && (err != nil || u.Host == "" || u.User != nil || u.Scheme != "https" && u.Scheme != "http") {
		r.refuse("%s must be an address such as https://vault.example.com:8200", r.name("ADDR"))
	}
	seconds, err := strconv.ParseUint(cmp.Or(r.get("CLIENT_TIMEOUT"), "60"), 10, 16)
	if login.Timeout = time.Duration(seconds) * time.Second; err != nil || seconds == 0 {
		r.refuse("%s must be a number of seconds, such as 60", r.name("CLIENT_TIMEOUT"))
	}
	ca, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(r.get("ENCODED_CACERT")), ""))
	if login.CA = bom.Trim(string(ca)); err != nil || len(ca) > 0 && !x509.NewCertPool().AppendCertsFromPEM([]byte(login.CA)) {
		r.refuse("%s must be a PEM certificate in Base64, as from `base64 < ca.pem`", r.name("ENCODED_CACERT"))
	}
	return func(l *layout) attributes {
		const tokenFile = "vault-token"
		var caFile string
		if login.CA != "" {
			caFile = l.write("ca.pem", login.CA)
		}
		if login.JWT, login.Path = l.token, path.Join(l.dir, tokenFile); l.alone {
			login.Variable = "VAULT_TOKEN"
		}
		l.access.VaultLogins = append(l.access.VaultLogins, login)
		l.offer("VAULT_ADDR", login.Address)
		l.offer("VAULT_NAMESPACE", login.Namespace)
		l.offer("VAULT_CACERT", caFile)
		// A child would need a policy of its own, and nobody would renew it.
		l.offer("TERRAFORM_VAULT_SKIP_CHILD_TOKEN", "true")
		return attributes{"token_filename": l.absolute(tokenFile), "address": login.Address, "namespace": login.Namespace, "ca_cert_file": caFile}
	}
}
