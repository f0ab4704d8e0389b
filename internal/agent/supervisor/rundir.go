package supervisor

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/headland-iac/headland/internal/agent/cache"
	"github.com/headland-iac/headland/internal/agentproto"
)

// The contents of a run's directory. The first three move on to the apply.
const (
	configDir = "config"
	planFile  = "plan.tfplan"
	// choicesFile says which providers the plan had.
	choicesFile = "providers.json"
	// privateDir holds what belongs to one job alone.
	privateDir    = "job"
	homeDir       = privateDir + "/home"
	tempDir       = privateDir + "/tmp"
	cliConfigFile = privateDir + "/cli.tfrc"
	// providersDir is the engine's filesystem mirror. Its path is the same for plan and apply.
	providersDir = privateDir + "/providers"
	hookEnvFile  = privateDir + "/hook.env"
	// plannedMark says that the directory is as a finished plan left it.
	plannedMark = "planned"
)

// maxSocketDir leaves a provider room for its socket's name in a socket address.
const maxSocketDir = 80

// runDir is the only place, apart from /tmp, where a run can write.
type runDir struct {
	path string
	// sockets is a directory with a short path, for providers.
	sockets string
}

func newRunDir(home Home, job agentproto.Job) runDir {
	d := runDir{path: filepath.Join(home.Runs(), filepath.Base(job.Directory))}
	if d.sockets = d.join(privateDir + "/s"); len(d.sockets) > maxSocketDir {
		d.sockets = "/tmp/headland-" + job.ID
	}
	return d
}

func (d runDir) join(name string) string { return filepath.Join(d.path, name) }

// open returns the directory, empty unless it is planned and may stay so.
func (d runDir) open(mayReuse bool) (root *os.Root, planned bool, err error) {
	// Taking the mark away means that no directory is applied twice.
	if planned = mayReuse && os.Remove(d.join(plannedMark)) == nil; !planned {
		if err := cache.RemoveTree(d.path); err != nil {
			return nil, false, err
		}
	}
	if err := os.MkdirAll(d.path, 0o700); err != nil {
		return nil, false, err
	}
	if root, err = os.OpenRoot(d.path); err != nil {
		return nil, false, err
	}
	if err := errors.Join(root.MkdirAll(homeDir, 0o700), root.Mkdir(tempDir, 0o700), os.Mkdir(d.sockets, 0o700)); err != nil {
		return nil, false, errors.Join(err, root.Close())
	}
	return root, planned, nil
}

// clear removes the directory or, if keep, all of it that an apply does not need.
func (d runDir) clear(keep bool) error {
	if !keep {
		return errors.Join(cache.RemoveTree(d.sockets), cache.RemoveTree(d.path))
	}
	if err := errors.Join(cache.RemoveTree(d.sockets), cache.RemoveTree(d.join(privateDir))); err != nil {
		return err
	}
	return os.Mkdir(d.join(plannedMark), 0o700) // unlike creating a file, this follows no link
}
