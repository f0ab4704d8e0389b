package agentproto

import "slices"

// MaxDiagnostics is how many one job reports. With the bounds on their texts, an
// Outcome fits in one message whatever they hold.
const MaxDiagnostics = 50

// Severity is how bad a diagnostic is.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Diagnostic is an error or a warning of the engine's, masked like the log.
type Diagnostic struct {
	// Command is the engine's, such as "init".
	Command  string   `json:"command"`
	Severity Severity `json:"severity"`
	Summary  string   `json:"summary"`
	Detail   string   `json:"detail,omitempty"`
	// Address is that of the resource at fault.
	Address string `json:"address,omitempty"`
	// File is relative to the working directory.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	// Snippet is the code around Line, and starts at SnippetLine.
	Snippet     string `json:"snippet,omitempty"`
	SnippetLine int    `json:"snippet_line,omitempty"`
	// Values says, line by line, what the references in the snippet stood for.
	Values string `json:"values,omitempty"`
}

// Rewrite returns the diagnostic with each of its texts changed.
func (d Diagnostic) Rewrite(change func(string) string) Diagnostic {
	for text := range d.limits() {
		*text = change(*text)
	}
	return d
}

func (d *Diagnostic) limits() map[*string]int {
	return map[*string]int{&d.Command: 32, &d.Summary: 512, &d.Detail: 6 << 10, &d.Address: 512, &d.File: 512, &d.Snippet: 2 << 10, &d.Values: 1 << 10}
}

// Diagnostics are those of one job, in the order in which they came.
type Diagnostics struct {
	List []Diagnostic `json:"list,omitempty"`
	// Omitted counts those past MaxDiagnostics.
	Omitted int `json:"omitted,omitempty"`
}

// Add adds a diagnostic, cut to size, unless it repeats one. In a full list an
// error takes the place of a warning.
func (ds *Diagnostics) Add(d Diagnostic) {
	for text, limit := range d.limits() {
		*text = cut(*text, limit)
	}
	if d.Severity != Warning {
		d.Severity = Error
	}
	repeats := func(earlier Diagnostic) bool {
		earlier.Command = d.Command
		return earlier == d
	}
	if slices.ContainsFunc(ds.List, repeats) {
		return
	}
	if len(ds.List) == MaxDiagnostics {
		ds.Omitted++
		warning := slices.IndexFunc(ds.List, func(d Diagnostic) bool { return d.Severity == Warning })
		if d.Severity == Warning || warning < 0 {
			return
		}
		ds.List = slices.Delete(ds.List, warning, warning+1)
	}
	ds.List = append(ds.List, d)
}
