package workspace

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	api "github.com/headland-iac/headland/api/workspace/v1alpha1"
	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/operator/link"
)

func TestQuotedTextStaysText(t *testing.T) {
	for _, text := range []string{`git::ssh://host/a?ref=v1`, "\"}\nresource \"a\" \"b\" {", `${file("x")} %{if}`, `back\slash`, "\x00\u2028é"} {
		e, problems := hclsyntax.ParseExpression([]byte(quote(text)), "", hcl.InitialPos)
		if problems.HasErrors() {
			t.Fatalf("%q: %v", text, problems)
		}
		if value, problems := e.Value(nil); problems.HasErrors() || value.AsString() != text {
			t.Errorf("%q reads as %#v: %v", text, value, problems)
		}
	}
}

func TestAFileCannotBeOutsideTheSecretsDirectory(t *testing.T) {
	outside := t.TempDir()
	dir := filepath.Join(outside, "secrets")
	for _, err := range []error{
		os.MkdirAll(dir+"/..2026/", 0o700), os.WriteFile(dir+"/..2026/key", []byte("mine\n"), 0o600), os.WriteFile(outside+"/key", []byte("other"), 0o600),
		os.Symlink("..2026", dir+"/..data"), os.Symlink("..data/key", dir+"/key"), os.Symlink("../key", dir+"/link"), os.Symlink(outside, dir+"/way"),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct{ mount, key, want string }{
		{dir, "key", "mine\n"},
		{dir + "/", "key", "mine\n"},
		{"", "key", "mine\n"},
		{outside, "key", "is outside"},
		{dir + "/..", "key", "is outside"},
		{dir + "-2", "key", "is outside"},
		{"secrets", "key", "is outside"},
		{dir, "../key", "is outside"},
		{dir, "link", "escapes"},
		{dir + "/way", "key", "escapes"},
		{dir, "none", "no such file"},
	} {
		p := &pass{Reconciler: &Reconciler{SecretsDir: dir, Links: new(link.Links)}, object: &api.Workspace{Spec: api.WorkspaceSpec{SecretsMountPath: c.mount}}}
		if value, err := p.fromFile(t.Context(), c.key); !strings.Contains(fmt.Sprint(value, err), c.want) || value == "other" {
			t.Errorf("%s in %s: got %q, %v; want %q", c.key, c.mount, value, err, c.want)
		}
	}
}

func TestOutputsThatASecretCannotHoldAreNamed(t *testing.T) {
	text := json.RawMessage(`"string"`)
	for want, output := range map[string]client.Output{
		"cannot have the key": {Name: "größe", Value: text, Type: text},
		"larger than":         {Name: "a", Value: json.RawMessage(`"` + strings.Repeat("x", 1<<20+1) + `"`), Type: text},
		"may not read":        {Name: "a", Sensitive: true, Value: json.RawMessage("null"), Type: text},
	} {
		if _, _, err := render([]client.Output{output}, nil); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestNoPartOfASensitiveVariableIsShown(t *testing.T) {
	variables := []variable{
		{Value: `{ user = "admin", password = "correct-horse" }`, HCL: true, Sensitive: true},
		{Value: `{"key": "battery-staple"}`, Sensitive: true},
		{Value: "911", Sensitive: true},
		{Value: `["in-the-open"]`, HCL: true},
	}
	for text, want := range map[string]int{"db://correct-horse@host": 0, "battery-staple": 0, "911": 0, "in-the-open": 1, "password": 1} {
		output := client.Output{Name: "a", Value: json.RawMessage(`"` + text + `"`), Type: json.RawMessage(`"string"`)}
		if _, shown, err := render([]client.Output{output}, variables); err != nil || len(shown) != want {
			t.Errorf("of %q, the status shows %v: %v", text, shown, err)
		}
	}
}

func TestARunThatAppliesOnlyAPartDoesNotHideAFailure(t *testing.T) {
	for _, options := range []client.RunOptions{{RefreshOnly: true}, {Targets: []string{"module.operator.a.b"}}} {
		p := &pass{own: client.Run{Status: "errored"}, newest: client.Run{Status: "applied", RunOptions: options}}
		if !failed(p.verdict()) {
			t.Errorf("a run with %+v counts as success", options)
		}
	}
}
