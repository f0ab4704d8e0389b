package engine

import (
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/platform/jsonstream"
	"github.com/headland-iac/headland/internal/tfconfig"
)

// Target is the workspace in which a configuration is about to run.
type Target struct {
	Engine                  agentproto.Engine
	Organization, Workspace string
	// Host is the server's name. It is set only where that is known to be the
	// user's own name for it, and has cloud and remote blocks checked too.
	Host string
}

// elsewhere returns what a cloud or remote block says of its state that does not
// fit the target, or "".
func (t Target) elsewhere(backend *hcl.Block) string {
	if t.Host == "" {
		return ""
	}
	settings := backend.Body
	workspace := hcl.EmptyBody()
	for _, block := range tfconfig.Blocks(settings, hcl.BlockHeaderSchema{Type: "workspaces"}) {
		workspace = block.Body
	}
	for _, setting := range []struct{ noun, got, want string }{
		{"host", tfconfig.Literal(settings, "hostname"), t.Host},
		{"organization", tfconfig.Literal(settings, "organization"), t.Organization},
		{"workspace", tfconfig.Literal(workspace, "name"), t.Workspace},
	} {
		if setting.got != "" && !strings.EqualFold(setting.got, setting.want) {
			return fmt.Sprintf("the %s %q", setting.noun, setting.got)
		}
	}
	return ""
}

// CheckNoStateElsewhere is for a workspace that has no state. It refuses a
// configuration in dir whose state is evidently somewhere else, because its plan
// would be to create everything a second time.
func CheckNoStateElsewhere(files fs.FS, dir string, target Target) error {
	var evidence, otherwise string
	if backend := findBackend(files, dir, target.Engine); backend != nil {
		switch kind := append(backend.Labels, backend.Type)[0]; kind {
		case "remote", "cloud":
			evidence = target.elsewhere(backend)
		default:
			evidence = fmt.Sprintf("the backend %q", kind)
		}
		if evidence != "" {
			evidence, otherwise = path.Base(backend.DefRange.Filename)+" names "+evidence, "remove the "+backend.Type+" block"
		}
	}
	if file := findStateFile(files, dir); evidence == "" && file != "" {
		evidence, otherwise = "the configuration carries the state file "+file, "delete that file"
	}
	if evidence == "" {
		return nil
	}
	return fmt.Errorf("workspace %s has no state, but %s, so a plan would create everything again. "+
		"Move the state in first: save it with `%s state pull > moved.tfstate`, put a cloud block for this workspace in the configuration, "+
		"and run `%[3]s init` to migrate it, or `%[3]s state push moved.tfstate`. If there is really no state to keep, %s",
		target.Organization+"/"+target.Workspace, evidence, target.Engine, otherwise)
}

// findBackend returns the backend or cloud block that takes effect, or nil.
func findBackend(files fs.FS, dir string, engine agentproto.Engine) (backend *hcl.Block) {
	for _, name := range tfconfig.Files(files, dir, engine) {
		// A file that does not parse is for the engine to explain.
		found, _ := tfconfig.ReadBlocks(files, path.Join(dir, name), hcl.BlockHeaderSchema{Type: "terraform"})
		for _, settings := range found {
			for _, block := range tfconfig.Blocks(settings.Body, hcl.BlockHeaderSchema{Type: "backend", LabelNames: []string{"type"}}, hcl.BlockHeaderSchema{Type: "cloud"}) {
				backend = block
			}
		}
	}
	return backend
}

// findStateFile returns a file of the local backend that is not known to be empty.
func findStateFile(files fs.FS, dir string) string {
	candidates := []string{"terraform.tfstate"}
	workspaces, _ := fs.ReadDir(files, path.Join(dir, "terraform.tfstate.d"))
	for _, workspace := range workspaces {
		candidates = append(candidates, path.Join("terraform.tfstate.d", workspace.Name(), "terraform.tfstate"))
	}
	for _, name := range candidates {
		if holdsResources(files, path.Join(dir, name)) {
			return name
		}
	}
	return ""
}

func holdsResources(files fs.FS, name string) bool {
	file, err := files.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || info.Size() == 0 {
		return false // what a migration leaves behind
	}
	var found bool
	r := jsonstream.NewReader(file)
	err = r.Object(func(key string) error {
		if key == "resources" || key == "modules" {
			return r.Array(func() error { found = true; return nil })
		}
		found = found || key == "encrypted_data"
		return nil
	})
	return found || err != nil
}
