package supervisor

import (
	"encoding/json"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/agent/engine"
	"github.com/headland-iac/headland/internal/agent/sandbox"
	"github.com/headland-iac/headland/internal/agentproto"
)

// tfcAgentVersion is what engines look for before they allow import blocks in a
// remote run.
const tfcAgentVersion = "1.25.0"

// environment is built from nothing. A later setting replaces an earlier one.
type environment map[string]string

func (e environment) set(entries ...string) {
	for _, entry := range entries {
		key, value, _ := strings.Cut(entry, "=")
		e[key] = value
	}
}

func (e environment) list() []string {
	entries := make([]string, 0, len(e))
	for _, key := range slices.Sorted(maps.Keys(e)) {
		entries = append(entries, key+"="+e[key])
	}
	return entries
}

// buildEnvironment layers the host's settings, the connections', the user's
// variables, and what none may change.
func (j *job) buildEnvironment() {
	j.env = environment{"HOME": j.dir.join(homeDir), "TMPDIR": j.dir.join(tempDir), "CHECKPOINT_DISABLE": "1"}
	j.env.set(j.Environment...)
	j.pointToAccess()
	facts := environment{
		"TFC_RUN_ID": j.spool.Job.RunID, "TFC_WORKSPACE_NAME": j.spec.Workspace, "TFC_WORKSPACE_ID": j.spec.WorkspaceID,
		"TFC_WORKSPACE_SLUG": j.slug(), "TFC_PROJECT_NAME": j.spec.Project, "TFC_PROJECT_ID": j.spec.ProjectID,
	}
	if git := j.spec.Git; git.Commit != "" {
		const prefix = "TFC_CONFIGURATION_VERSION_GIT_"
		facts.set(prefix+"BRANCH="+git.Branch, prefix+"COMMIT_SHA="+git.Commit, prefix+"TAG="+git.Tag)
	}
	for name, value := range facts {
		j.env[name], j.env["TF_VAR_"+name] = value, value
	}
	for _, v := range j.spec.Variables {
		if v.Environment {
			j.env[v.Key] = v.Value
		}
	}
	j.engineOnPath()
	j.pinEnvironment()
}

func (j *job) pinEnvironment() {
	delete(j.env, "TF_WORKSPACE")
	j.env.set(
		jobMarker(j.spool.Job), "TFE_RUN_ID="+j.spool.Job.RunID, "TFC_AGENT_VERSION="+tfcAgentVersion,
		"TF_IN_AUTOMATION=1", "TF_INPUT=0", "TF_FORCE_LOCAL_BACKEND=1",
		"TF_CLI_CONFIG_FILE="+j.dir.join(cliConfigFile), "PLUGIN_UNIX_SOCKET_DIR="+j.dir.sockets,
	)
}

// policy is what the job's commands can reach.
func (a Assignment) policy(dir runDir) sandbox.Policy {
	policy := sandbox.System()
	policy.Hide = append(slices.Clone(a.Paths.Hide), string(a.Home))
	policy.Write = slices.Concat(policy.Write, a.Paths.Write, []string{dir.path, dir.sockets})
	policy.Read = slices.Concat(policy.Read, a.Paths.Read, a.Installation.Paths())
	for _, binary := range a.Engines {
		policy.Read = append(policy.Read, binary.Path)
	}
	host := environment{}
	host.set(a.Environment...)
	for _, bin := range filepath.SplitList(host["PATH"]) {
		policy.Read = append(policy.Read, bin, filepath.Join(bin, "../lib"), filepath.Join(bin, "../libexec"))
	}
	policy.Read = slices.Concat(policy.Read, filepath.SplitList(host["SSL_CERT_FILE"]), filepath.SplitList(host["SSL_CERT_DIR"]))
	return policy
}

// secretsOf returns the texts that would give away sensitive variables, also as
// the variables file has them.
func secretsOf(variables []agentproto.Variable) []string {
	secrets := agentproto.Secrets(variables)
	for _, secret := range secrets {
		quoted, _ := json.Marshal(secret) // a string cannot fail
		if literal := engine.Literal(string(quoted[1 : len(quoted)-1])); literal != secret {
			secrets = append(secrets, literal)
		}
	}
	return secrets
}

var secretName = regexp.MustCompile(`(?i)secret|token|passw|passphrase`)

// likelySecrets picks out of the host's and the hooks' settings, which nobody
// has marked, those that look like credentials.
func likelySecrets(entries []string) []string {
	var secrets []string
	for _, entry := range entries {
		key, value, _ := strings.Cut(entry, "=")
		if secretName.MatchString(key) {
			secrets = append(secrets, value)
		} else if address, err := url.Parse(value); err == nil && address.User != nil {
			password, _ := address.User.Password()
			secrets = append(secrets, password)
		}
	}
	return secrets
}
