package archive

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/dirhash"
)

func openZipOf(t *testing.T, names ...string) (Zip, error) {
	t.Helper()
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	for _, name := range names {
		entry, err := w.CreateHeader(&zip.FileHeader{Name: name})
		if err == nil && !strings.HasSuffix(name, "/") {
			_, err = io.WriteString(entry, name)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return OpenZip(bytes.NewReader(packed.Bytes()), int64(packed.Len()))
}

func TestAZipHasTheHashOfItsUnpackedFiles(t *testing.T) {
	files, err := openZipOf(t, "./program", "docs/", "docs/README", "empty/")
	if err != nil {
		t.Fatal(err)
	}
	root, err := os.OpenRoot(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	packed, _ := files.Hash()
	unpacked, err := files.Unpack(root)
	if onDisk, _ := dirhash.HashDir(root.Name(), "", dirhash.Hash1); err != nil || packed != onDisk || unpacked != onDisk {
		t.Errorf("the hashes are %q packed, %q unpacked and %q on disk: %v", packed, unpacked, onDisk, err)
	}
}

func TestAZipWithTooManyEntriesIsRefused(t *testing.T) {
	for _, count := range []int{maxZipEntries + 1, 10 * maxZipEntries} {
		names := make([]string, count)
		for i := range names {
			names[i] = fmt.Sprint(i)
		}
		if _, err := openZipOf(t, names...); !strings.Contains(fmt.Sprint(err), "limit of 10000 entries") {
			t.Errorf("%d entries: %v", count, err)
		}
	}
}
