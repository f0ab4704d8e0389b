package engine

import (
	"bytes"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/platform/jsonstream"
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
	for _, block := range blocks(settings, hcl.BlockHeaderSchema{Type: "workspaces"}) {
		workspace = block.Body
	}
	for _, setting := range []struct{ noun, got, want string }{
		{"host", literal(settings, "hostname"), t.Host},
		{"organization", literal(settings, "organization"), t.Organization},
		{"workspace", literal(workspace, "name"), t.Workspace},
	} {
		if setting.got != "" && !strings.EqualFold(setting.got, setting.want) {
			return fmt.Sprintf("the %s %q", setting.noun, setting.got)
		}
	}
	return ""
}

func literal(body hcl.Body, name string) string {
	content, _, _ := body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: name}}})
	if attribute := content.Attributes[name]; attribute != nil {
		if value, _ := attribute.Expr.Value(nil); value.Type() == cty.String && value.IsKnown() && !value.IsNull() {
			return value.AsString()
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
			evidence, otherwise = backend.DefRange.Filename+" names "+evidence, "remove the "+backend.Type+" block"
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
	for _, name := range configurationFiles(files, dir, engine) {
		source, err := fs.ReadFile(files, path.Join(dir, name))
		if err != nil || !bytes.Contains(source, []byte("backend")) && !bytes.Contains(source, []byte("cloud")) {
			continue
		}
		// A file that does not parse is for the engine to explain.
		var parsed *hcl.File
		if strings.HasSuffix(name, ".json") {
			parsed, _ = hcljson.Parse(bytes.TrimPrefix(source, []byte("\uFEFF")), name)
		} else {
			parsed, _ = hclsyntax.ParseConfig(source, name, hcl.InitialPos)
		}
		for _, settings := range blocks(parsed.Body, hcl.BlockHeaderSchema{Type: "terraform"}) {
			for _, block := range blocks(settings.Body, hcl.BlockHeaderSchema{Type: "backend", LabelNames: []string{"type"}}, hcl.BlockHeaderSchema{Type: "cloud"}) {
				backend = block
			}
		}
	}
	return backend
}

func blocks(body hcl.Body, wanted ...hcl.BlockHeaderSchema) hcl.Blocks {
	content, _, _ := body.PartialContent(&hcl.BodySchema{Blocks: wanted})
	return content.Blocks
}

// configurationFiles lists the files that an engine loads, overrides last.
func configurationFiles(files fs.FS, dir string, engine agentproto.Engine) []string {
	entries, _ := fs.ReadDir(files, dir)
	exists := func(name string) bool {
		return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == name })
	}
	var primary, overrides []string
	for _, entry := range entries {
		name := entry.Name()
		plain := strings.TrimSuffix(name, ".json")
		stem, extension := strings.TrimSuffix(plain, path.Ext(plain)), path.Ext(plain)
		loaded := extension == ".tf"
		if engine == agentproto.OpenTofu {
			loaded = extension == ".tofu" || loaded && !exists(stem+".tofu"+name[len(plain):])
		}
		switch {
		case !loaded || strings.HasPrefix(name, "."):
		case stem == "override" || strings.HasSuffix(stem, "_override"):
			overrides = append(overrides, name)
		default:
			primary = append(primary, name)
		}
	}
	return append(primary, overrides...)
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
