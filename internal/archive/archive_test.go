package archive_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/headland-iac/headland/internal/archive"
	"github.com/headland-iac/headland/internal/must"
)

// refusalOf returns the error that Check and Unpack agree on.
func refusalOf(t *testing.T, data []byte, l archive.Limits) *archive.Error {
	t.Helper()
	checked, unpacked := archive.Check(bytes.NewReader(data), l), archive.Unpack(bytes.NewReader(data), newRoot(t), l)
	refusal, ok := errors.AsType[*archive.Error](checked)
	if !ok || fmt.Sprint(checked) != fmt.Sprint(unpacked) {
		t.Fatalf("Check = %v, Unpack = %v; want the same *archive.Error", checked, unpacked)
	}
	return refusal
}

func TestUnpack(t *testing.T) {
	data := archiveOf(t,
		entry{kind: tar.TypeXGlobalHeader, data: "commit"},
		dir("./"), file("./main.tf", "old"), file("./._main.tf", "resource fork"),
		hardLink("copy", "./main.tf"), file("main.tf", "new"), hardLink("main.tf", "main.tf"),
		entry{tar.TypeDir, "bin/", "", 0o555}, entry{tar.TypeReg, "bin/run", "#!", 0o4555},
		dir("empty/"), symlink("tools", "bin"), file("tools/sub/f", "through"),
		symlink("bin/up", "../main.tf"), symlink("dangling", "no/such/../file"), symlink("loop", "loop"),
	)
	root := newRoot(t)
	must.Succeed(t, archive.Check(bytes.NewReader(data), archive.Limits{}), archive.Unpack(bytes.NewReader(data), root, archive.Limits{}))
	wantTree(t, root,
		"bin/", "bin/run 755 #!", "bin/sub/", "bin/sub/f 644 through", "bin/up -> ../main.tf", "copy 644 old",
		"dangling -> no/such/../file", "empty/", "loop -> loop", "main.tf 644 new", "tools -> bin")
	for _, name := range []string{"bin", "bin/run"} {
		info, err := root.Stat(name)
		must.Succeed(t, err)
		if info.ModTime().Unix() != modified || info.Mode().Perm() != 0o755 {
			t.Errorf("%s has time %v and mode %v", name, info.ModTime(), info.Mode())
		}
	}
}

func TestRefusedEntries(t *testing.T) {
	tests := []struct {
		name, blamed, reason string
		entries              []entry
	}{
		{"absolute path", "/f", "absolute", []entry{file("/f", "")}},
		{"escaping path", "a/../../f", "outside", []entry{file("a/../../f", "")}},
		{"absolute link", "l", "outside", []entry{symlink("l", "/f")}},
		{"escaping link", "a/l", "outside", []entry{symlink("a/l", "../..")}},
		{"dangling link", "l", "outside", []entry{symlink("l", "missing/../..")}},
		{"chain", "l", "outside", []entry{symlink("here", "."), symlink("l", "here/..")}},
		{"chain completed later", "l", "outside", []entry{symlink("l", "here/.."), symlink("here", ".")}},
		{"link moved by a link", "l", "outside", []entry{symlink("here", "."), symlink("here/l", "..")}},
		{"through a link", "l/f", "outside", []entry{symlink("l", ".."), file("l/f", "")}},
		{"through a loop", "l/f", "loop", []entry{symlink("l", "l"), file("l/f", "")}},
		{"link over a directory", "l", "conflicts", []entry{file("l/f", ""), symlink("l", "..")}},
		{"file over a link", "l", "conflicts", []entry{symlink("l", "f"), file("l", "")}},
		{"changed link", "l", "conflicts", []entry{symlink("l", "a"), symlink("l", "b")}},
		{"beneath a file", "f/g", "not a directory", []entry{file("f", ""), file("f/g", "")}},
		{"empty link", "l", "without a target", []entry{symlink("l", "")}},
		{"long link", "l", "longer than", []entry{symlink("l", strings.Repeat("a/", 600))}},
		{"long name", strings.Repeat("n", 256), "too long", []entry{file(strings.Repeat("n", 256), "")}},
		{"file as the root", ".", "no name", []entry{file(".", "")}},
		{"pipe", "p", "named pipe", []entry{{kind: tar.TypeFifo, name: "p"}}},
		{"device", "d", "device", []entry{{kind: tar.TypeChar, name: "d"}}},
		{"hard link outside", "h", "hard link", []entry{file("f", ""), hardLink("h", "../f")}},
		{"hard link forward", "h", "hard link", []entry{hardLink("h", "f"), file("f", "")}},
		{"hard link to a link", "h", "hard link", []entry{symlink("a/l", ".."), hardLink("h", "a/l")}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			got := refusalOf(t, archiveOf(t, tt.entries...), archive.Limits{})
			if got.Entry != tt.blamed || !strings.Contains(got.Reason, tt.reason) || got.TooLarge {
				t.Errorf("got %+v, want entry %q and %q", *got, tt.blamed, tt.reason)
			}
		})
	}
}

func TestLimits(t *testing.T) {
	limits := archive.Limits{Unpacked: 10, Files: 3}
	must.Succeed(t, archive.Check(bytes.NewReader(archiveOf(t, file("a/b", "12345"), file("c", "12345"))), limits))

	for name, data := range map[string][]byte{
		"size":                archiveOf(t, file("a", "12345"), file("b", "123456")),
		"size of ignored":     archiveOf(t, file("._a", "12345678901")),
		"size from a header":  compress(t, tarOf(t, file("a", "12345678901"))[:512]),
		"files":               archiveOf(t, dir("a"), dir("a"), dir("a"), dir("a")),
		"implied directories": archiveOf(t, file("a/b/c/d", "")),
		"trailing data":       compress(t, append(tarOf(t), make([]byte, 2<<20)...)),
		"trailing member":     append(archiveOf(t), compress(t, make([]byte, 2<<20))...),
	} {
		if got := refusalOf(t, data, limits); !got.TooLarge || !strings.Contains(got.Error(), "limit") {
			t.Errorf("%s: got %+v, want a limit", name, *got)
		}
	}
}

func TestCorruptArchives(t *testing.T) {
	plain := tarOf(t, file("main.tf", "content"))
	packed := compress(t, plain)
	badChecksum := slices.Clone(packed)
	badChecksum[len(packed)-6]++
	tests := map[string][]byte{
		"not gzip":         plain,
		"not tar":          compress(t, bytes.Repeat([]byte("text"), 300)),
		"gzip of nothing":  compress(t, nil),
		"no end marker":    compress(t, plain[:1024]),
		"bad checksum":     badChecksum,
		"trailing garbage": append(slices.Clone(packed), "garbage garbage"...),
	}
	for i := range packed {
		tests[fmt.Sprint("cut at ", i)] = packed[:i]
	}
	for name, data := range tests {
		t.Run(name, func(t *testing.T) {
			if got := refusalOf(t, data, archive.Limits{}); got.TooLarge {
				t.Errorf("got %+v", *got)
			}
		})
	}
}

func TestSourceErrorsAreNotTheArchivesFault(t *testing.T) {
	data, root := archiveOf(t, file("main.tf", "content")), newRoot(t)
	for i := range len(data) + 1 {
		src := io.MultiReader(bytes.NewReader(data[:i]), iotest.ErrReader(io.ErrUnexpectedEOF))
		if err := archive.Unpack(src, root, archive.Limits{}); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("after %d bytes: %v", i, err)
		}
	}
}

func TestAcceptsTheSystemsTar(t *testing.T) {
	src, dest, long := newRoot(t), newRoot(t), strings.Repeat("n", 200)
	write(t, src, long, "x", 0o755)
	must.Succeed(t, src.Link(long, "hard"), src.Symlink(long, "soft"))
	data, err := exec.CommandContext(t.Context(), "tar", "-C", src.Name(), "-czf", "-", ".").Output()
	must.Succeed(t, err)
	padded := append(data, make([]byte, 10240)...) // as BSD tar does on a pipe
	must.Succeed(t, archive.Unpack(bytes.NewReader(padded), dest, archive.Limits{Unpacked: 1 << 20}))
	wantTree(t, dest, "hard 755 x", long+" 755 x", "soft -> "+long)
}

// Following each link afresh would take exponential time here.
func TestLinksAreFollowedOnce(t *testing.T) {
	const links = 20000
	entries := []entry{symlink(fmt.Sprint(links), ".")}
	for i := range links {
		entries = append(entries, symlink(fmt.Sprint(i), fmt.Sprintf("%d/%[1]d", i+1)))
	}
	must.Succeed(t, archive.Check(bytes.NewReader(archiveOf(t, entries...)), archive.Limits{}))
}

func TestAcceptedLinksStayInsideOnDisk(t *testing.T) {
	name := rapid.StringMatching(`[abc](/[abc])?`)
	target := rapid.StringMatching(`([abc]|\.)(/([abc]|\.\.)){0,2}|\.\.`)
	entries := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) entry {
		n, to := name.Draw(t, "name"), target.Draw(t, "target")
		return rapid.SampledFrom([]entry{symlink(n, to), symlink(n, to), dir(n), file(n, "")}).Draw(t, "entry")
	}), 1, 4)
	rapid.Check(t, func(rt *rapid.T) {
		data, root := archiveOf(rt, entries.Draw(rt, "entries")...), newRoot(t)
		checked := archive.Check(bytes.NewReader(data), archive.Limits{})
		if err := archive.Unpack(bytes.NewReader(data), root, archive.Limits{}); fmt.Sprint(err) != fmt.Sprint(checked) {
			rt.Fatalf("Check = %v, Unpack = %v", checked, err)
		}
		top, err := filepath.EvalSymlinks(root.Name())
		must.Succeed(rt, err, filepath.WalkDir(top, func(path string, _ os.DirEntry, err error) error {
			if to, err := filepath.EvalSymlinks(path); err == nil && !strings.HasPrefix(to, top) {
				return fmt.Errorf("%s leads to %s", path, to)
			}
			return err
		}))
	})
}
