// Package engine knows OpenTofu and Terraform as programs: where they are, what
// they must find in their working directory, and what they print.
package engine

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/go-version"

	"github.com/headland-iac/headland/internal/agentproto"
)

// Binary is an engine on this host.
type Binary struct {
	agentproto.Build
	Path string `json:"path"`
	// SHA256 is empty for a file that can be run but not read.
	SHA256 string `json:"sha256"`
}

// SearchPath returns the absolute directories of PATH.
func SearchPath() []string {
	return slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return !filepath.IsAbs(dir) })
}

// Finder finds the engines on PATH. It examines each file once, so
// looking again is cheap, and an engine can be installed while an agent runs.
// The zero value is ready for use.
type Finder struct {
	mu    sync.Mutex
	known map[fileVersion]Binary
}

type fileVersion struct {
	path           string
	size, modified int64
	inode          uint64
}

// Find returns the engines that work, in the order of PATH.
func (f *Finder) Find(ctx context.Context) []Binary {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.known == nil {
		f.known = map[fileVersion]Binary{}
	}
	var found []Binary
	for _, dir := range SearchPath() {
		for _, engine := range []agentproto.Engine{agentproto.OpenTofu, agentproto.Terraform} {
			path := filepath.Join(dir, string(engine))
			info, err := os.Stat(path)
			if err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
				continue
			}
			file := fileVersion{path: path, size: info.Size(), modified: info.ModTime().UnixNano()}
			if stat, ok := info.Sys().(*syscall.Stat_t); ok {
				file.inode = stat.Ino // some package managers give all files the same time
			}
			if f.known[file].Version == "" {
				f.known[file] = examine(ctx, engine, path)
			}
			binary := f.known[file]
			if binary.Version != "" && !slices.ContainsFunc(found, func(b Binary) bool { return b.Build == binary.Build && b.SHA256 == binary.SHA256 }) {
				found = append(found, binary)
			}
		}
	}
	return found
}

func examine(ctx context.Context, engine agentproto.Engine, path string) Binary {
	sum := make(chan string, 1)
	go func() { sum <- checksum(path) }()
	build := agentproto.Build{Engine: engine, Version: AskVersion(ctx, path)}
	return Binary{Build: build, Path: path, SHA256: <-sum}
}

func checksum(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return ""
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// AskVersion returns the version that an engine says it has, or "".
func AskVersion(ctx context.Context, path string) string {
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

// Choose returns the newest of binaries that meets a need, and of equals the first.
func Choose(binaries []Binary, need agentproto.Need) (Binary, bool) {
	fitting := slices.DeleteFunc(slices.Clone(binaries), func(b Binary) bool { return !need.MetBy(b.Build) })
	if len(fitting) == 0 {
		return Binary{}, false
	}
	parse := func(b Binary) *version.Version { return version.Must(version.NewVersion(b.Version)) }
	return slices.MaxFunc(fitting, func(a, b Binary) int { return parse(a).Compare(parse(b)) }), true
}
