package workspace

import "testing"

func TestWhatAWorkspaceWatches(t *testing.T) {
	for _, c := range []struct {
		dir, pattern, prefix string
		seen, missed         []string
	}{
		{pattern: "/**/*.tf", seen: []string{"main.tf", "a/b/main.tf"}, missed: []string{"README.md", "a.tf/b"}},
		{pattern: "*.tf", seen: []string{"main.tf"}, missed: []string{"a/main.tf"}},
		{pattern: "/**/net/*", seen: []string{"net/a", "net/net/a", "x/y/net/a"}, missed: []string{"net/a/b", "net"}},
		{dir: "app", pattern: "./modules/", seen: []string{"modules/a/b"}, missed: []string{"modules2/a", "app/main.tf"}},
		{dir: "/app/", prefix: "modules/", seen: []string{"app/main.tf", "modules/a"}, missed: []string{"apple/main.tf", "modules2/a"}},
		{dir: "app", prefix: "/mod", seen: []string{"modules/a"}, missed: []string{"x/mod"}},
		{prefix: "modules/", seen: []string{"main.tf", "x/y"}},
	} {
		w := Workspace{FileTriggersEnabled: true, WorkingDirectory: c.dir}
		if c.pattern != "" {
			w.TriggerPatterns.V = []string{c.pattern}
		} else {
			w.TriggerPrefixes.V = []string{c.prefix}
		}
		for _, file := range c.seen {
			if matches, decided := w.Watches(append(c.missed, file)); !matches || !decided {
				t.Errorf("%+v misses %s", c, file)
			}
		}
		if matches, decided := w.Watches(c.missed); matches || !decided {
			t.Errorf("%+v sees what it should miss", c)
		}
	}
	if matches, decided := new(Workspace).Watches(nil); !matches || !decided {
		t.Error("without file triggers, not every commit counts")
	}
	vendoring := Workspace{FileTriggersEnabled: true, WorkingDirectory: "app", PluginDirectory: "vendor"}
	for file, want := range map[string]bool{"vendor/a/b": true, "vendors/a": false} {
		if matches, decided := vendoring.Watches([]string{file}); matches != want || decided != want {
			t.Errorf("with a plugin directory, %s gives %v, %v", file, matches, decided)
		}
	}
	if _, decided := (&Workspace{FileTriggersEnabled: true}).Watches([]string{"a"}); decided {
		t.Error("without patterns or prefixes, the modules were not left to decide")
	}
}
