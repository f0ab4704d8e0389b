// Package policyset reads sets of OPA policies in HCP Terraform's layout, and has
// them compiled and evaluated. That happens in a child process, which is package
// opa, so that no Rego can take more from its caller than some time.
package policyset

import (
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/platform/errs"
)

// Level is what a policy's failure does to a run.
type Level string

// The levels.
const (
	Advisory  Level = "advisory"
	Mandatory Level = "mandatory"
)

// Policy is a query that returns what is wrong with a plan.
type Policy struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Query       string `json:"query"`
	Level       Level  `json:"level"`
}

// Check refuses what no policy may have. It leaves the query's syntax to the compiler.
func (p Policy) Check() error {
	switch {
	case strings.TrimSpace(p.Name) == "":
		return errs.Field("name", "is required")
	case strings.TrimSpace(p.Query) == "":
		return errs.Field("query", `is required, such as "data.terraform.buckets.deny"`)
	case p.Level != Advisory && p.Level != Mandatory:
		return errs.Field("enforcement-level", `must be "advisory" or "mandatory", not %.40q`, p.Level)
	}
	return errs.First(errs.CheckText("name", p.Name, 255), errs.CheckText("description", p.Description, 4096), errs.CheckText("query", p.Query, 4096))
}

// Bundle is all that it takes to evaluate a set. Its JSON is a stored format.
type Bundle struct {
	Policies []Policy `json:"policies"`
	// Files are Rego and data, by their paths from the set's directory.
	Files map[string]string `json:"files"`
}

// Status is how a policy came out.
type Status string

// The statuses. A policy is Errored if it gave no answer.
const (
	Passed  Status = "passed"
	Failed  Status = "failed"
	Errored Status = "errored"
)

// Result is what one policy made of a plan.
type Result struct {
	Policy      string `json:"policy"`
	Description string `json:"description"`
	Query       string `json:"query"`
	Level       Level  `json:"enforcement_level"`
	Status      Status `json:"status"`
	// Messages are what the query returned, or why it is Errored.
	Messages []string `json:"messages"`
}

// Blocks reports whether the result stops a run. An error does at any level.
func (r Result) Blocks() bool {
	return r.Status == Errored || r.Status == Failed && r.Level == Mandatory
}

// Blocks reports whether any of the results stops a run.
func Blocks(results []Result) bool { return slices.ContainsFunc(results, Result.Blocks) }

func (p Policy) result(status Status, messages ...string) Result {
	return Result{Policy: p.Name, Description: p.Description, Query: p.Query, Level: p.Level, Status: status, Messages: append([]string{}, messages...)}
}
