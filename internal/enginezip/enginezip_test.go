package enginezip

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/headland-iac/headland/internal/must"
)

func section(content []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))
}

func zipOf(name string, content []byte) []byte {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	must.Get(must.Get(w.CreateHeader(&zip.FileHeader{Name: name})).Write(content))
	must.Do(w.Close())
	return archive.Bytes()
}

func TestABareProgramIsPackedAndKeepsItsChecksum(t *testing.T) {
	program := must.Get(os.ReadFile(must.Get(os.Executable())))
	p := must.Get(ParsePackage("tofu", "1.9.1", runtime.GOOS+"_"+runtime.GOARCH))
	var packed bytes.Buffer
	if err := p.Pack(&packed, section(program)); err != nil || !IsZip(section(packed.Bytes())) || IsZip(section(program)) {
		t.Fatalf("packing: %v", err)
	}
	if hashes, err := p.Hash(section(packed.Bytes())); err != nil || hashes.Program != fmt.Sprintf("%x", sha256.Sum256(program)) {
		t.Errorf("got %+v, %v", hashes, err)
	}

	elsewhere, flipped := must.Get(ParsePackage("tofu", "1.9.1", "linux_arm")), zipOf("tofu", []byte("a program"))
	flipped[bytes.Index(flipped, []byte("a program"))]++
	hash := func(p Package, archive []byte) error {
		_, err := p.Hash(section(archive))
		return err
	}
	for _, bad := range []struct {
		err  error
		says string
	}{
		{p.Pack(io.Discard, section(program[:len(program)/2])), "cut short"},
		{p.Pack(io.Discard, section([]byte("<html>Not found</html>"))), "neither a zip archive nor a program"},
		{p.Pack(io.Discard, section(nil)), "neither a zip archive nor a program"},
		{elsewhere.Pack(io.Discard, section(program)), "is for " + p.Platform + ", not linux_arm"},
		{hash(elsewhere, zipOf("tofu", program[:100])), "is for " + p.Platform + ", not linux_arm"},
		{hash(p, zipOf("terraform", program[:100])), "no program named tofu"},
		{hash(p, packed.Bytes()[:1000]), "not a whole zip"},
		{hash(p, flipped), "damaged"},
	} {
		if bad.err == nil || !strings.Contains(bad.err.Error(), bad.says) {
			t.Errorf("got %v, want %s", bad.err, bad.says)
		}
	}
}

func TestAFilesNameTellsWhatItCan(t *testing.T) {
	for name, want := range map[string]string{
		"tofu_1.11.5_linux_amd64.zip":              "tofu 1.11.5 linux_amd64",
		"terraform_1.6.0-rc1_darwin_arm64 (1).zip": "terraform 1.6.0-rc1 darwin_arm64",
		"terraform":                      "terraform  ",
		"tofu_1.11.5_linux_amd64.tar.gz": "  ",
	} {
		if engine, version, platform := Guess(name); engine+" "+version+" "+platform != want {
			t.Errorf("%s: got %s, %s and %s", name, engine, version, platform)
		}
	}
}
