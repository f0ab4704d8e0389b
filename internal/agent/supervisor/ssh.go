package supervisor

import (
	"errors"
	"fmt"

	"github.com/headland-iac/headland/internal/platform/shell"
)

const (
	sshKeyFile     = privateDir + "/ssh-key"
	knownHostsFile = privateDir + "/known-hosts"
)

// withSSHKey lends the workspace's key to Git for the length of work. It is gone
// before any provider or program of the configuration's runs.
func (j *job) withSSHKey(work func() error) error {
	if j.spec.SSHKey == "" {
		return work()
	}
	if err := j.workdir.Root.WriteFile(sshKeyFile, []byte(j.spec.SSHKey), 0o600); err != nil {
		return fmt.Errorf("writing the SSH key: %w", err)
	}
	const variable = "GIT_SSH_COMMAND"
	before, had := j.env[variable]
	if !had {
		// A host in the system's ssh_known_hosts must match; any other is taken on trust.
		j.env[variable] = "ssh -o StrictHostKeyChecking=accept-new -o UserKnownHostsFile=" + shell.Quote(`"`+j.dir.join(knownHostsFile)+`"`)
	}
	j.env[variable] += " -o BatchMode=yes -o IdentitiesOnly=yes -i " + shell.Quote(j.dir.join(sshKeyFile))
	err := work()
	if j.env[variable] = before; !had {
		delete(j.env, variable)
	}
	return errors.Join(err, j.workdir.Root.RemoveAll(sshKeyFile))
}
