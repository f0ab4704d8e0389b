package explain

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/headland-iac/headland/internal/agent/engine"
	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/planjson"
)

var update = flag.Bool("update", false, "rewrite what the fixtures expect")

// A fixture is a configuration's files, each after a line such as "-- main.tf --". With a file
// plan.log, apply.log, init.log or .log (the agent's own) it is a failure. With plan.json it has
// a plan. Its last file is the findings, which must be of the rule that its directory names.
func TestFixtures(t *testing.T) {
	names, _ := filepath.Glob("testdata/*/*.txt")
	for _, name := range names {
		t.Run(strings.TrimPrefix(name, "testdata/"), func(t *testing.T) {
			content, err := os.ReadFile(name)
			if err != nil {
				t.Fatal(err)
			}
			given, want, _ := strings.Cut(string(content), "-- findings --\n")
			findings := findingsOf(t, unpack(given))
			var got strings.Builder
			if err := Write(&got, findings); err != nil {
				t.Fatal(err)
			}
			if *update {
				want = got.String()
				if err := os.WriteFile(name, []byte(given+"-- findings --\n"+want), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			if diff := cmp.Diff(want, got.String()); diff != "" {
				t.Error(diff)
			}
			rule := filepath.Base(filepath.Dir(name))
			if len(findings) == 0 && rule != "nothing" {
				t.Error("there is no finding")
			}
			for _, f := range findings {
				if f.Rule != rule || f.HoldsAutoApply != (rule == "helm-release-recreated") {
					t.Errorf("unexpected: %+v", f)
				}
			}
		})
	}
}

func unpack(text string) fstest.MapFS {
	files, current := fstest.MapFS{}, &fstest.MapFile{}
	for line := range strings.Lines(text) {
		if name, ok := strings.CutPrefix(line, "-- "); ok {
			current = &fstest.MapFile{}
			files[strings.TrimSuffix(name, " --\n")] = current
		} else {
			current.Data = append(current.Data, line...)
		}
	}
	return files
}

func findingsOf(t *testing.T, files fstest.MapFS) []agentproto.Finding {
	c := Load(files, ".", agentproto.OpenTofu)
	if len(c.Unread) > 0 {
		t.Fatal(c.Unread)
	}
	var plan *planjson.Summary
	if file, err := files.Open("plan.json"); err == nil {
		summary, err := planjson.Summarize(file)
		if plan = &summary; err != nil {
			t.Fatal(err)
		}
	}
	logs, _ := fs.Glob(files, "*.log")
	switch {
	case len(logs) > 0:
		var diagnostics []agentproto.Diagnostic
		scanner := engine.Scanner{Found: func(d agentproto.Diagnostic) {
			d.Command = strings.TrimSuffix(logs[0], ".log")
			diagnostics = append(diagnostics, d)
		}}
		_, _ = scanner.Write(files[logs[0]].Data)
		if scanner.Close(); len(diagnostics) == 0 {
			t.Fatal("the log has no error")
		}
		return Failure(c, diagnostics, plan)
	case plan != nil:
		return Plan(c, *plan, Pins{Lock: c.lock})
	}
	return c.Check()
}

func TestEveryRuleHasAFixtureAndIsDocumented(t *testing.T) {
	docs, err := os.ReadFile("../../docs/findings.md")
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, rule := range failureRules {
		names = append(names, rule.name)
	}
	for _, rule := range warningRules {
		names = append(names, rule.name)
	}
	for _, name := range names {
		if fixtures, _ := filepath.Glob("testdata/" + name + "/*.txt"); len(fixtures) == 0 {
			t.Errorf("%s has no fixture", name)
		}
		if !strings.Contains(string(docs), "| `"+name+"` |") {
			t.Errorf("%s is not in docs/findings.md", name)
		}
	}
}

func TestTheExamplesGetNoWarnings(t *testing.T) {
	files, checked := os.DirFS("../../examples"), 0
	err := fs.WalkDir(files, ".", func(name string, _ fs.DirEntry, err error) error {
		if path.Base(name) == "main.tf" {
			checked++
			if findings := Load(files, path.Dir(name), agentproto.OpenTofu).Check(); len(findings) > 0 {
				t.Errorf("%s: %+v", name, findings)
			}
		}
		return err
	})
	if err != nil || checked == 0 {
		t.Error(checked, err)
	}
}

func TestWhatGoesRoundOrMultipliesEnds(t *testing.T) {
	var config strings.Builder
	config.WriteString(`
module "self" { source = "./" }
resource "terraform_data" "a" { triggers_replace = [local.round, local.l60] }
resource "helm_release" "a" { repository = "${local.round}${local.l60}" }
locals {
  round = local.round.more
  l0    = "x"
`)
	for i := range 60 {
		fmt.Fprintf(&config, "  l%d = \"${local.l%d}${local.l%[2]d}\"\n", i+1, i)
	}
	deep, _ := json.Marshal(strings.Repeat("${(", 100_000))
	files := unpack("-- main.tf --\n" + config.String() + "}\n-- deep.tf.json --\n" + `{"locals": {"deep": ` + string(deep) + "}}")
	if findings := Load(files, ".", agentproto.OpenTofu).Check(); len(findings) > 0 {
		t.Error(findings)
	}
}

// The warning that holds auto-apply must not be lost to a fault in another rule.
func TestARuleThatPanicsCostsOnlyItsOwnFindings(t *testing.T) {
	fixtures, _ := filepath.Glob("testdata/helm-release-recreated/*.txt")
	content, err := os.ReadFile(fixtures[0])
	if err != nil {
		t.Fatal(err)
	}
	files := unpack(string(content))
	plan, err := planjson.Summarize(bytes.NewReader(files["plan.json"].Data))
	if err != nil {
		t.Fatal(err)
	}
	warning, explanation := warningRules[1].find, failureRules[0].explain
	t.Cleanup(func() { warningRules[1].find, failureRules[0].explain = warning, explanation })
	warningRules[1].find = func(survey) []finding { panic("a fault") }
	failureRules[0].explain = func(*failure, []string) finding { panic("a fault") }

	c := Load(files, ".", agentproto.OpenTofu)
	owned := func(f finding, rule string) bool {
		return f.Rule == "rule-failed" && strings.Contains(f.Cause, rule) && strings.Contains(f.Cause, "a fault")
	}
	got := Plan(c, plan, Pins{Lock: c.lock})
	if len(got) < 2 || !got[0].HoldsAutoApply || !owned(got[len(got)-1], warningRules[1].name) {
		t.Errorf("the warnings are %+v, want one that holds, and the fault", got)
	}
	got = Failure(c, []agentproto.Diagnostic{
		{Severity: agentproto.Error, Summary: "provider a/b 1.0.0 matches no hash in the lock file"},
		{Severity: agentproto.Error, Summary: "provider a/c 1.0.0 matches no hash in the lock file"},
		{Severity: agentproto.Error, Summary: `No value for required variable The variable "size" is not set`},
	}, nil)
	if len(got) != 2 || got[0].Rule != "variable-missing" || !owned(got[1], failureRules[0].name) {
		t.Errorf("the explanations are %+v, want that of the variable, and the fault once", got)
	}
}

func TestWriteLeavesTheTerminalAlone(t *testing.T) {
	var text strings.Builder
	if err := Write(&text, []agentproto.Finding{{Rule: "r", Cause: "a\x1b[2J\x03b", Example: "c\rd\u009b"}}); err != nil {
		t.Fatal(err)
	}
	if regexp.MustCompile(`[^\n -~]`).MatchString(text.String()) {
		t.Errorf("%q", text.String())
	}
}

func FuzzConfiguration(f *testing.F) {
	names, _ := filepath.Glob("testdata/*/*.txt")
	for _, name := range names {
		content, _ := os.ReadFile(name)
		files := unpack(string(content))
		for _, file := range []string{"main.tf", "main.tf.json"} {
			if files[file] != nil {
				f.Add(files[file].Data, strings.HasSuffix(file, ".json"))
			}
		}
	}
	f.Fuzz(func(t *testing.T, config []byte, isJSON bool) {
		name := "main.tf"
		if isJSON {
			name += ".json"
		}
		c := Load(fstest.MapFS{name: {Data: config}}, ".", agentproto.OpenTofu)
		var diagnostics []agentproto.Diagnostic
		for _, o := range c.all() {
			for _, summary := range []string{"no configuration has been provided", `it "x" already exists`, "dial tcp a:1: i/o timeout"} {
				diagnostics = append(diagnostics, agentproto.Diagnostic{Command: "apply", Severity: agentproto.Error, Summary: summary, Address: o.address()})
			}
		}
		for _, found := range append(c.Check(), Failure(c, diagnostics, nil)...) {
			if found.Rule == "" || found.Cause == "" || found.Fix == "" {
				t.Errorf("incomplete: %+v", found)
			}
		}
	})
}
