package archive_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headland-iac/headland/internal/must"
)

// TestMain fixes the seed of the property tests; -rapid.seed overrides it.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

const modified = 1_700_000_000

type entry struct {
	kind byte
	name string
	data string // content or link target
	mode int64
}

func file(name, content string) entry    { return entry{tar.TypeReg, name, content, 0o644} }
func dir(name string) entry              { return entry{tar.TypeDir, name, "", 0o755} }
func symlink(name, target string) entry  { return entry{tar.TypeSymlink, name, target, 0o777} }
func hardLink(name, target string) entry { return entry{tar.TypeLink, name, target, 0o644} }

func tarOf(t must.Test, entries ...entry) []byte {
	var buf bytes.Buffer
	w := tar.NewWriter(&buf)
	for _, e := range entries {
		h := &tar.Header{Typeflag: e.kind, Name: e.name, Mode: e.mode, Linkname: e.data, ModTime: time.Unix(modified, 0)}
		switch e.kind {
		case tar.TypeReg:
			h.Linkname, h.Size = "", int64(len(e.data))
		case tar.TypeXGlobalHeader:
			h = &tar.Header{Typeflag: e.kind, PAXRecords: map[string]string{"comment": e.data}}
		}
		must.Succeed(t, w.WriteHeader(h))
		_, err := w.Write([]byte(e.data[:h.Size]))
		must.Succeed(t, err)
	}
	must.Succeed(t, w.Close())
	return buf.Bytes()
}

func compress(t must.Test, data []byte) []byte {
	var buf bytes.Buffer
	w, err := gzip.NewWriterLevel(&buf, gzip.BestSpeed)
	must.Succeed(t, err)
	_, err = w.Write(data)
	must.Succeed(t, err, w.Close())
	return buf.Bytes()
}

func archiveOf(t must.Test, entries ...entry) []byte { return compress(t, tarOf(t, entries...)) }

func newRoot(t *testing.T) *os.Root {
	root, err := os.OpenRoot(t.TempDir())
	must.Succeed(t, err)
	t.Cleanup(func() { must.Succeed(t, root.Close()) })
	return root
}

// wantTree compares what lies beneath root with lines of "name/" for a
// directory, "name -> target" for a link and "name mode content" for a file.
func wantTree(t *testing.T, root *os.Root, want ...string) {
	t.Helper()
	var got []string
	must.Succeed(t, filepath.Walk(root.Name(), func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == root.Name() {
			return err
		}
		switch name := path[len(root.Name())+1:]; info.Mode().Type() {
		case fs.ModeDir:
			got = append(got, name+"/")
		case fs.ModeSymlink:
			target, err := os.Readlink(path)
			must.Succeed(t, err)
			got = append(got, name+" -> "+target)
		default:
			content, err := os.ReadFile(path)
			must.Succeed(t, err)
			got = append(got, fmt.Sprintf("%s %o %s", name, info.Mode(), content))
		}
		return nil
	}))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("tree (-want +got):\n%s", diff)
	}
}

func write(t *testing.T, root *os.Root, name, content string, perm os.FileMode) {
	t.Helper()
	must.Succeed(t, root.MkdirAll(filepath.Dir(name), 0o755), root.WriteFile(name, []byte(content), perm), root.Chmod(name, perm))
}
