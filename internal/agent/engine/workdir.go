package engine

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/tfconfig"
)

// ErroredState is where an engine writes a state that it could not save.
const ErroredState = "errored.tfstate"

// Workdir is the directory in which an engine runs. A run may have put links
// anywhere in it, so it is reached only through a root.
type Workdir struct {
	Root *os.Root
	// Dir is relative to Root.
	Dir string
}

// Path returns the path of a file in the directory, relative to Root.
func (w Workdir) Path(name string) string { return path.Join(w.Dir, name) }

// ClearLocalState removes the local state that came with a configuration, which
// init would otherwise offer to migrate.
func (w Workdir) ClearLocalState() error {
	var failures []error
	for _, name := range []string{"terraform.tfstate", "terraform.tfstate.d", ".terraform/terraform.tfstate", ".terraform/environment"} {
		failures = append(failures, w.Root.RemoveAll(w.Path(name)))
	}
	return errors.Join(failures...)
}

// ReplaceLock writes the run's own lock file, in place of one that may be a link or read-only.
func (w Workdir) ReplaceLock(lock tfconfig.Lock) error {
	name := w.Path(tfconfig.LockFile)
	return errors.Join(w.Root.RemoveAll(name), w.Root.WriteFile(name, lock.Bytes(), 0o600))
}

// firstCloud is the release that brought the cloud block, and gave init back its -lock.
const firstCloud = "1.1.0"

// InitArguments returns the command line of init, which is to take no lock.
func InitArguments(build agentproto.Build) []string {
	if build.Before(firstCloud) {
		return []string{"init", "-input=false"} // it locks only to migrate a state, and finds none
	}
	return []string{"init", "-input=false", "-lock=false"}
}

// OverrideBackend points the configuration at the supervisor, whatever backend it names.
func (w Workdir) OverrideBackend(build agentproto.Build, organization, workspace string) error {
	block := "cloud"
	if build.Before(firstCloud) {
		block = `backend "remote"`
	}
	_, err := w.writeLast("_override.tf", "override.", fmt.Appendf(nil,
		"terraform {\n  %s {\n    hostname     = %q\n    organization = %q\n    workspaces {\n      name = %q\n    }\n  }\n}\n",
		block, agentproto.BackendHost, organization, workspace))
	return err
}

// WriteVariables writes the Terraform variables to a file that beats the
// configuration's own, and returns its path relative to Root. JSON has no
// templates or heredocs to escape, and with one variable a line, a diagnostic
// quotes only the variable that it is about.
func (w Workdir) WriteVariables(variables []agentproto.Variable) (string, error) {
	values := map[string]string{}
	for _, v := range variables {
		if !v.Environment {
			values[v.Key] = v.Value
		}
	}
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		lines = append(lines, Literal(`"`+name+`": `+values[name]))
	}
	return w.writeLast(".auto.tfvars.json", ".auto.tfvars", []byte("{\n"+strings.Join(lines, ",\n")+"\n}\n"))
}

// Literal returns JSON as the variables file has it, in ASCII. The engine scans
// strings by grapheme, and some characters would swallow the quote after them.
func Literal(json string) string {
	var ascii bytes.Buffer
	for _, r := range json {
		if r < utf8.RuneSelf {
			ascii.WriteByte(byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&ascii, `\u%04x`, unit)
		}
	}
	return ascii.String()
}

// writeLast writes a file whose name sorts after all that contain kind, since
// of override and variable files the last one wins.
func (w Workdir) writeLast(suffix, kind string, content []byte) (string, error) {
	entries, err := fs.ReadDir(w.Root.FS(), w.Dir)
	if err != nil {
		return "", err
	}
	stem := "zz_headland"
	for _, entry := range entries {
		if strings.Contains(entry.Name(), kind) && entry.Name() >= stem {
			stem = entry.Name() + "_headland"
		}
	}
	name := w.Path(stem + suffix)
	return name, w.Root.WriteFile(name, content, 0o600)
}

// HasConfiguration reports whether the engine would find anything to load.
func (w Workdir) HasConfiguration(engine agentproto.Engine) bool {
	return len(tfconfig.Files(w.Root.FS(), w.Dir, engine)) > 0
}
