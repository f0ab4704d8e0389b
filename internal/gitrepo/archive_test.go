package gitrepo

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headland-iac/headland/internal/archive"
	"github.com/headland-iac/headland/internal/must"
)

func gitmodule(path, url string) string {
	return fmt.Sprintf("[submodule %q]\r\n\tpath = %s\r\n\turl = %s\r\n", "name."+path, path, url)
}

// contents returns the files and links beneath dir.
func contents(t *testing.T, dir string) files {
	found := files{}
	must.Succeed(t, filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		switch relative := must.Get(filepath.Rel(dir, name)); {
		case err != nil || entry.IsDir():
		case entry.Type() == fs.ModeSymlink:
			found[relative] = "-> " + must.Get(os.Readlink(name))
		default:
			found[relative] = string(must.Get(os.ReadFile(name)))
		}
		return err
	}))
	return found
}

func TestArchiveIsTheCommit(t *testing.T) {
	o := newHost(t).create("infra")
	want := files{
		".gitattributes": "hidden export-ignore\nversion export-subst ident\n*.tf text eol=crlf\n",
		"hidden":         "kept", "version": "$Format:%H$ $Id$", "run.sh": "#!/bin/sh", "empty": "",
		"stacks/app/main.tf": "a\nb\n", "envs/prod": "-> ../current", "current": "-> stacks/app", "chain.tf": "-> envs/prod/main.tf",
		"dangling": "-> nowhere/x", "loop": "-> loop", strings.Repeat("lång/", 40) + "name": "deep",
	}
	commit := o.commit("main", "", want)
	r := o.fetched(commit)
	dir := unpacked(t, r, commit, true)
	if diff := cmp.Diff(want, contents(t, dir)); diff != "" {
		t.Error(diff)
	}
	if must.Get(os.Stat(dir+"/run.sh")).Mode() != 0o755 || must.Get(os.Stat(dir+"/chain.tf")).Mode() != 0o644 {
		t.Error("modes were not kept")
	}
	var here, there bytes.Buffer
	must.Succeed(t, r.Archive(t.Context(), commit, false, &here))
	must.Succeed(t, o.fetched(commit).Archive(t.Context(), commit, false, &there))
	if !bytes.Equal(here.Bytes(), there.Bytes()) {
		t.Error("two caches made different archives")
	}

	r.store.limits.Unpacked = 10
	refused(t, r.Archive(t.Context(), commit, false, io.Discard), "larger than the limit")
	r.store.limits.Files = 10
	refused(t, r.Archive(t.Context(), commit, false, io.Discard), "limit of 10 files")
}

func TestArchiveNamesLinksToOutside(t *testing.T) {
	o := newHost(t).create("infra")
	for _, target := range []string{"/absent", "../../x", "up/.."} {
		commit := o.commit("main", "", files{"a/out": "-> " + target, "a/up": "-> .."})
		refused(t, o.fetched(commit).Archive(t.Context(), commit, false, io.Discard), `"a/out" is a link to "`+target)
		commit = o.commit("main", commit, files{ignoreFile: "out"})
		unpacked(t, o.fetched(commit), commit, false)
	}
}

func TestArchiveIgnoresAsTheCLIsDo(t *testing.T) {
	tree := files{}
	for _, name := range strings.Fields(`main.tf a.md docs/a.md docs/keep.md docs/deep/b.txt x/docs/c x/a.md logs x/logs/1 a+b é.txt
		.terraform/providers/p .terraform/modules/m/main.tf x/.terraform/y`) {
		tree[name] = name
	}
	o := newHost(t).create("infra")
	for _, rules := range []string{
		"", "*.md", "/a.md\n# main.tf", "docs/", "/docs/", "docs", "docs/*", "docs/*\n!keep.md", "docs/\n!docs/deep/", "logs", "**/deep/**", "x/**/c",
		"*\n!*.tf", "?.md", "[al].md", `a\+b`, "a+b", "(", "e\u0301.txt", "\ufeff*.md\r\n  \r\n!\r\n logs/ \r\n", "!.terraform/", "/",
	} {
		tree[ignoreFile] = rules
		disk := t.TempDir()
		for name, content := range tree {
			must.Succeed(t, os.MkdirAll(filepath.Dir(filepath.Join(disk, name)), 0o755))
			must.Succeed(t, os.WriteFile(filepath.Join(disk, name), []byte(content), 0o644))
		}
		var packed bytes.Buffer
		must.Succeed(t, archive.PackConfiguration(disk, &packed))
		commit := o.commit("main", "", tree)
		want, got := contents(t, unpack(t, &packed)), contents(t, unpacked(t, o.fetched(commit), commit, false))
		delete(want, ignoreFile) // which the packer repairs
		delete(got, ignoreFile)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("with %q: %s", rules, diff)
		}
	}
}

func TestSubmodules(t *testing.T) {
	h := newHost(t, needsPassword)
	inner, library, top := h.create("other/inner"), h.create("team/library"), h.create("team/top")
	innerTip := inner.commit("main", "", files{"inner.tf": "inner"})
	pinned := library.commit("main", "", files{
		"main.tf": "pinned", "a.md": "ignored", "inner": "@" + innerTip, ".gitmodules": gitmodule("inner", "../../other/inner"),
	})
	library.commit("main", pinned, files{"main.tf": "newer"})
	commit := top.commit("main", "", files{
		"vendor/lib": "@" + pinned, "by-ssh": "@" + innerTip, "unlisted": "@" + unknown, "theme": "@" + unknown, ignoreFile: "*.md\ntheme/",
		".gitmodules": "\ufeff" + gitmodule("vendor/lib", "../library") + gitmodule("by-ssh", "git@127.0.0.1:other/inner") + gitmodule("theme", "../absent"),
	})
	r := top.fetched(commit)
	configuration := func(submodules bool) files {
		found := contents(t, unpacked(t, r, commit, submodules))
		maps.DeleteFunc(found, func(name, _ string) bool { return strings.HasPrefix(filepath.Base(name), ".") })
		return found
	}
	if got := configuration(false); len(got) != 0 {
		t.Errorf("unasked, got %v", got)
	}
	want := files{"vendor/lib/main.tf": "pinned", "vendor/lib/inner/inner.tf": "inner", "by-ssh/inner.tf": "inner"}
	if diff := cmp.Diff(want, configuration(true)); diff != "" {
		t.Error(diff)
	}

	for says, modules := range map[string]string{
		`submodule "sub": the repository's URL must look like`: gitmodule("sub", library.dir),
		"it may not have been pushed":                          gitmodule("sub", "../library"),
		"the connection's go only to":                          gitmodule("sub", newHost(t, needsPassword).URL),
		`".gitmodules" cannot be read`:                         "[[[",
	} {
		commit := top.commit("main", "", files{"sub": "@" + unknown, ".gitmodules": modules})
		refused(t, top.fetched(commit).Archive(t.Context(), commit, true, io.Discard), says)
	}
	for range maxSubmoduleDepth + 1 {
		commit = top.commit("main", commit, files{"sub": "@" + commit, ".gitmodules": gitmodule("sub", "./")})
	}
	refused(t, top.fetched(commit).Archive(t.Context(), commit, true, io.Discard), "nested 5 deep")
}
