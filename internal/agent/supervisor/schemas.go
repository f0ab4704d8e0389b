package supervisor

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/planjson"
	"github.com/headland-iac/headland/internal/platform/durable"
	"github.com/headland-iac/headland/internal/platform/jsonstream"
	"github.com/headland-iac/headland/internal/tfconfig"
)

const (
	maxLockFile = 4 << 20
	maxSchemas  = 512 << 20
	// keptSchemas is how many files the cache holds. A large provider's is about 2 MB.
	keptSchemas = 200
)

// findSchemas opens the providers' schemas, from the agent's cache if it can. It
// comes between init and plan, when the providers match the lock file and none of
// the configuration has run. A plan can be rendered without schemas, so a failure
// is left for the plan to explain, and the result is nil.
func (j *job) findSchemas(ctx context.Context) *os.File {
	name := j.schemasPath()
	if name == "" {
		return nil
	}
	var err error
	if now := time.Now(); os.Chtimes(name, now, now) != nil {
		err = j.cacheSchemas(ctx, name)
	}
	file, openErr := os.Open(name)
	if openErr != nil {
		j.log.WarnContext(ctx, "the plan has no provider schemas", "error", errors.Join(err, openErr))
	}
	return file
}

// schemasPath is empty if no lock file names a provider. Workspaces do not
// share schemas, since whoever sets one's environment can make the engine say anything.
func (j *job) schemasPath() string {
	file, err := j.workdir.Root.OpenFile(j.workdir.Path(tfconfig.LockFile), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	lock, err := io.ReadAll(io.LimitReader(file, maxLockFile))
	if err != nil || len(lock) == maxLockFile || !bytes.Contains(lock, []byte("provider ")) {
		return ""
	}
	key := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%s", j.spec.WorkspaceID, j.binary.Build, lock))
	return filepath.Join(j.Home.schemas(), fmt.Sprintf("%x.json.gz", key))
}

func (j *job) cacheSchemas(ctx context.Context, name string) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	defer prune(filepath.Dir(name))
	return durable.Write(name, 0o600, func(w io.Writer) error {
		packed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
		var readErr error
		_, err := j.invoke(ctx, invocation{args: []string{"providers", "schema", "-json"}, quiet: true, stdout: func(r io.Reader) {
			document := jsonstream.NewReader(io.TeeReader(io.LimitReader(r, maxSchemas), packed))
			readErr = errors.Join(document.Skip(), document.End())
		}})
		return errors.Join(err, readErr, packed.Close())
	})
}

// prune removes the files that were used longest ago. What it misses, the next call gets.
func prune(dir string) {
	entries, _ := os.ReadDir(dir)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, file := range files[min(len(files), keptSchemas):] {
		_ = os.Remove(filepath.Join(dir, file.Name()))
	}
}

// uploadSchemas sends those of the plan's types.
func (j *job) uploadSchemas(ctx context.Context, cached *os.File, types map[string]bool) error {
	var trimmed bytes.Buffer
	all, err := gzip.NewReader(cached)
	if err == nil {
		err = planjson.TrimSchemas(&trimmed, all, types)
	}
	if err != nil {
		j.log.WarnContext(ctx, "the cached provider schemas are damaged, and are dropped", "error", errors.Join(err, os.Remove(cached.Name())))
		return nil
	}
	return j.upload(ctx, agentproto.ArtifactSchemas, func(w io.Writer) error {
		_, err := trimmed.WriteTo(w)
		return err
	})
}
