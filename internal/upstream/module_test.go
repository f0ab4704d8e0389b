package upstream

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/platform/size"
)

func TestTheAddressesThatRegistriesGiveForModules(t *testing.T) {
	registry := &url.URL{Scheme: "https", Host: "registry.test", Path: "/v1/modules/a/b/c/1.0.0/download"}
	for text, want := range map[string]string{
		"git::https://forge.test/a/b?ref=v1":                   `git https://forge.test/a/b "v1" "" ""`,
		"git::https://forge.test/a/b.git//x/y?ref=v1&depth=1":  `git https://forge.test/a/b.git "v1" "" "x/y"`,
		"github.com/a/b/x?ref=main":                            `git https://github.com/a/b.git "main" "" "x"`,
		"git::github.com/a/b.git//x":                           `git https://github.com/a/b.git "" "" "x"`,
		"https://forge.test/tarball/v1//*?archive=tar.gz":      `tar https://forge.test/tarball/v1 "" "*" ""`,
		"https://forge.test/v1.tgz//b-*/x?z=%2f&a=https://b//": `tar https://forge.test/v1.tgz?z=%2f&a=https://b// "" "b-*" "x"`,
		"./b.zip":                        `zip https://registry.test/v1/modules/a/b/c/1.0.0/b.zip "" "" ""`,
		"/b.tar.gz//x":                   `tar https://registry.test/b.tar.gz "" "" "x"`,
		"":                               "not an HTTPS URL",
		"git::http://forge.test/a/b":     "not an HTTPS URL",
		"git@forge.test:a/b.git":         "not an HTTPS URL",
		"file:///b.tar.gz":               "not an HTTPS URL",
		"s3::https://store.test/b.zip":   `needs "s3"`,
		"https://forge.test/b.tar.xz":    "not a Git repository, a tar.gz or a zip",
		"https://forge.test/b.zip//../x": "leads outside",
		"https://forge.test/b.zip?checksum=md5:00": "SHA-256",
	} {
		l, err := parseLocation(registry, text)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%s %s %q %q %q", []string{"git", "tar", "zip"}[l.format], l.url, l.ref, l.wrapper, l.Subdir)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
}

// tarball packs files that hold their own last names. "a -> b" is a link, and a script is executable.
func tarball(names ...string) []byte {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	out := tar.NewWriter(compressor)
	for _, name := range names {
		header, content := &tar.Header{Name: name, Mode: int64(modeOf(name)), ModTime: time.Now()}, name[strings.LastIndex(name, "/")+1:]
		if name, target, isLink := strings.Cut(name, " -> "); isLink {
			header.Typeflag, header.Name, header.Linkname, content = tar.TypeSymlink, name, target, ""
		}
		header.Size = int64(len(content))
		_, _ = out.WriteHeader(header), second(io.WriteString(out, content)) // to memory
	}
	_, _ = out.Close(), compressor.Close()
	return packed.Bytes()
}

func zipball(names ...string) []byte {
	var packed bytes.Buffer
	out := zip.NewWriter(&packed)
	for _, name := range names {
		header := &zip.FileHeader{Name: name}
		header.SetMode(modeOf(name))
		w, _ := out.CreateHeader(header) // to memory
		_, _ = io.WriteString(w, name)
	}
	out.Close()
	return packed.Bytes()
}

func second(_ int, err error) error { return err }

func modeOf(name string) fs.FileMode {
	if strings.HasSuffix(name, ".sh") {
		return 0o700
	}
	return 0o600
}

// download fetches a module from a registry that gives a location, and has an archive there.
func download(t *testing.T, location string, archive []byte) ([]byte, error) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/download") {
			w.Header().Set("X-Terraform-Get", location)
		} else {
			_, _ = w.Write(archive) // the client may have left
		}
	}))
	defer server.Close()
	base, _ := url.Parse(server.URL)
	l, err := (&Module{New(server.Client(), nil), base}).Locate(t.Context(), "1.0.0")
	if err != nil {
		t.Fatal(err)
	}
	var packed bytes.Buffer
	means := Means{ScratchDir: t.TempDir(), Limit: 4 * size.KB}
	_, err = l.Download(t.Context(), &packed, means)
	if left, _ := os.ReadDir(means.ScratchDir); len(left) > 0 {
		t.Errorf("%s was left behind", left[0].Name())
	}
	return packed.Bytes(), err
}

func TestTheSameFilesGiveTheSameArchive(t *testing.T) {
	wrapped, badTar := download(t, "/m//*?archive=tar.gz", tarball("m-1/run.sh", "m-1/main.tf"))
	zipped, badZip := download(t, "/m.zip", zipball("main.tf", "run.sh"))
	if err := errors.Join(badTar, badZip); err != nil || !bytes.Equal(wrapped, zipped) {
		t.Errorf("the archives differ; the error is %v", err)
	}
}

func TestLinksBecomeWhatTheyLeadTo(t *testing.T) {
	packed, err := download(t, "/m.tgz", tarball("main.tf", "bin/run.sh", "tools -> bin", "bin/same.tf -> ../main.tf", "bin/up -> ..", "gone -> nothing", "loop -> loop"))
	if err != nil {
		t.Fatal(err)
	}
	inflated, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	var got string
	entries := tar.NewReader(inflated)
	for h, err := entries.Next(); err == nil; h, err = entries.Next() {
		content, _ := io.ReadAll(entries)
		got += fmt.Sprintf("%s:%o:%s ", h.Name, h.Mode, content)
	}
	const want = "bin/:755: bin/run.sh:755:run.sh bin/same.tf:644:main.tf main.tf:644:main.tf tools/:755: tools/run.sh:755:run.sh tools/same.tf:644:main.tf "
	if got != want {
		t.Errorf("the archive has\n%s, want\n%s", got, want)
	}
}

func TestABadModuleIsRefused(t *testing.T) {
	sound := tarball("a/main.tf", "b/main.tf")
	for says, c := range map[string]struct {
		location string
		archive  []byte
	}{
		"truncated":                  {"/m.tgz", sound[:len(sound)-20]},
		"not a whole zip":            {"/m.zip", zipball("main.tf")[:40]},
		"was altered":                {"/m.tgz?checksum=sha256:" + strings.Repeat("0", 64), sound},
		"limit of 4 KB":              {"/m.tgz", make([]byte, 5000)},
		"leads outside":              {"/m.tgz", tarball("main.tf", "out -> ../x")},
		"matches 2":                  {"/m.tgz//*", sound},
		`no .tf file beneath "/c"`:   {"/m.tgz//c", sound},
		`no .tf file beneath "/"`:    {"/m.tgz", tarball("README.md")},
		"not a plain file inside":    {"/m.zip", zipball("../main.tf")},
		"could lead outside the arc": {"/m.tgz", tarball("../main.tf")},
	} {
		if packed, err := download(t, c.location, c.archive); !strings.Contains(fmt.Sprint(err), says) || len(packed) > 0 {
			t.Errorf("got %d bytes and %v, want a refusal that says %q", len(packed), err, says)
		}
	}
}
