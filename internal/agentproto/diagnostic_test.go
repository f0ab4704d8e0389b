package agentproto

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestDiagnosticsAreBoundedAndKeepErrors(t *testing.T) {
	var ds Diagnostics
	// JSON spends six bytes on each of these.
	huge := Diagnostic{Severity: Warning}.Rewrite(func(string) string { return strings.Repeat("<", 1<<16) })
	for huge.Line = range 60 {
		ds.Add(huge)
	}
	ds.Add(Diagnostic{Command: "init", Severity: Error, Summary: "late"})
	ds.Add(Diagnostic{Command: "plan", Severity: Error, Summary: "late"})
	text, _ := json.Marshal(Outcome{Diagnostics: ds})
	if last := ds.List[len(ds.List)-1]; len(ds.List) != MaxDiagnostics || ds.Omitted != 11 || last.Command != "init" || len(text) > 3_500_000 {
		t.Errorf("%d diagnostics and %d omitted in %d bytes, the last from %.10s", len(ds.List), ds.Omitted, len(text), last.Command)
	}
}
