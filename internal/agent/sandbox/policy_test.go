package sandbox_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/headland-iac/headland/internal/agent/sandbox"
	"github.com/headland-iac/headland/internal/must"
)

// host lays out the files of an agent's host and returns the policy of a run
// there, with a function that makes paths absolute.
func host(t *testing.T) (sandbox.Policy, func(string) string) {
	top := t.TempDir()
	at := func(name string) string { return filepath.Join(top, name) }
	for _, name := range []string{
		"opt/tool", "opt/app/readme", "opt/app/data/key", "opt/app/data/runs/mine/f", "opt/app/data/runs/other/f",
		"opt/app/data/cache/provider", "opt/app/database", "tmp/f", "scratch/f", "single", "unlisted",
	} {
		must.Succeed(t, os.MkdirAll(filepath.Dir(at(name)), 0o755), os.WriteFile(at(name), []byte("content"), 0o755))
	}
	must.Succeed(t, os.Symlink("app/data", at("opt/shortcut")), os.Symlink("opt/app/data", at("alias")),
		os.Symlink(at("opt/app/data/runs/other"), at("scratch/planted")))

	p := sandbox.System()
	p.Read = append(p.Read, at("opt"), at("alias"), at("alias/cache"), at("single"), at("missing"), at("single/missing"), "")
	p.Write = append(p.Write, at("alias/runs/mine"), at("tmp"), at("scratch"), at("scratch/planted"))
	p.Hide = []string{at("alias"), at("tmp/not/yet/made")}
	return p, at
}

var readable = map[string]bool{
	"opt/tool":                    true,
	"opt/app/readme":              true,
	"opt/app/database":            true,
	"opt/app/data/runs/mine/f":    true,
	"opt/app/data/cache/provider": true,
	"scratch/f":                   true,
	"single":                      true,
	"opt/app/data/key":            false,
	"opt/app/data/runs/other/f":   false,
	"opt/shortcut/key":            false,
	"alias/key":                   false,
	"scratch/planted/f":           false,
	"tmp/f":                       false,
	"unlisted":                    false,
}

func TestGrants(t *testing.T) {
	p, at := host(t)
	for name, want := range readable {
		if got := p.Grants(at(name)); got != want {
			t.Errorf("Grants(%s) = %t, want %t", name, got, want)
		}
	}
}

func TestSystem(t *testing.T) {
	for path, want := range map[string]bool{
		"/bin/sh": true, "/dev/null": true, "/tmp/new": true,
		"/": false, "/root": false, "/var/run/secrets/kubernetes.io": false,
	} {
		if got := sandbox.System().Grants(path); got != want {
			t.Errorf("Grants(%s) = %t, want %t", path, got, want)
		}
	}
}
