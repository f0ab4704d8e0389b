package bundle

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/release/releasetest"
	"github.com/headland-iac/headland/internal/upstream"
)

func sumOf[T string | []byte](content T) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
}

// shelf has archives by their checksums.
type shelf map[string]string

func (s shelf) item(key Key, content string) Item {
	s[sumOf(content)] = content
	return Item{Key: key, SHA256: sumOf(content), Size: int64(len(content))}
}

func (s shelf) open(sum string) (io.ReadCloser, error) {
	return io.NopCloser(strings.NewReader(s[sum])), nil
}

func (s shelf) write(t *testing.T, items ...Item) []byte {
	t.Helper()
	var file bytes.Buffer
	if sum, err := Write(&file, items, s.open); err != nil || sum != sumOf(file.Bytes()) {
		t.Fatalf("Write returned %s and %v, for a file with the checksum %s", sum, err, sumOf(file.Bytes()))
	}
	return file.Bytes()
}

func read(file []byte, sites map[agentproto.Engine]upstream.Site) (*Bundle, error) {
	return Read(io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file))), sites)
}

func wantError(t *testing.T, what string, err error, says string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), says) {
		t.Fatalf("%s: want an error that says %q, got %v", what, says, err)
	}
}

func sample(s shelf) []Item {
	return []Item{
		s.item(Key{Module, "registry.opentofu.org/acme/label/null", "1.0.0", ""}, "a module"),
		s.item(Key{Provider, "registry.opentofu.org/hashicorp/null", "3.3.0", "linux_amd64"}, "one provider for both"),
		s.item(Key{Provider, "registry.terraform.io/hashicorp/null", "3.3.0", "linux_amd64"}, "one provider for both"),
	}
}

func TestABundleHasEachArchiveOnceWhateverTheOrder(t *testing.T) {
	s := shelf{}
	items := sample(s)
	file := s.write(t, items...)
	b, err := read(file, nil)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(items, b.Items); diff != "" || b.SHA256 != sumOf(file) {
		t.Errorf("read the checksum %s, and items that differ:\n%s", b.SHA256, diff)
	}
	for _, item := range b.Items {
		if content, _ := io.ReadAll(b.Archive(bytes.NewReader(file), item)); string(content) != s[item.SHA256] {
			t.Errorf("%s has %q", item, content)
		}
	}
	if copies := bytes.Count(file, []byte("one provider for both")); copies != 1 {
		t.Errorf("the shared archive is there %d times", copies)
	}
	if slices.Reverse(items); !bytes.Equal(s.write(t, items...), file) {
		t.Error("the same items in another order gave another file")
	}
}

func TestEveryCutAndEveryChangedByteIsRefused(t *testing.T) {
	s := shelf{}
	file := s.write(t, sample(s)...)
	for i := range file {
		if _, err := read(file[:i], nil); i >= len(manifestName) {
			wantError(t, fmt.Sprint("cut at ", i), err, "cut short")
		} else if err == nil {
			t.Fatalf("a cut at %d passed", i)
		}
		changed := slices.Clone(file)
		changed[i] ^= 1
		if _, err := read(changed, nil); i >= len(manifestName) {
			wantError(t, fmt.Sprint("changed at ", i), err, "altered or damaged")
		} else if err == nil {
			t.Fatalf("a change at %d passed", i)
		}
	}
	_, err := read(append(file, "\r\n"...), nil)
	wantError(t, "a longer file", err, "2 bytes were added")
}

func TestAnEngineMustBeWhatItsPublisherSigned(t *testing.T) {
	publisher, stranger, keyFile := releasetest.NewKey(t), releasetest.NewKey(t), filepath.Join(t.TempDir(), "key.asc")
	if err := os.WriteFile(keyFile, []byte(publisher.Armor), 0o600); err != nil {
		t.Fatal(err)
	}
	sites, err := upstream.EngineFlags{KeyFlags: upstream.KeyFlags{TofuKey: keyFile}}.Sites()
	if err != nil {
		t.Fatal(err)
	}
	s, sums := shelf{}, releasetest.Sums(map[string][]byte{"tofu_1.9.1_linux_amd64.zip": []byte("the release")})
	engine := func(version, content string, signature []byte) []byte {
		item := s.item(Key{Engine, "tofu", version, "linux_amd64"}, content)
		item.Proof = upstream.Proof{Sums: sums, Signature: signature}
		return s.write(t, item)
	}
	signature := publisher.Sign(t, sums)
	if _, err := read(engine("1.9.1", "the release", signature), sites); err != nil {
		t.Fatal(err)
	}
	for says, file := range map[string][]byte{
		"but its publisher signed":          engine("1.9.1", "another build", signature),
		"signed no checksum of tofu_1.11.5": engine("1.11.5", "the release", signature),
		"not made by the publisher's key":   engine("1.9.1", "the release", stranger.Sign(t, sums)),
		"has no signature":                  engine("1.9.1", "the release", nil),
	} {
		_, err := read(file, sites)
		wantError(t, "a wrongly signed engine", err, says)
	}
}

// byHand follows the format's description, and shares nothing with Write.
func byHand(manifest string, archives ...string) []byte {
	var file bytes.Buffer
	out := tar.NewWriter(&file)
	for i, content := range append([]string{manifest}, archives...) {
		name := "sha256/" + sumOf(content)
		if i == 0 {
			name = "headland-bundle.json"
		}
		_ = out.WriteHeader(&tar.Header{Name: name, Size: int64(len(content))})
		_, _ = io.WriteString(out, content)
	}
	out.Close()
	return fmt.Appendf(file.Bytes(), "sha256:%s\n", sumOf(file.Bytes()))
}

// Bundles that were made earlier are kept, so this must pass as it is in every later release.
func TestTheFirstFormatIsRead(t *testing.T) {
	b, err := read(byHand(`{"format": 1, "made-by": "0.1.0", "unknown": true, "items": [{"kind": "module", "name": "example.com/a/b/c",
		"version": "1.0.0", "subdirectory": "inner", "size": 5, "sha256": "`+sumOf("files")+`"}]}`, "files"), nil)
	if err != nil {
		t.Fatal(err)
	}
	want := []Item{{Key: Key{Module, "example.com/a/b/c", "1.0.0", ""}, SHA256: sumOf("files"), Size: 5, Subdir: "inner"}}
	if diff := cmp.Diff(want, b.Items); diff != "" {
		t.Error(diff)
	}
}

func TestOtherFilesAreToldApart(t *testing.T) {
	listing := func(name string) string {
		return `{"format": 1, "items": [{"kind": "module", "name": "` + name + `", "version": "1.0.0", "size": 5, "sha256": "` + sumOf("files") + `"}]}`
	}
	for says, file := range map[string][]byte{
		"headland 9.0.0 wrote it in format 2": byHand(`{"items": {"laid out": "anew"}, "made-by": "9.0.0", "format": 2}`),
		"not a module's full address":         byHand(listing("../users"), "files"),
		"lacks the archive":                   byHand(listing("example.com/a/b/c")),
		"out of place":                        byHand(listing("example.com/a/b/c"), "files", "more"),
		"is empty":                            nil,
		"gzip":                                []byte("\x1f\x8b\x08"),
		"mirror upload":                       []byte("PK\x03\x04"),
		"is not what":                         []byte("<html>Sign in to download this file</html>"),
	} {
		_, err := read(file, nil)
		wantError(t, "another file", err, says)
	}
}

func TestAnArchiveThatChangedIsNotWritten(t *testing.T) {
	s := shelf{}
	items := sample(s)
	s[items[0].SHA256] = "A MODULE"
	_, err := Write(io.Discard, items, s.open)
	wantError(t, "writing", err, "has changed on disk")
}
