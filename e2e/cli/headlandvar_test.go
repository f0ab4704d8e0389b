package cli_test

import (
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

// storedValues returns a workspace's own variables, as the API has them.
func storedValues(t *testing.T, ws *lab.Workspace) map[string]string {
	t.Helper()
	values := map[string]string{}
	for _, v := range got(ws.Org.API.Variables.List(t.Context(), ws.ID, nil)).Items {
		if values[v.Key] = v.Value; v.Sensitive {
			values[v.Key] = "(sensitive)"
		}
	}
	return values
}

func TestVarSetTakesAValueByteForByte(t *testing.T) {
	t.Parallel()
	const awkward = "\uFEFF-a=b ${c} \"é\"\r\n\n"
	ws := newWorkspace(t, nil)
	headland := headlandIn(ws, lab.Files{"value": awkward, "binary": "\xff\xfe"})

	headland.OK("var", "set", "--", "argument", awkward).Has("Created")
	headland.OK("var", "set", "joined="+awkward)
	headland.OK("var", "set", "file", "--file", "value").Has("byte order mark")
	headland.OK("var", "set", "empty", "")
	inBash(headland, "headland var set PIPED --env <value && echo word | headland var set echoed").Run(t).Exits(0).Has("ends in a newline")
	headland.Fails("var", "set", "file", "--file", "binary").Has("not UTF-8")
	headland.Fails("var", "set", "file").Has("empty", "nothing was changed")
	lab.Equal(t, "the values", storedValues(t, ws),
		map[string]string{"argument": awkward, "joined": awkward, "file": awkward, "PIPED": awkward, "empty": "", "echoed": "word\n"})

	headland.Fails("var", "delete", "file", "PIPED", "--yes").Has("pass --env")
	headland.Fails("var", "delete", "file").Has("nothing was changed")
	headland.OK("var", "delete", "file", "joined", "--yes")
	lab.Equal(t, "variables left", len(storedValues(t, ws)), 4)
}

func TestVarCommandsKeepASensitiveVariableSo(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, nil)
	headland := headlandIn(ws, lab.Files{"a.tfvars": `word = "third-secret"`})

	headland.OK("var", "set", "word", "first-secret")
	headland.OK("var", "set", "word", "--sensitive", "--keep-value").Has("Updated the sensitive")
	headland.OK("var", "set", "word", "second-secret", "--json").Lacks("second-secret")
	headland.OK("var", "import", "a.tfvars").Has("update word terraform,sensitive").Lacks("third-secret")
	headland.OK("var", "list").Has("(sensitive)").Lacks("-secret")
	ws.Apply(lab.Config(`variable "word" {}` + "\n" + `output "word" { value = var.word }`))
	outputs(t, ws, "word", "third-secret")
}

func TestVarListSaysWhichValueWins(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, nil)
	setOf(t, ws.Org, tfe.VariableSetCreateOptions{Name: new("house rules"), Global: new(true), Priority: new(true)})
	headland, set := headlandIn(ws, lab.Files{".env": "A=1"}), "--set="+ws.Org.Name+"/house rules"

	headland.OK("var", "set", "region", "mine").Has("runs will not get this value", "house rules")
	headland.OK("var", "set", "region", "theirs", set)
	headland.OK("var", "list").Matches(`region terraform theirs .*house rules.* region terraform mine overwritten \[1\]: the workspace \[1\] the value from .* wins`)
	headland.OK("var", "import", ".env", set)
	headland.OK("var", "delete", "region", set, "--yes")
	headland.OK("var", "list", set).Has("A env 1").Lacks("region")
	headland.OK("var", "list").Has("mine").Lacks("overwritten")
	headland.Fails("var", "list", set, "-w", ws.Slug()).Has("together")
	headland.Fails("var", "set", "region", "x", "--set", "").Has("ORG/NAME")
}

func TestVarImportGivesARunWhatTheFileSays(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, nil)
	headland := headlandIn(ws, lab.Files{
		"PROD.TFVARS":     "\uFEFFtags = { a = [1, \"$${b}\"] }\r\nmotd = <<EOT\r\nhi\r\nEOT",
		".env.production": "export TF_VAR_word='two\nlines'\n",
	})
	headland.OK("var", "import", "PROD.TFVARS", "--dry-run").Has("2 to create")
	lab.Equal(t, "variables after a dry run", len(storedValues(t, ws)), 0)
	headland.OK("var", "import", "PROD.TFVARS").Has("2 created")
	headland.OK("var", "import", "PROD.TFVARS").Has("2 unchanged")
	inBash(headland, "headland var import - --format=env <.env.production").Run(t).Exits(0).Has("1 created")

	ws.Apply(lab.Config(echo + "variable \"tags\" {}\nvariable \"motd\" {}\noutput \"both\" { value = [var.tags, var.motd] }"))
	outputs(t, ws, "word", "two\nlines")
	outputs(t, ws, "both", []any{object{"a": []any{1.0, "${b}"}}, "hi\n"})
}

func TestVarImportWritesNothingOfAFileWithAFault(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, nil)
	headland := headlandIn(ws, lab.Files{
		"syntax.env":   "A=1\nB=\"hunter2\n",
		"refused.env":  "A=1\nTF_WORKSPACE=hunter2\n\nTFE_PARALLELISM=hunter2",
		"large.tfvars": "a = 1\nb = \"" + strings.Repeat("hunter2", 40_000) + `"`,
		"notes.txt":    "A=1",
	})
	for file, want := range map[string][]string{
		"syntax.env": {"syntax.env:2"}, "refused.env": {"refused.env:2", "refused.env:4"}, "large.tfvars": {"large.tfvars:2", "256 KB"},
		"notes.txt": {"--format"}, "absent.env": {"no such file"},
	} {
		headland.Fails("var", "import", file).Has(want...).Lacks("hunter2")
	}
	lab.Equal(t, "variables", len(storedValues(t, ws)), 0)
}
