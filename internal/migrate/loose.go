package migrate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/headland-iac/headland/internal/platform/jsonstream"
)

const stateSuffix = ".tfstate"

var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// looseStates are state files that come with no settings: their paths, by the
// name of the workspace that each would become.
type looseStates map[string][]string

// add names a file after its path, and the CLI's workspace if that is not the default one.
func (l looseStates) add(file, configuration, workspace string) {
	if path.Base(configuration) == "terraform"+stateSuffix {
		configuration = path.Dir(configuration)
	}
	name := strings.Trim(notInName.ReplaceAllString(strings.TrimSuffix(configuration, stateSuffix)+"/"+workspace, "-"), "-")
	if name == "" {
		name = "default"
	}
	// Names that differ only in case are one name to the server.
	for other := range l {
		if strings.EqualFold(other, name) {
			name = other
		}
	}
	l[name] = append(l[name], file)
}

func (l looseStates) organization() *Organization {
	return &Organization{Workspaces: slices.Sorted(maps.Keys(l))}
}

func (l looseStates) file(name string) (string, error) {
	if files := l[name]; len(files) > 1 {
		return "", fmt.Errorf("%s would get the same name: migrate them apart, each with a --prefix", strings.Join(files, " and "))
	}
	return l[name][0], nil
}

// asSaved reads a file that may have a byte order mark, or be UTF-16, as PowerShell's > makes it.
func asSaved(file io.Reader) io.Reader {
	return transform.NewReader(file, unicode.BOMOverride(transform.Nop))
}

// describeLoose makes a workspace for a history, with the engine and the version that wrote it last.
func describeLoose(ctx context.Context, h History, err error) (*Workspace, error) {
	if err != nil {
		return nil, err
	}
	current, w := h.Versions[len(h.Versions)-1], &Workspace{Settings: Settings{}}
	if err := current.content(ctx, func(r io.Reader) error { return readOrigin(r, w.Settings) }); err != nil {
		return nil, fmt.Errorf("reading %s: %w", current.Name, err)
	}
	return w, nil
}

func readOrigin(file io.Reader, settings Settings) error {
	r, seen := jsonstream.NewReader(file), map[string]bool{}
	err := r.Members(func(key string) error {
		switch seen[key] = true; key {
		case "terraform_version":
			version, err := jsonstream.Small[string](r)
			settings["terraform-version"] = encode(version)
			return err
		case "encrypted_data":
			settings["engine"] = encode("tofu")
		case "resources":
			return readRegistries(r, settings)
		}
		return nil
	})
	if err == nil {
		err = r.End()
	}
	switch _, broken := errors.AsType[*jsonstream.SyntaxError](err); {
	case broken:
		return fmt.Errorf("it is not a complete state file: %w", err)
	case err != nil:
		return err
	case seen["format_version"]:
		return errors.New("it is the output of `show -json`, and no state file: get that with `state pull`")
	case seen["backend"]:
		return errors.New("it only points to a backend: get the state with `state pull`")
	case !seen["serial"] || !seen["version"] && !seen["encrypted_data"]:
		return errors.New("it is no state file: it lacks a version or a serial")
	}
	return nil
}

// readRegistries tells the engine from the providers, since each has a default registry of its own.
func readRegistries(r *jsonstream.Reader, settings Settings) error {
	return r.Elements(func() error {
		return r.Members(func(key string) error {
			if key != "provider" {
				return nil
			}
			provider, err := jsonstream.Small[string](r)
			if strings.Contains(provider, `"registry.opentofu.org/`) {
				settings["engine"] = encode("tofu")
			} else if strings.Contains(provider, `"registry.terraform.io/`) && settings["engine"] == nil {
				settings["engine"] = encode("terraform")
			}
			return err
		})
	})
}
