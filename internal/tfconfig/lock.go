package tfconfig

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/provider"
)

// LockFile is the name of a root module's dependency lock file.
const LockFile = ".terraform.lock.hcl"

// Lock is a dependency lock file.
type Lock map[provider.Source]Locked

// Locked is the version of a provider that was chosen, and the hashes that its packages may have.
type Locked struct {
	Version, Constraints string
	Hashes               []string
}

// Admits reports whether a package with some hashes may be used. An entry without hashes admits any.
func (l Locked) Admits(hashes ...string) bool {
	return len(l.Hashes) == 0 || slices.ContainsFunc(hashes, func(hash string) bool { return slices.Contains(l.Hashes, hash) })
}

// Version returns the version to which init keeps a provider, or "". OpenTofu keeps to
// what Terraform chose of HashiCorp's providers, whose builds and hashes differ.
func (l Lock) Version(source provider.Source) string {
	if _, locked := l[source]; !locked && source.Host == RegistryHost(agentproto.OpenTofu) && source.Namespace == "hashicorp" {
		source.Host = RegistryHost(agentproto.Terraform)
	}
	return l[source].Version
}

// ReadLock reads the lock file of the root module in dir. A missing one is empty.
func ReadLock(files fs.FS, dir string) (Lock, error) {
	name, lock := path.Join(dir, LockFile), Lock{}
	found, err := ReadBlocks(files, name, hcl.BlockHeaderSchema{Type: "provider", LabelNames: []string{"source"}})
	if errors.Is(err, fs.ErrNotExist) {
		return lock, nil
	} else if err != nil {
		return nil, err
	}
	for _, block := range found {
		entry := Locked{Version: Literal(block.Body, "version"), Constraints: Literal(block.Body, "constraints")}
		source, err := provider.ParseSource(block.Labels[0])
		if err := errors.Join(err, provider.CheckVersion(entry.Version)); err != nil {
			return nil, fmt.Errorf("%s: %w", block.DefRange, err)
		}
		if e := expression(block.Body, "hashes"); e != nil {
			if entry.Hashes, err = textList(e); err != nil {
				return nil, err
			}
		}
		if _, repeated := lock[source]; repeated {
			return nil, fmt.Errorf("%s: %s is locked twice", block.DefRange, source)
		}
		lock[source] = entry
	}
	return lock, nil
}

// textList leaves nothing out, since a list of hashes that came out empty would admit anything.
func textList(e hcl.Expression) ([]string, error) {
	items, problems := hcl.ExprList(e)
	list := make([]string, len(items))
	for i, item := range items {
		var ok bool
		if list[i], ok = text(item); !ok {
			return nil, fmt.Errorf("%s: a hash must be a plain string", item.Range())
		}
	}
	return list, firstError(problems)
}

// Bytes returns the lock as a file.
func (l Lock) Bytes() []byte {
	var file bytes.Buffer
	for _, source := range slices.SortedFunc(maps.Keys(l), provider.Source.Compare) {
		entry := l[source]
		fmt.Fprintf(&file, "provider %q {\n  version = %q\n", source, entry.Version)
		if entry.Constraints != "" {
			fmt.Fprintf(&file, "  constraints = %q\n", entry.Constraints)
		}
		if len(entry.Hashes) > 0 {
			file.WriteString("  hashes = [\n")
			for _, hash := range slices.Compact(slices.Sorted(slices.Values(entry.Hashes))) {
				fmt.Fprintf(&file, "    %q,\n", hash)
			}
			file.WriteString("  ]\n")
		}
		file.WriteString("}\n\n")
	}
	return file.Bytes()
}
