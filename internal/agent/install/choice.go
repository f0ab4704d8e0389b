package install

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/provider"
	"github.com/headland-iac/headland/internal/tfconfig"
)

// Origin is where a package comes from, as a log says it.
type Origin string

// The origins, in the order in which they are tried.
const (
	Vendored Origin = "the configuration"
	Mirrored Origin = "the agent's filesystem mirror"
	Override Origin = "the agent's dev_overrides"
	Served   Origin = "the server"
	// Network leaves the choice of a version to the engine.
	Network Origin = "the agent's provider_installation"
)

// Choice is the package that a run gets.
type Choice struct {
	provider.Local
	Origin Origin
	// Hashes has those that are known, the h1: first.
	Hashes []string
}

func (c Choice) String() string {
	return strings.TrimSpace(c.Source.String()+" "+c.Version) + " from " + string(c.Origin)
}

// Check refuses a package that a lock file does not admit.
func (c Choice) Check(lock tfconfig.Lock, engine agentproto.Engine) error {
	locked := lock[c.Source]
	if !Checks(lock, c.Package) || len(c.Hashes) == 0 || locked.Admits(c.Hashes...) {
		return nil
	}
	const shown = 3
	listed := strings.Join(locked.Hashes[:min(shown, len(locked.Hashes))], ", ")
	if more := len(locked.Hashes) - shown; more > 0 {
		listed += fmt.Sprintf(" and %d more", more)
	}
	return fmt.Errorf("provider %s matches no hash in %s: the package from %s has %s, and the file has %.300s. "+
		"If it lacks only this platform, run `%s providers lock -platform=%s` and commit it. Otherwise this is not the package that was locked: find out why before you trust it",
		c.Package, tfconfig.LockFile, c.Origin, strings.Join(c.Hashes, " and "), listed, engine, c.Platform)
}

// Extend gives a lock file the h1: hashes of choices that it admits, since an engine can check
// an unpacked package by no other. It reports whether that changed anything.
func Extend(lock tfconfig.Lock, choices []Choice) (changed bool) {
	for _, c := range choices {
		switch locked := lock[c.Source]; {
		case locked.Version != c.Version || c.Version == "":
		case c.Origin == Override:
			locked.Hashes = nil
			lock[c.Source], changed = locked, true
		case len(c.Hashes) > 0 && !slices.Contains(locked.Hashes, c.Hashes[0]):
			locked.Hashes = append(locked.Hashes, c.Hashes[0])
			lock[c.Source], changed = locked, true
		}
	}
	return changed
}

// Lay makes dir a filesystem mirror of links that has the choices and nothing else.
func Lay(root *os.Root, dir string, choices []Choice) error {
	problems := []error{root.RemoveAll(dir), root.Mkdir(dir, 0o700)}
	for _, c := range choices {
		if c.Origin == Network {
			continue
		}
		link := path.Join(dir, c.Source.String(), c.Version, c.Platform)
		if c.Packed {
			link = path.Join(dir, c.Source.String(), fmt.Sprintf("terraform-provider-%s_%s_%s.zip", c.Source.Type, c.Version, c.Platform))
		}
		problems = append(problems, root.MkdirAll(path.Dir(link), 0o700), root.Symlink(c.Path, link))
	}
	return errors.Join(problems...)
}

const maxRecord = 1 << 20

// Record writes down a plan's choices for its apply.
func Record(root *os.Root, name string, choices []Choice) error {
	record, err := json.Marshal(choices)
	return errors.Join(err, root.WriteFile(name, record, 0o600))
}

// Recall reads what Record wrote. The plan could have rewritten it, so it says what to
// look for, and never grants a path or a package.
func Recall(root *os.Root, name string) (choices []Choice, _ error) {
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err == nil {
		defer file.Close()
		err = json.NewDecoder(io.LimitReader(file, maxRecord)).Decode(&choices)
	}
	if err != nil {
		return nil, fmt.Errorf("reading which providers the plan had: %w", err)
	}
	return choices, nil
}
