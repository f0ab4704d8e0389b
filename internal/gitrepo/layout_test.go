package gitrepo

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/must"
)

func calls(source string) string { return fmt.Sprintf("module \"m\" {\n  source = %q\n}\n", source) }

func layoutOf(t *testing.T, tree files) *Layout {
	o := newHost(t).create("infra")
	commit := o.commit("main", "", tree)
	return must.Get(o.fetched(commit).Layout(t.Context(), commit))
}

func TestAffected(t *testing.T) {
	l := layoutOf(t, files{
		"main.tf": calls("./modules/dns"), "templates/x.tpl": "", ignoreFile: "*.md",

		"envs/prod/main.tf":      "\ufeff" + strings.ReplaceAll(calls("../../modules//app/"), "\n", "\r\n"),
		"envs/prod/remote.tf":    calls("modules/unused/aws") + calls("git::https://example.com/m?ref=${var.v}"),
		"envs/prod/common.tf":    "-> ../../shared/common.tf",
		"envs/prod/.backup.tf":   "{{{",
		"envs/test/main.tf.json": `{"//": "${", "module": [{"a": {"source": "../../modules/net"}}], "locals": {"p": "${file(\"../../data/test.txt\")}"}}`,
		"envs/test/vendor.tofu":  calls("../../vendor/lib/vpc") + calls(`..\..\modules\removed`),
		"envs/live":              "-> prod",
		"envs/linked/main.tf":    calls("./modules/dns"),
		"envs/linked/modules":    "-> ../../modules",

		"shared/common.tf": calls("../../modules/tags"), "shared/other.tf": "",
		"vendor/lib": "@" + unknown,

		"modules/app/main.tf": calls("../net") + `locals {
			a = templatefile("${path.module}/../../data/app.tpl", {})
			b = file("../../data/from-root.txt")
			c = [for f in fileset(path.module, "../../policies/*.json") : f]
			d = file("${path.module}/../../regions/${var.region}.yaml")
			f = "python ${path.module}/../../scripts/seed.py ${var.name}"
			e = file("${path.module}/${var.name}")
		}
		data "archive_file" "code" { source_dir = "${path.module}/../../lambda" }`,
		"modules/app/examples/main.tf": "",
		"modules/net/main.tofu.json":   `{"module": {"cycle": {"source": "../net"}, "outside": {"source": "../../../x"}}}`,
		"modules/dns/main.tf":          "", "modules/tags/main.tf": "", "modules/unused/main.tf": "{{{",
	})
	roots := map[string]string{"top": "", "prod": "envs/prod", "live": "./envs/live/", "test": "envs/test", "linked": "envs/linked"}
	for changed, want := range map[string]string{
		"main.tf":                      "top",
		"templates/x.tpl":              "top",
		"envs/prod/main.tf":            "live prod",
		"envs/prod/deleted/x.tpl":      "live prod",
		"envs/prod/README.md":          "",
		"envs/production/deleted.tf":   "",
		"envs/live":                    "live top",
		"modules/app/main.tf":          "live prod",
		"modules/app/examples/main.tf": "",
		"modules/net/deleted.tf":       "live prod test",
		"modules/dns/main.tf":          "linked top",
		"modules/tags/main.tf":         "live prod",
		"modules/unused/main.tf":       "",
		"modules/removed/main.tf":      "test",
		"shared/common.tf":             "live prod",
		"shared/other.tf":              "",
		"vendor/lib":                   "test top",
		"data/app.tpl":                 "live prod top",
		"data/from-root.txt":           "live prod top",
		"data/test.txt":                "test top",
		"data/other.txt":               "top",
		"policies/new.json":            "live prod top",
		"scripts/seed.py":              "live prod top",
		"regions/eu.yaml":              "live prod top",
		"lambda/src/index.js":          "live prod top",
		ignoreFile:                     "linked live prod test top",
	} {
		var got []string
		for name, dir := range roots {
			if must.Get(l.Affected(t.Context(), dir, []string{changed})) {
				got = append(got, name)
			}
		}
		if slices.Sort(got); strings.Join(got, " ") != want {
			t.Errorf("%s affects %v, want %s", changed, got, want)
		}
	}

	for dir, want := range map[string]bool{"": true, ".": true, "envs/live": true, "envs/linked/modules/app/": true, "main.tf": false, "envs/absent": false, "..": false} {
		if l.HasDir(dir, true) != want {
			t.Errorf("HasDir(%q) is not %v", dir, want)
		}
	}
	if !l.HasDir("vendor/lib/vpc", true) || l.HasDir("vendor/lib/vpc", false) {
		t.Error("HasDir is wrong within a submodule")
	}
}

func TestWhatCannotBeReadIsAffected(t *testing.T) {
	tree := files{
		"syntax/main.tf":    "module {{{",
		"json/main.tf.json": "{",
		"variable/main.tf":  calls("../modules/${var.flavour}"),
		"deep/main.tf":      "a = " + strings.Repeat("(", 500_000),
		"deep/blocks.tf":    strings.Repeat("a{\nb}\n", 300_000),
		"long/main.tf":      strings.Repeat("\n", int(maxConfigurationFile)+1),
	}
	l := layoutOf(t, tree)
	for name := range tree {
		dir, _, _ := strings.Cut(name, "/")
		if !must.Get(l.Affected(t.Context(), dir, []string{"elsewhere/x"})) || must.Get(l.Affected(t.Context(), dir, nil)) {
			t.Errorf("%s must be affected by any change, and only by a change", dir)
		}
	}
}

func TestAffectedInALargeRepository(t *testing.T) {
	tree := files{}
	for i := range 20_000 {
		resources := strings.Repeat(fmt.Sprintf("resource \"a\" \"b%d\" {\n  name = \"${var.name}-x\"\n}\n", i), 10)
		tree[fmt.Sprintf("modules/m%d/f%d.tf", i/10, i%10)] = resources
	}
	for i := range 50 {
		tree[fmt.Sprintf("envs/e%d/main.tf", i)] = calls(fmt.Sprintf("../../modules/m%d", i)) + calls("../../modules/m100")
	}
	o := newHost(t).create("infra")
	commit := o.commit("main", "", tree)
	r := o.fetched(commit)

	start := time.Now()
	l := must.Get(r.Layout(t.Context(), commit))
	for i := range 50 {
		if must.Get(l.Affected(t.Context(), fmt.Sprintf("envs/e%d", i), []string{"modules/m7/f0.tf"})) != (i == 7) {
			t.Errorf("workspace %d is wrong", i)
		}
	}
	t.Logf("50 workspaces took %s", time.Since(start))
	if len(l.parsed) != 50+51*10 {
		t.Errorf("parsed %d files, not only those that are used", len(l.parsed))
	}
}
