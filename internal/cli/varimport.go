package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/headland-iac/headland/internal/cli/console"
	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/control/variable"
	"github.com/headland-iac/headland/internal/platform/prose"
	"github.com/headland-iac/headland/internal/varfile"
)

type varImport struct {
	File      string  `arg:"" help:"The file, or - for standard input."`
	Format    *string `enum:"tfvars,json,env" placeholder:"FORMAT" help:"tfvars, json or env. Default: told from the file's name."`
	Sensitive bool    `help:"Make them all sensitive. Those that are stay so anyway."`
	DryRun    bool    `help:"Check the file and show what would change, but change nothing."`
	inHolder
}

// importStep is what becomes of one entry. It holds no value that could be printed.
type importStep struct {
	Action    string `json:"action"`
	Key       string `json:"key"`
	Category  string `json:"category"`
	HCL       bool   `json:"hcl"`
	Sensitive bool   `json:"sensitive"`
	Line      int    `json:"line"`

	id, value string
}

const unchanged = "unchanged"

func (c *varImport) Run(ctx context.Context, parsed *kong.Context) error {
	format := varfile.FormatOf(c.File)
	if c.Format != nil {
		format = varfile.Format(*c.Format)
	}
	if format == "" {
		return fmt.Errorf("the name %q does not say what kind of file it is: pass --format tfvars, json or env", c.File)
	}
	entries, err := readVariables(c.File, format)
	if err != nil {
		return err
	}
	if len(entries) == 0 {
		return fmt.Errorf("%s sets no variables", c.File)
	}
	h, err := c.openHolder(ctx, parsed)
	if err != nil {
		return err
	}
	steps, counts := make([]importStep, len(entries)), map[string]int{}
	table := console.Table{{"ACTION", "KEY", "KIND"}}
	for i, entry := range entries {
		step := c.plan(h, entry, category(format == varfile.Env))
		steps[i] = step
		counts[step.Action]++
		table.Add(step.Action, step.Key, phrase(",", step.Category, when(step.HCL, "hcl"), when(step.Sensitive, "sensitive")))
	}
	summary := "In %s: %d to create, %d to update, %d unchanged. This was a dry run."
	if !c.DryRun {
		if err := c.write(ctx, h, steps); err != nil {
			return err
		}
		summary = "In %s: %d created, %d updated, %d unchanged."
	}
	return printResult(c.output, steps, table.String()+"\n\n"+fmt.Sprintf(summary, h.name, counts["create"], counts["update"], counts[unchanged]))
}

// readVariables returns a file's entries, if the server will take every one.
func readVariables(path string, format varfile.Format) ([]varfile.Entry, error) {
	content, err := console.ReadFile(path)
	if err != nil {
		return nil, err
	}
	file, err := varfile.Parse(path, format, content)
	if err != nil {
		return nil, err
	}
	for _, warning := range file.Warnings {
		note("Warning: %s.", warning)
	}
	var faults []error
	for _, entry := range file.Entries {
		// As a sensitive one, so that a refusal quotes nothing of it.
		definition := variable.Definition{Key: entry.Key, Category: variable.Category(category(format == varfile.Env)), HCL: entry.HCL, Sensitive: true}
		definition.Value = entry.Value
		if err := definition.Check(); err != nil {
			faults = append(faults, fmt.Errorf("%s:%d: %w", path, entry.Line, err))
		}
	}
	return file.Entries, errors.Join(faults...)
}

func (c *varImport) plan(h holder, entry varfile.Entry, category string) importStep {
	old := h.find(entry.Key, category)
	step := importStep{
		Action: "update", Key: entry.Key, Category: category, HCL: entry.HCL, Sensitive: c.Sensitive || old.Sensitive,
		Line: entry.Line, id: old.ID, value: entry.Value,
	}
	if old.ID == "" {
		step.Action = "create"
	} else if !step.Sensitive && old.Value != nil && *old.Value == entry.Value && old.HCL == entry.HCL {
		step.Action = unchanged
	}
	return step
}

func (c *varImport) write(ctx context.Context, h holder, steps []importStep) error {
	steps = slices.DeleteFunc(slices.Clone(steps), func(s importStep) bool { return s.Action == unchanged })
	// Only the server knows its limit on size. With the largest value first, it
	// refuses the file before it has taken any of it.
	slices.SortStableFunc(steps, func(a, b importStep) int { return cmp.Compare(len(b.value), len(a.value)) })
	var ids []string
	for i, step := range steps {
		saved, err := h.server.SaveVariable(ctx, h.path, step.id, client.VariableSettings{
			Key: step.Key, Category: step.Category, Value: &step.value, HCL: &step.HCL, Sensitive: step.Sensitive,
		})
		if err != nil {
			return fmt.Errorf("%s:%d: %w; %d of %s had been written, and the import can safely be repeated", c.File, step.Line, err, i, prose.Count(len(steps), "variable"))
		}
		ids = append(ids, saved.ID)
	}
	h.warnIfOverwritten(ctx, ids...)
	return nil
}
