package testpg

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
)

// nobody is the customary ID of the user and the group that own nothing.
const nobody = 65534

// A site says where PostgreSQL runs, and as whom.
type site struct {
	prefix string              // the installation
	dir    string              // scratch space, owned by user
	user   *syscall.Credential // nil for the current one
}

func prepareSite() (site, error) {
	prefix, err := installation()
	if err != nil {
		return site{}, err
	}
	if os.Geteuid() != 0 {
		dir, err := os.MkdirTemp("", "testpg-")
		return site{prefix: prefix, dir: dir}, err
	}

	// PostgreSQL refuses to run as root, and root's TMPDIR may be closed to
	// everyone else. scripts/tools.sh sees to it that the installation is not.
	dir, err := os.MkdirTemp("/tmp", "testpg-")
	if err != nil {
		return site{}, err
	}
	if err := os.Chown(dir, nobody, nobody); err != nil {
		return site{}, errors.Join(err, os.Remove(dir))
	}
	return site{prefix: prefix, dir: dir, user: &syscall.Credential{Uid: nobody, Gid: nobody}}, nil
}

// installation finds .tools/postgres in the nearest directory above the test
// that has one.
func installation() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		prefix := filepath.Join(dir, ".tools", "postgres")
		if _, err := os.Stat(filepath.Join(prefix, "bin", "postgres")); err == nil {
			return filepath.EvalSymlinks(prefix)
		}
	}
	return "", errors.New("it is not installed: run `make test`, or `scripts/tools.sh postgres`")
}
