package gitrepo

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/outbound"
	"github.com/headland-iac/headland/internal/platform/size"
)

func TestRefs(t *testing.T) {
	o := newHost(t, needsPassword).create("team/infra.git")
	r := open(t, Remote{URL: o.url + "/", Username: "bot", Password: password})
	if refs := must.Get(r.Refs(t.Context())); len(refs.Branches) != 0 {
		t.Errorf("an empty repository has %v", refs)
	}
	first := o.commit("main", "", files{"a": "1"})
	second := o.commit("feature/é", first, files{"a": "2"})
	o.git("", "tag", "-m", "Release", "v1", first)
	for _, name := range []string{"refs/tags/light", "refs/pull/7/head", "refs/pull/7/merge", "refs/heads/--upload-pack=x"} {
		o.git("", "update-ref", name, second)
	}
	want := Refs{
		Default: "main", Branches: map[string]string{"main": first, "feature/é": second},
		Tags: map[string]string{"v1": first, "light": second}, Other: map[string]string{"refs/pull/7/head": second},
	}
	if diff := cmp.Diff(want, must.Get(r.Refs(t.Context(), "refs/pull/*/head"))); diff != "" {
		t.Error(diff)
	}
}

func TestFetchDownloadsOnce(t *testing.T) {
	h := newHost(t)
	o := h.create("infra")
	first := o.commit("main", "", files{"a": "1"})
	left, right := o.commit("left", first, files{"b": "1"}), o.commit("right", first, files{"c": "1"})

	dir := t.TempDir()
	replica := func() *Repo { return NewStore(dir, outbound.New(loopback), Limits{}).Open("r", Remote{URL: o.url}) }
	var all sync.WaitGroup
	for range 6 {
		all.Go(func() {
			if err := replica().Fetch(t.Context(), wants(left, right, left)...); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	before := h.requests.Load()
	must.Succeed(t, replica().Fetch(t.Context(), wants(first, right)...))
	if h.fetches.Load() != 1 || h.requests.Load() != before {
		t.Errorf("%d downloads, and %d requests for what was there", h.fetches.Load(), h.requests.Load()-before)
	}
}

func TestFetchFromEveryKindOfServer(t *testing.T) {
	for name, serve := range map[string]func(*testing.T) (*origin, string){
		"current": func(t *testing.T) (*origin, string) {
			o := newHost(t).create("infra")
			return o, o.url
		},
		"serving only the tips of refs": func(t *testing.T) (*origin, string) {
			o := newHost(t, func(_ http.ResponseWriter, r *http.Request) bool {
				r.Header.Del("Git-Protocol")
				return true
			}).create("infra")
			return o, o.url
		},
		"of plain files": func(t *testing.T) (*origin, string) {
			o := newHost(t).create("infra")
			server := httptest.NewServer(http.FileServer(http.Dir(o.dir)))
			t.Cleanup(server.Close)
			return o, server.URL
		},
	} {
		t.Run(name, func(t *testing.T) {
			o, url := serve(t)
			old := o.commit("main", "", files{"a": "1"})
			proposed := o.commit("fork", old, files{"b": "1"})
			o.git("", "update-ref", "refs/pull/1/head", o.commit("fork", proposed, files{"b": "2"}))
			o.git("", "update-ref", "-d", "refs/heads/fork")
			o.commit("main", old, files{"a": "2"})
			o.git("", "update-server-info")

			r := open(t, Remote{URL: url})
			err := r.Fetch(t.Context(), Want{"refs/pull/2/head", unknown}, Want{"refs/heads/main", old}, Want{"refs/pull/1/head", proposed})
			if !errors.Is(err, ErrGone) {
				t.Fatalf("got %v, want ErrGone", err)
			}
			if !must.Get(r.IsAncestor(t.Context(), old, proposed)) {
				t.Error("the commits that exist were not fetched")
			}
		})
	}
}

func TestCacheHeals(t *testing.T) {
	o := newHost(t).create("infra")
	first := o.commit("main", "", files{"a": strings.Repeat(rand.Text(), 50), "b": rand.Text()})
	second := o.commit("main", first, files{"c": "2"})
	write := func(name, content string) {
		os.Remove(name)
		must.Succeed(t, os.WriteFile(name, []byte(content), 0o600))
	}
	pack := func(dir string) string { return must.Get(filepath.Glob(dir + "/objects/pack/*.pack"))[0] }

	for name, damage := range map[string]func(dir string){
		"deleted":        func(dir string) { os.RemoveAll(filepath.Dir(dir)) },
		"locked":         func(dir string) { write(dir+"/"+pins+second+".lock", ""); write(dir+"/packed-refs.lock", "") },
		"bad config":     func(dir string) { write(dir+"/config", "[[[") },
		"empty HEAD":     func(dir string) { write(dir+"/HEAD", "") },
		"empty ref":      func(dir string) { write(dir+"/"+pins+first, "") },
		"bad refs":       func(dir string) { write(dir+"/packed-refs", "nonsense") },
		"lost pack":      func(dir string) { os.Remove(pack(dir)) },
		"truncated pack": func(dir string) { write(pack(dir), "PACK") },
		"flipped bit": func(dir string) {
			content := must.Get(os.ReadFile(pack(dir)))
			content[len(content)-30] ^= 0xff
			write(pack(dir), string(content))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := o.fetched(first)
			damage(r.gitDir())
			must.Succeed(t, r.Fetch(t.Context(), wants(first, second)...))
			// Damage within a file shows only when it is read.
			if err := r.Archive(t.Context(), second, false, io.Discard); err != nil && name == "flipped bit" {
				must.Succeed(t, r.Fetch(t.Context(), wants(second)...))
			}
			must.Succeed(t, r.Archive(t.Context(), second, false, io.Discard))
		})
	}
}

func TestCacheIsBounded(t *testing.T) {
	o := newHost(t).create("infra")
	r, tip := o.fetched(), ""
	for i := range maxPacks + 1 {
		tip = o.commit("main", tip, files{"a": fmt.Sprint(i)})
		must.Succeed(t, r.Fetch(t.Context(), Want{Commit: tip}))
	}
	if packs := must.Get(filepath.Glob(r.gitDir() + "/objects/pack/*.pack")); len(packs) > 3 {
		t.Errorf("%d packs are left", len(packs))
	}
	r.store.limits.Cache = size.KB
	must.Succeed(t, r.Fetch(t.Context(), Want{Commit: o.commit("other", "", files{"b": "1"})}))
	if _, err := r.Commit(t.Context(), tip); !errors.Is(err, ErrGone) {
		t.Errorf("a full cache kept an old commit: %v", err)
	}
}

func TestPrune(t *testing.T) {
	o := newHost(t).create("infra")
	commit := o.commit("main", "", files{"a": "1"})
	store := NewStore(filepath.Join(t.TempDir(), "new"), outbound.New(loopback), Limits{})
	must.Succeed(t, store.Prune(func(string) bool { return false }))
	kept, dropped := store.Open("../a/b", Remote{URL: o.url}), store.Open("c", Remote{URL: o.url})
	must.Succeed(t, errors.Join(kept.Fetch(t.Context(), Want{Commit: commit}), dropped.Fetch(t.Context(), Want{Commit: commit})))
	must.Succeed(t, store.Prune(func(id string) bool { return id == "../a/b" }))
	must.Get(kept.Commit(t.Context(), commit))
	if left := must.Get(os.ReadDir(store.dir)); len(left) != 1 {
		t.Errorf("left: %v", left)
	}
}

func TestHistory(t *testing.T) {
	ctx, o := t.Context(), newHost(t).create("infra")
	root := o.commit("main", "", files{"a/main.tf": "moved", "x": "1"})
	base := o.commit("main", root, files{"x": "2"})
	head := o.commit("move", root, files{"a/main.tf": "-", "b/ä b.tf": "moved", "vendor": "@" + unknown})
	rival := o.commit("rival", root, files{"x": "3"})
	stranger := o.commit("stranger", "", files{"y": "1"})
	r := o.fetched(base, head, rival, stranger)

	want := Commit{ID: root, Tree: o.git("", "rev-parse", root+"^{tree}"), Subject: "Change 1", Author: "Ada", Time: time.Unix(1_700_000_001, 0)}
	if diff := cmp.Diff(want, must.Get(r.Commit(ctx, root))); diff != "" {
		t.Error(diff)
	}
	if !must.Get(r.IsAncestor(ctx, root, base)) || !must.Get(r.IsAncestor(ctx, base, base)) || must.Get(r.IsAncestor(ctx, base, root)) || must.Get(r.IsAncestor(ctx, root, stranger)) {
		t.Error("IsAncestor is wrong")
	}
	merged := must.Get(r.Merge(ctx, base, head))
	if elsewhere := must.Get(o.fetched(base, head).Merge(ctx, base, head)); merged != elsewhere {
		t.Errorf("replicas made %s and %s", merged, elsewhere)
	}
	must.Succeed(t, r.Fetch(ctx, Want{Commit: merged}))
	if diff := cmp.Diff([]string{"a/main.tf", "b/ä b.tf", "vendor"}, must.Get(r.Changed(ctx, base, merged))); diff != "" {
		t.Error(diff)
	}
	if must.Get(r.Merge(ctx, root, head)) != head || must.Get(r.Merge(ctx, base, root)) != base {
		t.Error("a commit that contains the other is not the result")
	}
	_, err := r.Merge(ctx, base, rival)
	if conflict, ok := errors.AsType[*Conflict](err); !ok || !cmp.Equal(conflict.Paths, []string{"x"}) {
		t.Errorf("got %v, want a conflict in x", err)
	}
	_, err = r.Merge(ctx, base, stranger)
	refused(t, err, "share no history")
	for _, id := range []string{unknown, want.Tree} {
		if _, err := r.Changed(ctx, base, id); !errors.Is(err, ErrGone) {
			t.Errorf("got %v, want ErrGone", err)
		}
	}
}

func TestGitIsMissingOrOld(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	r := open(t, Remote{URL: "http://127.0.0.1/infra"})
	refused(t, r.Fetch(t.Context(), Want{Commit: unknown}), "needs Git 2.38 or later on the server's PATH, and there is none")
	must.Succeed(t, os.WriteFile(dir+"/git", []byte("#!/bin/sh\necho git version 2.34.1\n"), 0o755))
	_, err := r.Refs(t.Context())
	refused(t, err, "which has git version 2.34.1")
}
