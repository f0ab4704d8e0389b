// Package engine knows OpenTofu and Terraform as programs: where they are, what
// they must find in their working directory, and what they print.
package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-version"

	"github.com/headland-iac/headland/internal/agentproto"
)

// Binary is an engine on this host.
type Binary struct {
	agentproto.Build
	Path string `json:"path"`
}

// SearchPath returns the absolute directories of PATH.
func SearchPath() []string {
	return slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
}

// Finder finds the engines on PATH. It asks each file for its version once, so
// looking again is cheap, and an engine can be installed while an agent runs.
// The zero value is ready for use.
type Finder struct {
	mu       sync.Mutex
	versions map[fileVersion]string
}

type fileVersion struct {
	path           string
	size, modified int64
}

// Find returns the engines that work, in the order of PATH.
func (f *Finder) Find(ctx context.Context) []Binary {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.versions == nil {
		f.versions = map[fileVersion]string{}
	}
	var found []Binary
	for _, dir := range SearchPath() {
		for _, engine := range []agentproto.Engine{agentproto.OpenTofu, agentproto.Terraform} {
			path := filepath.Join(dir, string(engine))
			info, err := os.Stat(path)
			if err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
				continue
			}
			file := fileVersion{path, info.Size(), info.ModTime().UnixNano()}
			if f.versions[file] == "" {
				f.versions[file] = askVersion(ctx, path)
			}
			build := agentproto.Build{Engine: engine, Version: f.versions[file]}
			if build.Version != "" && !slices.ContainsFunc(found, func(b Binary) bool { return b.Build == build }) {
				found = append(found, Binary{build, path})
			}
		}
	}
	return found
}

func askVersion(ctx context.Context, path string) string {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, "version", "-json")
	cmd.Dir, cmd.WaitDelay = "/", time.Second
	cmd.Env = []string{"CHECKPOINT_DISABLE=1", "TF_CLI_CONFIG_FILE=" + os.DevNull, "PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME")}
	output, err := cmd.Output()
	var answer struct {
		Version *version.Version `json:"terraform_version"`
	}
	if err != nil || json.Unmarshal(output, &answer) != nil || answer.Version == nil {
		return ""
	}
	return answer.Version.String()
}

// oldest is the first release with the cloud block, through which a supervisor
// takes the engine's state.
const oldest = ">= 1.1.0"

// Choose returns the newest of binaries that is what a job wants.
func Choose(binaries []Binary, wanted agentproto.Build) (Binary, error) {
	fitting := slices.DeleteFunc(slices.Clone(binaries), func(b Binary) bool { return !b.Satisfies(wanted) })
	if len(fitting) == 0 {
		var has []string
		for _, b := range binaries {
			has = append(has, b.String())
		}
		return Binary{}, fmt.Errorf("this run needs %s (version %s), and the agent has %s: install that `%s` on the agent's PATH, or change the workspace's engine or terraform-version",
			wanted.Engine.Title(), wanted.Version, cmp.Or(strings.Join(has, ", "), "no engine"), wanted.Engine)
	}
	parse := func(b Binary) *version.Version { return version.Must(version.NewVersion(b.Version)) }
	newest := slices.MaxFunc(fitting, func(a, b Binary) int { return parse(a).Compare(parse(b)) })
	if !version.MustConstraints(version.NewConstraint(oldest)).Check(parse(newest).Core()) {
		return Binary{}, fmt.Errorf("%s is too old: Headland runs versions %s", newest, oldest)
	}
	return newest, nil
}
