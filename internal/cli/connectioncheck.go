package cli

import (
	"context"
	"fmt"

	"github.com/headland-iac/headland/internal/cli/console"
)

type connectionCheck struct {
	onConnection
	checkedFrom
	remote
}

func (c *connectionCheck) Help() string {
	return "It also enrols an LXD client that is not yet trusted. --pool and --built-in count for this check alone. The exit code is 1 unless it passes."
}

func (c *connectionCheck) Run(ctx context.Context) error {
	o, err := c.open(ctx, c.remote)
	if err != nil {
		return err
	}
	poolID, err := c.poolID(ctx, o)
	if err != nil {
		return err
	}
	if o.InfraConnection, err = o.server.StartCheck(ctx, o.ID, poolID); err != nil {
		return err
	}
	return o.followCheck(ctx, c.output)
}

func (o *openConnection) awaitCheck(ctx context.Context) (err error) {
	note("Checking %s...", o.Target)
	o.InfraConnection, err = o.server.Patient().AwaitCheck(ctx, o.InfraConnection)
	return err
}

// followCheck waits for the check that is under way, prints it, and ends as it did.
func (o *openConnection) followCheck(ctx context.Context, out output) error {
	if err := o.awaitCheck(ctx); err != nil {
		return err
	}
	if err := printResult(out, o.InfraConnection, o.report()); err != nil || o.Check.Passed() {
		return err
	}
	return exitCode(1)
}

// report is the steps of the last check, what to put right, and the verdict.
func (o *openConnection) report() string {
	var steps console.Table
	var fixes string
	for _, step := range o.Check.Steps {
		steps.Add(string(step.Name), string(step.Status), step.Detail)
		fixes = phrase("\n", fixes, when(step.Fix != "", "Fix: "+step.Fix))
	}
	verdict := fmt.Sprintf("The check %s, from the agent %s.", o.Check.Status, o.Check.Agent)
	switch {
	case o.Check.Reason != "":
		verdict = "The check got no answer: " + o.Check.Reason
	case len(o.Check.Steps) == 0:
		verdict = "A check is under way."
	}
	return phrase("\n\n", steps.String(), fixes, phrase("\n", when(o.ExpiryWarning != "", "Warning: "+o.ExpiryWarning), verdict))
}
