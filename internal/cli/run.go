package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"golang.org/x/term"

	"github.com/headland-iac/headland/internal/agent/engine"
	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/client"
)

// exitChanges is the exit code for a plan with changes that were not applied.
const exitChanges exitCode = 2

type runCommand struct {
	Dir         string `arg:"" optional:"" type:"existingdir" default:"." help:"The configuration's directory."`
	Workspace   string `required:"" placeholder:"ORG/NAME" help:"The workspace to run in."`
	PlanOnly    bool   `xor:"apply" help:"Only plan. The exit code is 2 if there are changes."`
	AutoApprove bool   `xor:"apply" help:"Apply without asking."`
	Destroy     bool   `help:"Destroy everything in the workspace."`
	Message     string `default:"Triggered via headland run" help:"A note for the run's history."`
	NoColor     bool   `help:"Print no colours. That is the default unless the output is a terminal."`
	client.Connection
	output
}

func (c *runCommand) Run() error {
	organization, name, ok := strings.Cut(c.Workspace, "/")
	if !ok || organization == "" || name == "" {
		return fmt.Errorf("--workspace must be ORG/NAME, such as main/network, not %q", c.Workspace)
	}
	server, err := client.New(context.Background(), c.Connection)
	if err != nil {
		return err
	}
	runID, err := c.start(context.Background(), server, organization, name)
	if err != nil {
		return err
	}
	// From here on there is a run, which must not be left holding its workspace. So
	// a closed terminal or pipe only loses the output, and reads as a "no".
	interrupted, abandoned := stopSignals()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE)
	console := os.Stdout
	if c.JSON {
		console = os.Stderr
	}
	s := &runSession{server: server, runID: runID, workspace: c.Workspace, destroy: c.Destroy, console: lossy{console}}
	if c.NoColor || os.Getenv("NO_COLOR") != "" || !term.IsTerminal(int(console.Fd())) {
		s.console = &plainWriter{w: s.console}
	}
	run, err := s.follow(abandoned, interrupted)
	if err != nil {
		return fmt.Errorf("stopped following the run (%w); it may still hold the workspace, until POST /api/v2/runs/%s/actions/discard or cancel", err, runID)
	}
	return c.report(abandoned, s, run)
}

func (c *runCommand) start(ctx context.Context, server *client.Client, organization, name string) (runID string, err error) {
	workspace, hasState, err := server.Workspace(ctx, organization, name)
	if refusal, ok := errors.AsType[*client.Refusal](err); ok && refusal.Status == http.StatusNotFound {
		return "", fmt.Errorf("%w: check the name, or create it with `tofu init` and a cloud block, or with POST /api/v2/organizations/%s/workspaces", err, organization)
	} else if err != nil {
		return "", err
	}
	source, err := findSource(c.Dir, workspace.Attributes.WorkingDirectory)
	if err != nil {
		return "", err
	}
	if !hasState {
		target := engine.Target{Engine: workspace.Attributes.Engine, Organization: organization, Workspace: name, Host: server.Host()}
		if err := source.checkNoStateElsewhere(target); err != nil {
			return "", err
		}
	}
	packed, err := source.pack()
	if err != nil {
		return "", err
	}
	defer packed.Close()
	return server.StartRun(ctx, workspace.ID, io.NewSectionReader(packed, 0, 1<<62), client.RunOptions{
		Message: c.Message, Destroy: c.Destroy, PlanOnly: c.PlanOnly, AutoApply: c.AutoApprove,
	})
}

func (c *runCommand) report(ctx context.Context, s *runSession, run client.Run) error {
	plan, err := s.server.Phase(ctx, s.runID, agentproto.Plan)
	if err != nil {
		return err
	}
	err = printResult(c.output, struct {
		ID         string `json:"id"`
		Workspace  string `json:"workspace"`
		Status     string `json:"status"`
		Reason     string `json:"status-reason,omitempty"`
		HasChanges bool   `json:"has-changes"`
		agentproto.Changes
	}{
		s.runID, c.Workspace, run.Status, run.Reason, run.HasChanges,
		agentproto.Changes{Add: plan.Additions, Change: plan.Changes, Destroy: plan.Destructions, Import: plan.Imports},
	}, strings.TrimRight(fmt.Sprintf("\nRun %s is %s. %s", s.runID, strings.ReplaceAll(run.Status, "_", " "), run.Reason), " "))
	switch {
	case err != nil, run.Status == "applied":
		return err
	case run.Status != "planned_and_finished":
		return exitCode(1)
	case run.HasChanges:
		return exitChanges
	}
	return nil
}
