package archive_test

import (
	"bytes"
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/headland-iac/headland/internal/archive"
	"github.com/headland-iac/headland/internal/must"
)

func TestPackConfiguration(t *testing.T) {
	for name, rules := range map[string]string{
		"plain":       "*.key\nlogs/\n",
		"CRLF":        "*.key\r\n\r\nlogs/\r\n",
		"BOM":         "\ufeff*.key\r\nlogs/\r\n",
		"UTF-16":      "\xff\xfe*\x00.\x00k\x00e\x00y\x00\n\x00l\x00o\x00g\x00s\x00/\x00",
		"blank lines": "*.key\n  \n!\nlogs/",
	} {
		t.Run(name, func(t *testing.T) {
			src, dest := newRoot(t), newRoot(t)
			write(t, src, "config/.terraformignore", rules, 0o644)
			for _, name := range []string{"config/run", "config/a.key", "config/logs/1", "config/.git/HEAD", "common/m.tf"} {
				write(t, src, name, "x", 0o750)
			}
			must.Succeed(t, src.Symlink("run", "config/inside"), src.Symlink("../common", "config/module"),
				src.Symlink("../common/m.tf", "config/outside"), src.Symlink("config", "alias"))

			var packed bytes.Buffer
			must.Succeed(t, archive.PackConfiguration(filepath.Join(src.Name(), "alias"), &packed))
			must.Succeed(t, archive.Unpack(&packed, dest, archive.Limits{}), dest.Remove(".terraformignore"))
			wantTree(t, dest, "inside -> run", "module/", "module/m.tf 750 x", "outside 750 x", "run 750 x")
		})
	}
}

func TestSnapshotRoundTrip(t *testing.T) {
	src, dest, elsewhere := newRoot(t), newRoot(t), newRoot(t)
	write(t, elsewhere, "secret", "x", 0o600)
	write(t, src, "._kept", "a", 0o444)
	write(t, src, "work/run", "b", 0o700)
	write(t, src, "work/providers/large", "c", 0o755)
	must.Succeed(t, src.Symlink(elsewhere.Name(), "out"), src.Mkdir("empty", 0o500),
		syscall.Mkfifo(filepath.Join(src.Name(), "pipe"), 0o600))

	var packed bytes.Buffer
	must.Succeed(t, archive.Snapshot(src, &packed, func(name string) bool { return name == "work/providers" }))
	must.Succeed(t, archive.Restore(&packed, dest))
	wantTree(t, dest, "._kept 444 a", "empty/", "out -> "+elsewhere.Name(), "work/", "work/run 700 b")
	for _, name := range []string{"empty", "work", "work/run"} {
		want, err1 := src.Stat(name)
		got, err2 := dest.Stat(name)
		must.Succeed(t, err1, err2)
		if got.Mode() != want.Mode() || !got.ModTime().Equal(want.ModTime()) {
			t.Errorf("got %s, want %s", fs.FormatFileInfo(got), fs.FormatFileInfo(want))
		}
	}
}

func TestRestoreWritesNothingOutside(t *testing.T) {
	dest, elsewhere := newRoot(t), newRoot(t)
	data := archiveOf(t, symlink("out", elsewhere.Name()), file("out/f", ""))
	err := archive.Restore(bytes.NewReader(data), dest)
	if _, ok := errors.AsType[*archive.Error](err); !ok {
		t.Errorf("Restore = %v, want an *archive.Error", err)
	}

	must.Succeed(t, dest.Symlink(elsewhere.Name(), "out"))
	if err := archive.Restore(bytes.NewReader(archiveOf(t, file("out/f", ""))), dest); err == nil {
		t.Error("Restore followed a link that was already there")
	}
	wantTree(t, elsewhere)
}
