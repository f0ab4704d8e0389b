package web

import "github.com/headland-iac/headland/internal/control/sshkey"

func showSSHKeys(v *visit) error {
	keys, err := items(v.SSHKeys.List(v.ctx, v.caller, v.org.Name, everything))
	if err != nil {
		return err
	}
	return v.show(sshKeysPage(v, keys))
}

func createSSHKey(v *visit) (result, error) {
	_, err := v.SSHKeys.Create(v.ctx, v.caller, v.org.Name, settings[sshkey.Settings](v))
	return result{to: v.settingsURL("ssh-keys"), notice: "The key is added. Choose it in a workspace's settings."}, err
}

func updateSSHKey(v *visit) (result, error) {
	s := settings[sshkey.Settings](v)
	s.Value = keepIfBlank(s.Value)
	_, err := v.SSHKeys.Update(v.ctx, v.caller, v.id(), s)
	return result{to: v.settingsURL("ssh-keys"), notice: "The key is saved."}, err
}

func deleteSSHKey(v *visit) (result, error) {
	return result{to: v.settingsURL("ssh-keys"), notice: "The key is deleted."}, v.SSHKeys.Delete(v.ctx, v.caller, v.id())
}
