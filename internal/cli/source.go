package cli

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/headland-iac/headland/internal/agent/engine"
	"github.com/headland-iac/headland/internal/archive"
	"github.com/headland-iac/headland/internal/server"
)

// source is the directory that a run uploads.
type source struct {
	root string
	// workingDir is where in root the engine runs.
	workingDir string
}

// findSource does as the CLIs do: from within the workspace's working directory,
// it uploads what lies above that.
func findSource(dir, workingDir string) (source, error) {
	root, err := filepath.Abs(dir)
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	s := source{root: root, workingDir: path.Join(".", workingDir)}
	if _, missing := os.Stat(filepath.Join(root, s.workingDir)); missing != nil {
		if above, ok := strings.CutSuffix(root, "/"+s.workingDir); ok {
			s.root = filepath.Clean(above + "/")
		}
	}
	return s, err
}

// checkNoStateElsewhere knows more than the agent's own check: it sees what
// .terraformignore leaves out, and by which name the user knows the server.
func (s source) checkNoStateElsewhere(target engine.Target) error {
	return engine.CheckNoStateElsewhere(os.DirFS(s.root), s.workingDir, target)
}

// module returns the directory in which the engine runs.
func (s source) module() fs.FS { return os.DirFS(filepath.Join(s.root, s.workingDir)) }

// pack returns the archive, in a file that has no name.
func (s source) pack() (*os.File, error) {
	if found, _ := fs.Glob(os.DirFS(s.root), "*/"+server.LockFile); len(found) > 0 {
		return nil, fmt.Errorf("%s holds a Headland server's data, keys included, which must not be uploaded: move the configuration or the server's --data-dir",
			filepath.Join(s.root, strings.TrimSuffix(found[0], server.LockFile)))
	}
	packed, err := os.CreateTemp("", "headland-*.tar.gz")
	if err != nil {
		return nil, err
	}
	if err = os.Remove(packed.Name()); err == nil {
		err = archive.PackConfiguration(s.root, packed)
	}
	if err != nil {
		_ = packed.Close()
		return nil, err
	}
	return packed, nil
}
