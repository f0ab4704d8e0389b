package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Policy lists the files and directories that a command can reach, each with
// all that is beneath it. Links are resolved, and paths that do not exist when
// the command is started grant nothing.
type Policy struct {
	// Read can be read and executed.
	Read []string `json:"read,omitempty"`

	// Write allows everything. A link that lies beneath a Write path grants
	// nothing even if it is listed, for an earlier command may have made it.
	Write []string `json:"write,omitempty"`

	// Hide stays out of reach, except for Read and Write paths strictly beneath
	// it. Landlock can only grant, so a Read path above a hidden one gives way to
	// its other entries and can no longer be listed. A Write path above a hidden
	// one is not granted at all, since new files could not be allowed in it.
	Hide []string `json:"hide,omitempty"`
}

// System returns what ordinary programs need. It leaves out home directories,
// /var and /run, where hosts and Kubernetes keep credentials.
func System() Policy {
	return Policy{
		Read: []string{
			"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/libexec",
			"/etc", "/opt", "/nix", "/snap", "/proc", "/sys",
			"/etc/resolv.conf", // often a link into /run
		},
		Write: []string{
			"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty",
			"/dev/shm", "/tmp",
		},
	}
}

// Grants reports whether p lets a command read path.
func (p Policy) Grants(path string) bool {
	read, write := p.grants()
	return withinAny(resolve(path), slices.Concat(read, write))
}

// grants turns p into real paths to allow, with nothing hidden beneath them.
func (p Policy) grants() (read, write []string) {
	// An empty path would stand for the working directory.
	p = Policy{Read: nonEmpty(p.Read), Write: nonEmpty(p.Write), Hide: nonEmpty(p.Hide)}

	var hidden []string
	for _, path := range p.Hide {
		hidden = append(hidden, resolve(path))
	}

	var writable []string // under both of their names
	for _, path := range p.Write {
		if target := resolve(path); !holdsAny(target, hidden) {
			writable = append(writable, absolute(path), target)
		}
	}
	// What really is beneath a Write path needs no grant of its own.
	mayBePlanted := func(path string) bool { return withinAny(filepath.Dir(absolute(path)), writable) && path != "/" }

	for _, path := range p.Write {
		if target := resolve(path); !holdsAny(target, hidden) && !mayBePlanted(path) && exists(target) {
			write = append(write, target)
		}
	}
	for _, path := range p.Read {
		if target := resolve(path); !mayBePlanted(path) && exists(target) {
			read = append(read, carve(target, hidden)...)
		}
	}
	return read, write
}

func nonEmpty(paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return path == "" })
}

// carve returns paths that cover all of path but what is hidden.
func carve(path string, hidden []string) []string {
	if !holdsAny(path, hidden) {
		return []string{path}
	}
	if slices.Contains(hidden, path) {
		return nil
	}
	entries, _ := os.ReadDir(path) // what cannot be listed is not granted
	var parts []string
	for _, entry := range entries {
		// To grant a link would be to grant its target, wherever that is.
		if entry.Type()&os.ModeSymlink == 0 {
			parts = append(parts, carve(filepath.Join(path, entry.Name()), hidden)...)
		}
	}
	return parts
}

// resolve follows the links in as much of path as exists, so that a directory
// can be hidden before it is made.
func resolve(path string) string {
	path = absolute(path)
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return path
}

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path // without a working directory it names nothing
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// within reports whether path is dir or lies beneath it.
func within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
}

func holdsAny(dir string, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return within(path, dir) })
}
