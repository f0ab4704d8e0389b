package agentproto

import (
	"fmt"
	"strings"
)

// MaxFindings is how many one job reports.
const MaxFindings = 20

// Finding explains a failure or, as a Warning, tells of harm to come. Its texts
// are plain, and masked like the log.
type Finding struct {
	// Rule names what was recognized, such as "exec-command-missing". Names never change.
	Rule     string   `json:"rule"`
	Severity Severity `json:"severity"`
	// Cause is one or two sentences.
	Cause string `json:"cause"`
	Fix   string `json:"fix"`
	// Example is code that belongs to the fix.
	Example string `json:"example,omitempty"`
	// Address is that of the resource, provider or variable concerned.
	Address string `json:"address,omitempty"`
	// File is relative to the working directory.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	// HoldsAutoApply means that a person must confirm the plan.
	HoldsAutoApply bool `json:"holds_auto_apply,omitempty"`
}

// Place is such as "main.tf:12, helm_release.web", or as much of that as is known.
func (f Finding) Place() string {
	file := f.File
	if file != "" && f.Line > 0 {
		file = fmt.Sprintf("%s:%d", f.File, f.Line)
	}
	if f.Address == "" || file == "" {
		return file + f.Address
	}
	return file + ", " + f.Address
}

// Rewrite returns the finding with each of its texts changed, and cut to size.
func (f Finding) Rewrite(change func(string) string) Finding {
	for text, limit := range map[*string]int{&f.Cause: 2 << 10, &f.Fix: 2 << 10, &f.Example: 2 << 10, &f.Address: 512, &f.File: 512} {
		*text = cut(change(*text), limit)
	}
	f.Rule = cut(f.Rule, 64)
	return f
}

func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len("…")], "") + "…"
}
