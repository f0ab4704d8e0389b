package workspace

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	api "github.com/headland-iac/headland/api/workspace/v1alpha1"
)

const configurationFile = "main.tf"

// generate writes the root module. Its one module must be named operator, as the addresses
// in adopted state are. The schema has made sure that names are identifiers.
func generate(w *api.Workspace, variables []variable) string {
	var text, arguments strings.Builder
	fmt.Fprintf(&text, "terraform {\n  backend \"remote\" {\n    organization = %s\n    workspaces {\n      name = %s\n    }\n  }\n}\n",
		quote(w.Spec.Organization), quote(w.WorkspaceName()))
	if w.Spec.Module.Version != "" {
		fmt.Fprintf(&arguments, "  version = %s\n", quote(w.Spec.Module.Version))
	}
	for _, v := range variables {
		if v.Category == "terraform" {
			fmt.Fprintf(&text, "\nvariable %s {}\n", quote(v.Key))
			fmt.Fprintf(&arguments, "  %s = var.%[1]s\n", v.Key)
		}
	}
	fmt.Fprintf(&text, "\nmodule \"operator\" {\n  source = %s\n%s}\n", quote(w.Spec.Module.Source), &arguments)
	for _, o := range w.Spec.Outputs {
		fmt.Fprintf(&text, "\noutput %s {\n  value = module.operator.%s\n", quote(o.Key), o.ModuleOutputName)
		if o.Sensitive || slices.Contains(w.Status.Progress.SensitiveOutputs, o.Key) {
			text.WriteString("  sensitive = true\n")
		}
		text.WriteString("}\n")
	}
	return text.String()
}

// quote writes an HCL string that is no template.
func quote(text string) string {
	var quoted strings.Builder
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			quoted.WriteString(`\` + string(r))
		case !strconv.IsPrint(r):
			fmt.Fprintf(&quoted, `\U%08x`, r)
		default:
			quoted.WriteRune(r)
		}
	}
	return `"` + strings.NewReplacer("${", "$${", "%{", "%%{").Replace(quoted.String()) + `"`
}

// outputAt returns the name of the output that starts on a line of a configuration, or "".
func outputAt(configuration string, line int) (name string) {
	if lines := strings.Split(configuration, "\n"); line > 0 && line <= len(lines) {
		_, _ = fmt.Sscanf(lines[line-1], "output %q", &name) // any other line has none
	}
	return name
}

func pack(configuration string) (*io.SectionReader, error) {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	files := tar.NewWriter(zipped)
	headerErr := files.WriteHeader(&tar.Header{Name: configurationFile, Mode: 0o644, Size: int64(len(configuration))})
	_, err := io.WriteString(files, configuration)
	err = errors.Join(headerErr, err, files.Close(), zipped.Close())
	return io.NewSectionReader(bytes.NewReader(packed.Bytes()), 0, int64(packed.Len())), err
}
