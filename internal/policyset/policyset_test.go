package policyset_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
	"testing/iotest"
	"time"

	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/size"
	"github.com/headland-iac/headland/internal/policyset"
	"github.com/headland-iac/headland/internal/policyset/opa"
)

func TestMain(m *testing.M) {
	if !slices.Contains(os.Args, policyset.Subcommand) {
		os.Exit(m.Run())
	}
	if _, err := os.Stat(stopMark(os.Getppid())); err == nil {
		_ = syscall.Kill(os.Getpid(), syscall.SIGTERM)
		time.Sleep(time.Minute) // which the signal ends
	}
	if err := opa.Main(); err != nil {
		panic(err)
	}
}

// stopMark is a file that has a process's evaluators terminated. They get no environment to say so.
func stopMark(pid int) string { return fmt.Sprintf("/tmp/headland-stop-evaluators-%d", pid) }

var ample = policyset.Limits{PolicyTimeout: time.Minute, PolicyMemory: size.GB}

const (
	manifest = `policy "p" { query = "data.a.deny" }`
	input    = `{"plan": {"names": ["x", "y"]}, "run": {"workspace": {"name": "prod"}}}`
)

type files map[string]string

// try words all that comes of some files, which have the usual manifest unless they bring their own.
func try(t *testing.T, limits policyset.Limits, given files) string {
	tree := fstest.MapFS{}
	if given["policies.json"] == "" && given["sentinel.hcl"] == "" {
		tree["policies.hcl"] = &fstest.MapFile{Data: []byte(manifest)}
	}
	for name, content := range given {
		tree[name] = &fstest.MapFile{Data: []byte(content)}
	}
	b, err := policyset.Read(tree, ".")
	var results []policyset.Result
	if err == nil {
		results, err = limits.Evaluate(t.Context(), b, strings.NewReader(input))
	}
	if err != nil {
		if !errs.IsRefusal(err) {
			t.Fatal(err)
		}
		return "refused: " + err.Error()
	}
	var said []string
	for _, r := range results {
		said = append(said, fmt.Sprintf("%s %v blocks=%v", r.Status, r.Messages, r.Blocks()))
	}
	return strings.Join(said, " | ")
}

func rego(rules string) files { return files{"a.rego": "package a\n" + rules} }

func TestWhatComesOfASet(t *testing.T) {
	const many = `deny contains n if some n in numbers.range(1, 130)`
	for name, c := range map[string]struct {
		files files
		want  string
	}{
		"newer syntax":       {rego(`deny contains n if some n in input.plan.names`), "failed [x y] blocks=false"},
		"older syntax":       {rego(`deny[n] { n := input.run.workspace.name }`), "failed [prod]"},
		"older keywords":     {rego("import future.keywords.in\ndeny[n] { some n in input.plan.names }"), "failed [x y]"},
		"older functions":    {rego(`deny[n] { n := input.plan.names[_]; re_match("x", n); any([true]) }`), "failed [x]"},
		"and new keywords":   {rego("import future.keywords\ndeny contains 1 if { re_match(`x`, `x`); any([true]) }"), "failed [1]"},
		"and no rule bodies": {rego(`deny := [any([true])]`), "failed [true]"},
		"older metadata":     {rego("# METADATA\n# title: T\ndeny[m] { m := rego.metadata.rule().title }"), "failed [T]"},
		"an own contains":    {rego("contains(list, e) { list[_] = e }\ndeny[1] { contains(input.plan.names, `x`) }"), "failed [1]"},
		"an empty array":     {rego(`deny := []`), "passed [] blocks=false"},
		"objects":            {rego(`deny := [{"a": 1}]`), `failed [{"a":1}]`},
		"time zones":         {rego(`deny := [time.clock([0, "Asia/Tokyo"])[0]]`), "failed [9]"},
		"print":              {rego(`deny contains 1 if print("noise")`), "failed [1]"},
		"too much to say":    {rego(many), "100 and 30 more]"},
		"undefined":          {rego(`other := []`), "errored [the query is undefined"},
		"not an array":       {rego(`deny := true`), "and returned true] blocks=true"},
		"a conflict":         {rego(`deny := [n] if some n in input.plan.names`), "errored [a.rego:2: eval_conflict_error"},
		"a new syntax error": {rego("deny contains 1 if true\n\ndeny contains 2 if { ) }"), "refused: a.rego:4: "},
		"an old one":         {rego("deny[1] { true }\n\ndeny[2] { ) }"), "refused: a.rego:4: "},
		"an unsafe variable": {rego("\ndeny contains n if true"), "refused: a.rego:3: var n is unsafe"},
		"the network":        {rego(`deny := [http.send({})]`), "refused: a.rego:2: http.send is not available"},
		"no code":            {files{"a.rego": ""}, "refused: a.rego"},

		"both syntaxes": {files{"a.rego": "package a\ndeny[1] { data.b.yes }", "lib/b.rego": "package b\nyes if true", "a_test.rego": "("}, "failed [1]"},
		"data":          {files{"a.rego": "package a\ndeny := [data.x, data.l.y]", "data.json": `{"x": 1}`, "l/data.yaml": "y: 2", "mock.json": "("}, "failed [1 2]"},
		"bad data":      {files{"data.json": "{"}, "refused: data.json: "},
		"empty data":    {files{"l/data.yaml": ""}, "refused: l/data.yaml: it is empty"},
		"data twice":    {files{"data.json": `{"l": {"k": 1}}`, "l/data.json": `{"k": 2}`}, "another file sets data.l.k too"},
		"from Windows":  {files{"policies.hcl": "\uFEFF" + manifest + "\r\n", "a.rego": "\xFF\xFE" + strings.Join(strings.Split("package a\r\ndeny := [1]", ""), "\x00") + "\x00"}, "failed [1]"},

		"JSON":           {files{"policies.json": `{"policy": {"p": {"query": "[1]", "enforcement_level": "mandatory"}}}`}, "failed [1] blocks=true"},
		"Sentinel":       {files{"sentinel.hcl": "#"}, "Sentinel, which is not supported"},
		"no policy":      {files{"policies.hcl": ""}, "declares no policy"},
		"one name twice": {files{"policies.hcl": manifest + "\n" + manifest}, `policies.hcl:2: the policy "p" is declared twice`},
		"a wrong level":  {files{"policies.hcl": "policy \"p\" {\nquery = \"[]\"\nenforcement_level = \"hard\"\n}"}, `enforcement_level must be "advisory" or "mandatory"`},
		"a misspelling":  {files{"policies.hcl": "policy \"p\" {\nquery = \"[]\"\nenforcement = \"mandatory\"\n}"}, "policies.hcl:3: Unsupported argument"},
		"a bad query":    {files{"policies.hcl": `policy "p" { query = "data..a" }`}, `refused: the query of "p": `},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if got := try(t, ample, c.files); !strings.Contains(got, c.want) {
				t.Errorf("got %q, want %q in it", got, c.want)
			}
		})
	}
}

func TestAPolicyEndsAtItsLimits(t *testing.T) {
	endless := rego(`deny contains 1 if { r := numbers.range(1, 2000); some a in r; some b in r; some c in r; a + b + c < 0 }`)
	endless["policies.hcl"] = `policy "first" { query = "[]" }` + "\n" + manifest + "\n" + `policy "last" { query = "[]" }`
	if got := try(t, policyset.Limits{PolicyTimeout: time.Second, PolicyMemory: size.GB}, endless); !strings.Contains(got, "did not finish within 1s") {
		t.Errorf("a policy that takes too long gives %q", got)
	}
	endless["a.rego"] = "package a\ndeny := numbers.range(1, 20000000)"
	want := `passed [] blocks=false | errored [the evaluation needed more than 128 MB of memory (--policy-memory)] blocks=true | ` +
		`errored [it was not evaluated, because the set was stopped at "p"] blocks=true`
	if got := try(t, policyset.Limits{PolicyTimeout: time.Minute, PolicyMemory: 128 * size.MB}, endless); got != want {
		t.Errorf("a policy that takes too much gives %q", got)
	}
}

func TestASchemaReachesNoFile(t *testing.T) {
	schema := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(schema, []byte(`{"type": "object"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := try(t, ample, rego(fmt.Sprintf(`deny := [json.verify_schema({"$ref": "file://%s"})[0]]`, schema))); !strings.HasPrefix(got, "failed [false]") {
		t.Errorf("got %q", got)
	}
}

func TestAFailingInputIsNoFaultOfThePolicies(t *testing.T) {
	b, err := policyset.Read(os.DirFS("../../examples"), "policies")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := ample.Evaluate(t.Context(), b, iotest.ErrReader(io.ErrClosedPipe)); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func TestAShutdownIsNoFaultOfThePolicies(t *testing.T) {
	if err := os.WriteFile(stopMark(os.Getpid()), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	defer os.Remove(stopMark(os.Getpid()))
	if _, err := ample.Evaluate(t.Context(), policyset.Bundle{}, strings.NewReader(input)); err == nil || errs.IsRefusal(err) {
		t.Errorf("got %v, which is not tried again", err)
	}
}
