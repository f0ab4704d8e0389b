package cli

import (
	"context"
	"fmt"
	"net/http"

	"github.com/headland-iac/headland/internal/cli/console"
	"github.com/headland-iac/headland/internal/client"
)

// decision is the arguments of a command that changes a run's course.
type decision struct {
	ID      string `arg:"" name:"run" help:"The run."`
	Comment string `short:"m" placeholder:"TEXT" help:"Why, for the run's history."`
	remote
}

// act does an action, and returns the run as that leaves it.
func (d decision) act(ctx context.Context, server *client.Client, run client.Run, action string) (client.Run, error) {
	if err := server.Act(ctx, run.ID, action, d.Comment); client.Refused(err, http.StatusConflict) && nextSteps(run) != "" {
		return run, fmt.Errorf("%w\n%s", err, nextSteps(run))
	} else if err != nil {
		return run, err
	}
	after, err := server.Run(ctx, run.ID, "")
	after.Workspace = run.Workspace
	return after, err
}

type runsApply struct {
	Detach bool `help:"Return once the plan is confirmed, without following the apply."`
	consent
	logDisplay
	decision
}

func (c *runsApply) Run(ctx context.Context) error {
	server, run, err := c.openRun(ctx, c.ID)
	if err != nil {
		return err
	}
	// Were it left to the server, a plan that ends just now would be applied unseen.
	if !run.Actions.Confirmable {
		return fmt.Errorf("there is no plan to confirm. %s", phrase("\n", describeRun(run), when(!run.Actions.Acknowledgeable, "See it with `headland runs watch "+run.ID+"`.")))
	}
	s := c.session(server, run, c.output)
	if !c.Yes {
		if err := s.showPlan(ctx); err != nil {
			return err
		}
	}
	if err := c.confirm("\n%s", s.question()); err != nil {
		return err
	}
	if run, err = c.act(ctx, server, run, "apply"); err != nil {
		return err
	}
	if c.Detach {
		return printResult(c.output, run, describeRun(run))
	}
	return s.watch(s.showApply)
}

type runsApprove struct {
	consent
	logDisplay
	decision
}

func (c *runsApprove) Run(ctx context.Context) error {
	server, run, err := c.openRun(ctx, c.ID)
	if err != nil {
		return err
	}
	if !run.Actions.Approvable {
		return fmt.Errorf("there is no plan to approve. %s", describeRun(run))
	}
	if !c.Yes {
		if err := c.session(server, run, c.output).showPlan(ctx); err != nil {
			return err
		}
	}
	if err := c.confirm("\nDo you approve these actions in %s?", run.Workspace); err != nil {
		return err
	}
	if run, err = c.act(ctx, server, run, "approve"); err != nil {
		return err
	}
	return printResult(c.output, run, describeRun(run))
}

type runsOverride struct {
	ID     string `arg:"" name:"run" help:"The run."`
	Reason string `required:"" env:"HEADLAND_OVERRIDE_REASON" placeholder:"TEXT" help:"Why, for the run's history and the audit trail."`
	remote
}

func (c *runsOverride) Run(ctx context.Context) error {
	server, run, err := c.openRun(ctx, c.ID)
	if err != nil {
		return err
	}
	if run, err = (decision{Comment: c.Reason}).act(ctx, server, run, "override"); err != nil {
		return err
	}
	return printResult(c.output, run, describeRun(run))
}

type runsDiscard struct{ decision }

func (c *runsDiscard) Run(ctx context.Context) error {
	server, run, err := c.openRun(ctx, c.ID)
	if err != nil {
		return err
	}
	if run, err = c.act(ctx, server, run, "discard"); err != nil {
		return err
	}
	return printResult(c.output, run, describeRun(run))
}

type runsCancel struct {
	Force bool `help:"Kill the engine at once. An apply loses what it has not saved."`
	consent
	decision
}

func (c *runsCancel) Run(ctx context.Context) error {
	server, run, err := c.openRun(ctx, c.ID)
	if err != nil {
		return err
	}
	action := "cancel"
	if c.Force {
		action = "force-cancel"
		if err := c.confirm("Kill run %s in %s, which is %s?\n  What an apply has made since it last saved will be missing from the state.", run.ID, run.Workspace, run.Status); err != nil {
			return err
		}
	}
	if run, err = c.act(ctx, server, run, action); err != nil {
		return err
	}
	if run.Status == "planning" || run.Status == "applying" {
		return printResult(c.output, run, fmt.Sprintf("Run %s was asked to stop. See it end with `headland runs watch %[1]s`.", run.ID))
	}
	return printResult(c.output, run, describeRun(run))
}

type runsAcknowledge struct {
	consent
	decision
}

func (c *runsAcknowledge) Run(ctx context.Context) error {
	server, run, err := c.openRun(ctx, c.ID)
	if err != nil {
		return err
	}
	if !run.Actions.Acknowledgeable {
		return fmt.Errorf("run %s is %s, and is not a lost apply that holds its workspace", run.ID, run.Status)
	}
	aftermath, err := server.Aftermath(ctx, run.ID)
	if err != nil {
		return err
	}
	left := describeAftermath(aftermath, run.Workspace)
	if !c.Yes {
		note("%s\n", left)
	}
	if err := c.confirm("Free %s? Runs that wait will start, so be sure that this apply is no longer running.", run.Workspace); err != nil {
		return err
	}
	if run, err = c.act(ctx, server, run, "acknowledge"); err != nil {
		return err
	}
	return printResult(c.output, struct {
		client.Run
		client.Aftermath
	}{run, aftermath}, phrase("\n\n", when(c.Yes, left), fmt.Sprintf("Run %s no longer holds %s.", run.ID, run.Workspace)))
}

func describeAftermath(a client.Aftermath, workspace string) string {
	table, inFlight := console.Table{{"UNRECORDED RESOURCE", "STATUS", "ID"}}, false
	for _, r := range a.Resources {
		table.Add(r.Address, r.Status, r.ResourceID)
		inFlight = inFlight || r.Status == "in_flight"
	}
	return phrase("\n\n", table.Or("The apply reported no change that the state lacks."),
		when(inFlight, "Look for those in flight by hand: they may exist, and their identifiers are not known."),
		when(a.ImportBlocks != "", "To take over what was created, add this to the configuration:\n\n"+a.ImportBlocks),
		when(a.RecoverableID != "", fmt.Sprintf("Its state arrived late, and was kept: see `headland state diff current %s --workspace %s`.", a.RecoverableID, workspace)))
}
