package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/alecthomas/kong"

	"github.com/headland-iac/headland/internal/cli/console"
	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/control/variable"
)

type varCommands struct {
	List   varList   `cmd:"" help:"List the variables that reach a workspace, and which of them win."`
	Set    varSet    `cmd:"" help:"Create or change a variable."`
	Delete varDelete `cmd:"" help:"Delete variables."`
	Import varImport `cmd:"" help:"Set the variables of a .tfvars, .tfvars.json or .env file."`
}

// inHolder is the flags of a command that acts on a workspace's or a set's variables.
type inHolder struct {
	Set string `placeholder:"ORG/NAME" help:"A variable set, in place of a workspace."`
	inWorkspace
}

// holder is a workspace or a variable set, with its own variables.
type holder struct {
	server *client.Client
	path   client.Holder
	name   string
	// workspaceID is empty for a set.
	workspaceID string
	variables   []client.Variable
}

func (c inHolder) openHolder(ctx context.Context, parsed *kong.Context) (h holder, err error) {
	switch {
	case c.Set != "" && typed(parsed, "workspace"):
		return h, errors.New("--set and --workspace cannot be used together")
	case c.Set != "" || typed(parsed, "set"):
		h, err = c.openSet(ctx)
	default:
		var w client.Workspace
		h.server, w, err = c.open(ctx)
		h.path, h.name, h.workspaceID = w.Variables(), w.Slug().String(), w.ID
	}
	if err == nil {
		h.variables, err = h.server.Variables(ctx, h.path)
	}
	return h, err
}

func (c inHolder) openSet(ctx context.Context) (h holder, err error) {
	slug, err := client.ParseSlug("variable set", c.Set)
	if err != nil {
		return h, err
	}
	if h.server, err = c.connect(ctx); err != nil {
		return h, err
	}
	h.name = "the set " + slug.String()
	h.path, err = h.server.VariableSet(ctx, slug)
	return h, err
}

// find returns a variable, which has no ID if there is none.
func (h holder) find(key, category string) client.Variable {
	if i := slices.IndexFunc(h.variables, func(v client.Variable) bool { return v.Key == key && v.Category == category }); i >= 0 {
		return h.variables[i]
	}
	return client.Variable{}
}

// warnIfOverwritten says so if what was just set will not reach a run.
func (h holder) warnIfOverwritten(ctx context.Context, ids ...string) {
	if h.workspaceID == "" {
		return
	}
	all, _ := h.server.AllVariables(ctx, h.workspaceID) // the change itself has succeeded
	for _, v := range all {
		if v.Overwritten != "" && slices.Contains(ids, v.ID) {
			note("Warning: runs will not get this value of %s. %s", v.Key, v.Overwritten)
		}
	}
}

func category(env bool) string {
	if env {
		return string(variable.Environment)
	}
	return string(variable.Terraform)
}

type varList struct{ inHolder }

func (c *varList) Run(ctx context.Context, parsed *kong.Context) error {
	h, err := c.openHolder(ctx, parsed)
	if err == nil && h.workspaceID != "" {
		h.variables, err = h.server.AllVariables(ctx, h.workspaceID)
	}
	if err != nil {
		return err
	}
	// Each winner comes before those that it overwrites.
	slices.SortStableFunc(h.variables, func(a, b client.Variable) int {
		return cmp.Or(cmp.Compare(b.Category, a.Category), cmp.Compare(a.Key, b.Key), cmp.Compare(a.Overwritten, b.Overwritten))
	})
	table, reasons := console.Table{{"KEY", "KIND", "VALUE", "FROM"}}, []string{}
	for _, v := range h.variables {
		value, origin := "(sensitive)", cmp.Or(v.Origin, h.name)
		if v.Value != nil && v.HCL {
			value = strings.Join(strings.Fields(*v.Value), " ")
		} else if v.Value != nil {
			value = console.Literal(*v.Value)
		}
		if v.Overwritten != "" {
			mark := fmt.Sprintf("[%d]", len(reasons)+1)
			origin, reasons = "overwritten "+mark+": "+origin, append(reasons, mark+" "+v.Overwritten)
		}
		kind := phrase(",", v.Category, when(v.HCL, "hcl"), when(v.ApplyOnly, "apply-only"), when(v.HasPlanValue, "plan-value"))
		table.Add(v.Key, kind, console.Shorten(value, 48), origin)
	}
	return printResult(c.output, h.variables, phrase("\n\n", table.Or("There are no variables in "+h.name+"."), strings.Join(reasons, "\n")))
}

type varSet struct {
	Key         string  `arg:"" help:"The variable's name, or NAME=VALUE."`
	Value       *string `arg:"" optional:"" help:"Its value. Without one, standard input is read, which keeps a secret out of the shell's history."`
	File        string  `xor:"source" type:"path" placeholder:"FILE" help:"Take the value from this file, byte for byte."`
	KeepValue   bool    `xor:"source" help:"Leave the value as it is, and change only the rest."`
	Env         bool    `help:"It is an environment variable, not a Terraform one."`
	HCL         *bool   `name:"hcl" negatable:"" help:"The value is an HCL constant, such as a list."`
	Sensitive   bool    `help:"The value can never be read back. A variable that is sensitive stays so."`
	Description *string `placeholder:"TEXT" help:"What the variable is for."`
	inHolder
}

func (c *varSet) Run(ctx context.Context, parsed *kong.Context) error {
	if key, value, joined := strings.Cut(c.Key, "="); joined && c.Value == nil {
		c.Key, c.Value = key, &value
	} else if joined {
		return errors.New("the value is given twice: write NAME VALUE or NAME=VALUE, with quotes around a value that has spaces")
	}
	switch {
	case c.Value != nil && (c.File != "" || c.KeepValue):
		return errors.New("a value cannot be given together with --file or --keep-value")
	case c.Env && c.HCL != nil && *c.HCL:
		return errors.New("--hcl and --env cannot be used together: an environment variable is always text")
	}
	h, err := c.openHolder(ctx, parsed)
	if err != nil {
		return err
	}
	settings := client.VariableSettings{Key: c.Key, Category: category(c.Env), HCL: c.HCL, Sensitive: c.Sensitive, Description: c.Description}
	old := h.find(c.Key, settings.Category)
	if c.KeepValue && old.ID == "" {
		return h.missing(c.Key, c.Env)
	} else if !c.KeepValue {
		value, err := c.readValue(c.Sensitive || old.Sensitive)
		if err != nil {
			return err
		}
		settings.Value = &value
	}
	saved, err := h.server.SaveVariable(ctx, h.path, old.ID, settings)
	if err != nil {
		if old.HCL && c.HCL == nil && strings.Contains(err.Error(), "HCL") {
			return fmt.Errorf("%w (or pass --no-hcl, to make it a string)", err)
		}
		return err
	}
	h.warnIfOverwritten(ctx, saved.ID)
	if other := h.find(c.Key, category(!c.Env)); old.ID == "" && other.Sensitive && !saved.Sensitive {
		note("Warning: this variable is readable, and is not the sensitive %s variable %s. If you meant that one, delete this, and check --env.", other.Category, other.Key)
	}
	kind := phrase(" ", when(saved.Sensitive, "sensitive"), when(saved.HCL, "HCL"), saved.Category)
	return printResult(c.output, saved, fmt.Sprintf("%s the %s variable %s in %s.", cmp.Or(when(old.ID == "", "Created"), "Updated"), kind, saved.Key, h.name))
}

func (c *varSet) readValue(secret bool) (value string, err error) {
	var content []byte
	switch {
	case c.Value != nil:
		content = []byte(*c.Value)
	case c.File != "":
		content, err = console.ReadFile(c.File)
	default:
		content, err = console.Ask("Value of "+c.Key+", on one line", secret)
	}
	switch value = string(content); {
	case err != nil:
		return "", err
	case !utf8.ValidString(value):
		return "", errors.New("the value is not UTF-8 text, and would not arrive as it is: save it as UTF-8, or encode it with base64")
	case c.Value != nil:
	// That is what a command that failed leaves in a pipe.
	case value == "":
		return "", errors.New(`the input is empty, so nothing was changed: to set an empty value, give "" as the argument`)
	case strings.HasPrefix(value, "\uFEFF"):
		note("Warning: the value starts with a byte order mark, which is kept.")
	case strings.Index(value, "\n") == len(value)-1:
		note("Warning: the value ends in a newline, which is kept. printf %%s adds none, unlike echo.")
	}
	return value, nil
}

type varDelete struct {
	Keys []string `arg:"" name:"key" help:"The variables' names."`
	Env  bool     `help:"They are environment variables, not Terraform ones."`
	consent
	inHolder
}

func (c *varDelete) Run(ctx context.Context, parsed *kong.Context) error {
	h, err := c.openHolder(ctx, parsed)
	if err != nil {
		return err
	}
	keys := slices.Compact(slices.Sorted(slices.Values(c.Keys)))
	doomed := make([]client.Variable, len(keys))
	for i, key := range keys {
		if doomed[i] = h.find(key, category(c.Env)); doomed[i].ID == "" {
			return h.missing(key, c.Env)
		}
	}
	if err := c.confirm("Delete %s from %s?", strings.Join(keys, ", "), h.name); err != nil {
		return err
	}
	for i, v := range doomed {
		if err := h.server.DeleteVariable(ctx, h.path, v.ID); err != nil {
			return fmt.Errorf("deleting %s, after %d of %d: %w", v.Key, i, len(doomed), err)
		}
	}
	return printResult(c.output, doomed, fmt.Sprintf("Deleted %s from %s.", strings.Join(keys, ", "), h.name))
}

func (h holder) missing(key string, env bool) error {
	advice := "`headland var list` shows what there is, and one from a set needs --set"
	if other := h.find(key, category(!env)); other.ID != "" {
		advice = fmt.Sprintf("for the %s variable of that name, %s --env", other.Category, cmp.Or(when(env, "leave out"), "pass"))
	}
	return fmt.Errorf("%s has no %s variable %s: %s", h.name, category(env), key, advice)
}
