package archive_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headland-iac/headland/internal/archive"
	"github.com/headland-iac/headland/internal/must"
)

// FuzzUnpack varies the tar, since few changes to a gzip stream get past its checksum.
func FuzzUnpack(f *testing.F) {
	f.Add(tarOf(f, dir("a"), file("a/main.tf", "x"), symlink("b", "a/main.tf"), hardLink("c", "a/main.tf")))
	f.Add(tarOf(f, symlink("up", "."), symlink("out", "up/.."), file("out/x", "y")))
	f.Fuzz(func(t *testing.T, content []byte) {
		packed, limits, root := compress(t, content), archive.Limits{Unpacked: 1 << 16, Files: 50}, newRoot(t)
		checked, unpacked := archive.Check(bytes.NewReader(packed), limits), archive.Unpack(bytes.NewReader(packed), root, limits)
		if _, explained := errors.AsType[*archive.Error](checked); checked != nil && !explained {
			t.Errorf("the refusal is not for the archive's author: %v", checked)
		}
		if (checked == nil) != (unpacked == nil) {
			t.Errorf("checking gave %v, and unpacking %v", checked, unpacked)
		}
		top, err := filepath.EvalSymlinks(root.Name())
		must.Succeed(t, err, filepath.WalkDir(top, func(path string, _ fs.DirEntry, _ error) error {
			if target, err := filepath.EvalSymlinks(path); err == nil && !strings.HasPrefix(target+"/", top+"/") {
				t.Errorf("%s leads out, to %s", path, target)
			}
			return nil
		}))
	})
}

func FuzzZip(f *testing.F) {
	var seed bytes.Buffer
	packer := zip.NewWriter(&seed)
	entry, err := packer.Create("bin/provider")
	must.Succeed(f, err)
	_, err = entry.Write([]byte("program"))
	must.Succeed(f, err, packer.Close())
	f.Add(seed.Bytes())
	f.Fuzz(func(t *testing.T, content []byte) {
		opened, err := archive.OpenZip(bytes.NewReader(content), int64(len(content)))
		if err != nil {
			return
		}
		for _, name := range opened.Names() {
			if !filepath.IsLocal(name) {
				t.Errorf("the name %q was let in", name)
			}
		}
		want, _ := opened.Hash()
		if got, err := opened.Unpack(newRoot(t)); err == nil && got != want {
			t.Errorf("it hashes to %q, and to %q when it is unpacked", want, got)
		}
	})
}
