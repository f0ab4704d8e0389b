package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/headland-iac/headland/internal/agent/engine"
	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/varfile"
)

type runCommand struct {
	Dir         string   `arg:"" optional:"" type:"existingdir" default:"." help:"The configuration's directory."`
	PlanOnly    bool     `xor:"apply" help:"Only plan. The exit code is 2 if there are changes."`
	AutoApprove bool     `xor:"apply" help:"Apply without asking."`
	Destroy     bool     `xor:"mode" help:"Destroy everything in the workspace."`
	RefreshOnly bool     `xor:"mode" env:"HEADLAND_RUN_REFRESH_ONLY" help:"Only bring the state up to date with what exists."`
	Var         []string `sep:"none" env:"HEADLAND_RUN_VAR" placeholder:"NAME=VALUE" help:"Set a variable for this run. It beats --var-file."`
	VarFile     []string `sep:"none" env:"HEADLAND_RUN_VAR_FILE" placeholder:"FILE" help:"Set the variables of a .tfvars or .tfvars.json file for this run."`
	Target      []string `sep:"none" env:"HEADLAND_RUN_TARGET" placeholder:"ADDRESS" help:"Plan only this resource or module, and what it depends on."`
	Replace     []string `sep:"none" env:"HEADLAND_RUN_REPLACE" placeholder:"ADDRESS" help:"Replace this resource, even if it has not changed."`
	Message     string   `default:"Triggered via headland run" help:"A note for the run's history."`
	logDisplay
	inWorkspace
}

func (c *runCommand) Run(ctx context.Context) error {
	server, w, err := c.open(ctx)
	if err != nil {
		return err
	}
	run, err := c.start(ctx, server, w)
	if err != nil {
		return err
	}
	run.Workspace = w.Slug().String()
	s := c.session(server, run, c.output)
	if c.AutoApprove {
		return s.own(nil) // a plan that is withheld is for a person, and there may be none here
	}
	return s.own(s.ask)
}

// own follows a run that the command has started, and must not leave holding its
// workspace. So a closed terminal or pipe only loses the output, and reads as a "no".
func (s *runSession) own(decide func(ctx context.Context, status string) error) error {
	interrupted, abandoned := stopSignals()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE)
	defer context.AfterFunc(interrupted, func() { s.stop(abandoned) })()
	run, err := s.follow(abandoned, decide)
	if err != nil {
		return fmt.Errorf("stopped following the run (%w); it may still hold the workspace: `headland runs show %s` says how to end it", err, s.run.ID)
	}
	return s.report(abandoned, run)
}

func (c *runCommand) start(ctx context.Context, server *client.Client, w client.Workspace) (run client.Run, err error) {
	source, err := findSource(c.Dir, w.WorkingDirectory)
	if err != nil {
		return run, err
	}
	if w.StateID == "" {
		target := engine.Target{Engine: w.Engine, Organization: w.Organization, Workspace: w.Name, Host: server.Host()}
		if err := source.checkNoStateElsewhere(target); err != nil {
			return run, err
		}
	}
	variables, err := c.variables(source)
	if err != nil {
		return run, err
	}
	packed, err := source.pack()
	if err != nil {
		return run, err
	}
	defer packed.Close()
	length, err := packed.Seek(0, io.SeekEnd)
	if err != nil {
		return run, err
	}
	return server.StartRun(ctx, w.ID, io.NewSectionReader(packed, 0, length), client.RunOptions{
		Message: c.Message, Destroy: c.Destroy, PlanOnly: c.PlanOnly, AutoApply: c.AutoApprove,
		RefreshOnly: c.RefreshOnly, Targets: c.Target, Replace: c.Replace,
	}, variables)
}

func (c *runCommand) variables(source source) (overrides []client.Override, err error) {
	values := map[string]string{}
	for _, path := range c.VarFile {
		format := cmp.Or(varfile.FormatOf(path), varfile.TFVars)
		if format == varfile.Env {
			return nil, fmt.Errorf("%s holds environment variables, which only a workspace can have: use `headland var import`", path)
		}
		entries, err := readVariables(path, format)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			values[entry.Key] = entry.Constant()
		}
	}
	if err := c.addTyped(values, source); err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		overrides = append(overrides, client.Override{Key: key, Value: values[key]})
	}
	return overrides, nil
}

// addTyped reads each --var as the engines do, by the type that it is declared with.
func (c *runCommand) addTyped(values map[string]string, source source) error {
	if len(c.Var) == 0 {
		return nil
	}
	takesHCL, complete := varfile.Declared(source.module())
	for _, assignment := range c.Var {
		key, value, ok := strings.Cut(assignment, "=")
		if !ok || !utf8.ValidString(value) {
			return errors.New("--var must be NAME=VALUE, in UTF-8")
		}
		isHCL, declared := takesHCL[key]
		if complete && !declared {
			return fmt.Errorf("--var sets %q, which the configuration does not declare: check the name, or add a variable block", key)
		}
		values[key] = varfile.Entry{Value: value, HCL: isHCL}.Constant()
	}
	return nil
}
