package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/cli/console"
	"github.com/headland-iac/headland/internal/client"
)

// exitChanges is the exit code for a plan with changes that were not applied.
const exitChanges exitCode = 2

// logDisplay is the flag of a command that shows a run's logs.
type logDisplay struct {
	NoColor bool `env:"HEADLAND_NO_COLOR" help:"Print no colours. That is the default unless the output is a terminal."`
}

func (d logDisplay) screen(o output) *console.Filter {
	stream := os.Stdout
	if o.JSON {
		stream = os.Stderr
	}
	colours := !d.NoColor && os.Getenv("NO_COLOR") == "" && console.IsTerminal(stream)
	return &console.Filter{W: lossy{stream}, Colours: colours}
}

func (d logDisplay) session(server *client.Client, run client.Run, o output) *runSession {
	return &runSession{server: server.Patient(), run: run, output: o, screen: d.screen(o)}
}

const awaitingOverride = "post_plan_awaiting_decision"

// runSession shows one run to a person, and passes on their decisions.
type runSession struct {
	server *client.Client
	// run is as it was when the session began.
	run    client.Run
	output output
	screen io.Writer
}

// follow returns the run once it is over. decide is called for a plan that waits
// for a decision, and returns once there is one. Without it, such a run is returned as it is.
func (s *runSession) follow(ctx context.Context, decide func(ctx context.Context, status string) error) (client.Run, error) {
	if err := s.showPlan(ctx); err != nil {
		return client.Run{}, err
	}
	run, err := s.server.Run(ctx, s.run.ID, "")
	if err == nil && decide == nil && (run.Actions.Confirmable || run.Actions.Overridable) {
		return run, nil
	}
	if err == nil && run.Actions.Overridable {
		fmt.Fprintln(s.screen, "\nWaiting for an override.")
		for err == nil && run.Status == awaitingOverride {
			run, err = s.server.Run(ctx, s.run.ID, awaitingOverride)
		}
	}
	if err == nil && run.Actions.Confirmable {
		err = decide(ctx, run.Status)
	}
	if err != nil {
		return run, err
	}
	return s.showApply(ctx)
}

func (s *runSession) showPlan(ctx context.Context) error {
	fmt.Fprintf(s.screen, "Run %s in %s\n\n", s.run.ID, s.run.Workspace)
	if err := s.await(ctx, "pending"); err != nil {
		return err
	}
	return s.server.FollowLog(ctx, s.run.ID, agentproto.Plan, s.screen)
}

func (s *runSession) showApply(ctx context.Context) (client.Run, error) {
	if err := s.await(ctx, "confirmed"); err != nil {
		return client.Run{}, err
	}
	fmt.Fprintln(s.screen)
	if err := s.server.FollowLog(ctx, s.run.ID, agentproto.Apply, s.screen); err != nil {
		return client.Run{}, err
	}
	return s.server.Run(ctx, s.run.ID, "")
}

// await returns once the run has left a status, and says what it waits for.
func (s *runSession) await(ctx context.Context, status string) error {
	var said string
	for while := ""; ; while = status {
		run, err := s.server.Run(ctx, s.run.ID, while)
		if err != nil || run.Status != status {
			return err
		}
		if run.Reason != said {
			said = run.Reason
			fmt.Fprintln(s.screen, said)
		}
	}
}

func (s *runSession) question() string {
	if s.run.Destroy && len(s.run.Targets) == 0 {
		return "Do you really want to destroy all resources in " + s.run.Workspace + "?"
	}
	return "Do you want to perform these actions in " + s.run.Workspace + "?"
}

// ask waits for an answer here, or for a decision made elsewhere.
func (s *runSession) ask(ctx context.Context, status string) error {
	fmt.Fprint(s.screen, "\n", prompt(s.question()))
	ctx, cancel := context.WithCancel(ctx)
	answer, decided := make(chan bool, 1), make(chan error, 1)
	go func() { answer <- readYes() }()
	go func() { decided <- s.await(ctx, status) }()
	select {
	case err := <-decided:
		cancel()
		return err
	case yes := <-answer:
		action := "discard"
		if yes {
			action = "apply"
		}
		err := act(ctx, s.server, s.run.ID, action)
		cancel()
		<-decided // the screen takes one writer at a time
		return err
	}
}

// act leaves a run that has moved on meanwhile to speak for itself.
func act(ctx context.Context, server *client.Client, runID, action string) error {
	if err := server.Act(ctx, runID, action, ""); !client.Refused(err, http.StatusConflict) {
		return err
	}
	return nil
}

// stop asks the run to stop, which is still followed to its end.
func (s *runSession) stop(ctx context.Context) {
	note("\nStopping the run. Interrupt again to leave without waiting for it.")
	// Whichever of the two its status allows.
	if err := errors.Join(act(ctx, s.server, s.run.ID, "cancel"), act(ctx, s.server, s.run.ID, "discard")); err != nil && ctx.Err() == nil {
		note("headland: the run could not be stopped: %v", err)
	}
}

// report prints how a run ended, and returns that as an exit code.
func (s *runSession) report(ctx context.Context, run client.Run) error {
	plan, err := s.server.Phase(ctx, run.ID, agentproto.Plan)
	if err != nil {
		return err
	}
	run.Workspace = s.run.Workspace
	err = printResult(s.output, struct {
		client.Run
		agentproto.Changes
	}{run, plan.Counts()}, "\n"+describeRun(run))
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

func describeRun(run client.Run) string {
	status := fmt.Sprintf("Run %s is %s.", run.ID, strings.ReplaceAll(run.Status, "_", " "))
	return phrase("\n", phrase(" ", status, run.Reason), when(run.Actions.Acknowledgeable || run.Actions.Confirmable || run.Actions.Overridable, nextSteps(run)))
}

// nextSteps names the commands that the run's status allows.
func nextSteps(run client.Run) string {
	can := run.Actions
	command := func(allowed bool, name string, flags ...string) string {
		return when(allowed, "`"+strings.Join(append([]string{"headland runs", name, run.ID}, flags...), " ")+"`")
	}
	steps := phrase(" or ", command(can.Overridable, "override", "--reason TEXT"), command(can.Approvable, "approve"), command(can.Confirmable, "apply"), command(can.Discardable, "discard"),
		command(can.Cancelable && !can.Discardable, "cancel"), command(can.Acknowledgeable, "acknowledge"), command(can.ForceCancelable, "cancel --force"))
	return when(steps != "", "Next: "+steps+".")
}

// lossy is an output whose failure is no reason to stop.
type lossy struct{ w io.Writer }

func (l lossy) Write(p []byte) (int, error) {
	_, _ = l.w.Write(p)
	return len(p), nil
}
