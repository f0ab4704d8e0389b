package provider

import (
	"archive/zip"
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headland-iac/headland/internal/must"
)

func TestAPatternMatchesWithinParts(t *testing.T) {
	source, err := ParseSource("Registry.Example.com/Acme/cloud-dns")
	must.Succeed(t, err)
	for text, want := range map[string]bool{
		"*/*/*": true, "registry.example.com/ACME/*": true, "*.example.com/acme/cloud-*": true,
		"example.com/*/*": false, "registry.example.com/acme/cloud": false, "registry.example.com/other/*": false,
	} {
		var p Pattern
		if must.Succeed(t, p.UnmarshalText([]byte(text))); p.Matches(source) != want {
			t.Errorf("%s matches: %v", text, !want)
		}
	}
	for _, bad := range []string{"", "*", "acme/*", "https://example.com/*/*", "example.com/[a-z]/*"} {
		if new(Pattern).UnmarshalText([]byte(bad)) == nil {
			t.Errorf("the pattern %q was accepted", bad)
		}
	}
}

func TestAPackageHasNoNameThatCouldLeaveAPath(t *testing.T) {
	for _, bad := range [][3]string{
		{"acme/thing", "1.0.0", "linux_amd64"},
		{"example.com/../thing", "1.0.0", "linux_amd64"},
		{"user@example.com/acme/thing", "1.0.0", "linux_amd64"},
		{"example.com/acme/thing", "1.0.0/..", "linux_amd64"},
		{"example.com/acme/thing", "1.0.0", "linux/amd64"},
	} {
		if _, err := ParsePackage(bad[0], bad[1], bad[2]); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestALinkedPackageIsPackedWithItsHashAndCanRun(t *testing.T) {
	dir, cache := t.TempDir(), t.TempDir()
	version := filepath.Join(dir, "example.com/acme/thing/1.0.0-rc.1")
	must.Succeed(t, os.MkdirAll(version, 0o700))
	must.Succeed(t, os.WriteFile(filepath.Join(cache, "terraform-provider-thing"), []byte("program"), 0o600))
	must.Succeed(t, os.Symlink(cache, filepath.Join(version, "linux_amd64")))
	must.Succeed(t, os.WriteFile(filepath.Join(version, "linux_amd64.lock"), nil, 0o600))

	found, strays, err := Scan(dir)
	if err != nil || len(found) != 1 || len(strays) != 0 {
		t.Fatalf("found %v and the strays %v: %v", found, strays, err)
	}
	var packed bytes.Buffer
	must.Succeed(t, found[0].Pack(&packed))
	before, err := found[0].Hash()
	must.Succeed(t, err)
	content := bytes.NewReader(packed.Bytes())
	if after, err := HashZip(found[0].Source, content, content.Size()); err != nil || after != before {
		t.Errorf("the hash was %s, and is %s: %v", before, after, err)
	}
	archive, err := zip.NewReader(content, content.Size())
	must.Succeed(t, err)
	if mode := archive.File[0].Mode(); mode != 0o755 {
		t.Errorf("the program's mode is %v", mode)
	}
}

func TestNewest(t *testing.T) {
	among := []string{"1.9.0", "1.10.0", "2.0.0", "2.1.0-rc1", "junk"}
	for constraints, want := range map[string]string{
		"": "2.0.0", "~> 1.2": "1.10.0", "~> 1.9.0": "1.9.0", ">= 1 & != 2.0.0, < 3": "1.10.0", "2.1.0-rc1": "2.1.0-rc1", "> 2.0.0": "",
	} {
		if got, err := Newest(among, strings.FieldsFunc(constraints, func(r rune) bool { return r == '&' })); got != want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", constraints, got, err, want)
		}
	}
	for _, malformed := range []string{"newest", "> 99999999999999999999999"} {
		if _, err := Newest(among, []string{malformed}); err == nil {
			t.Errorf("%q was taken for a constraint", malformed)
		}
	}
}
