package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/headland-iac/headland/internal/cli/console"
	"github.com/headland-iac/headland/internal/client"
)

type driftCommands struct {
	List    driftList    `cmd:"" help:"List an organization's workspaces with drift, failing checks or a check that failed."`
	Check   driftCheck   `cmd:"" help:"Check a workspace now. Exits with 2 for drift or a failing check block."`
	Show    driftShow    `cmd:"" help:"Show a result, by resource and attribute."`
	History driftHistory `cmd:"" help:"List a workspace's results, newest first."`
	Revert  driftRevert  `cmd:"" help:"Make the infrastructure match the configuration that was last applied."`
	Accept  driftAccept  `cmd:"" help:"Make the state match the infrastructure."`
	Enable  driftEnable  `cmd:"" help:"Check a workspace on a schedule."`
	Disable driftDisable `cmd:"" help:"Take a workspace off the schedule, unless its organization enforces it."`
}

type driftList struct {
	inOrganization
	remote
}

func (c *driftList) Run(ctx context.Context) error {
	server, organization, err := c.openOrganization(ctx, c.inOrganization)
	if err != nil {
		return err
	}
	results, err := server.TroubledAssessments(ctx, organization)
	if err != nil {
		return err
	}
	return printResult(c.output, results, assessmentTable(results).Or("No check has found anything."))
}

type driftHistory struct{ inWorkspace }

func (c *driftHistory) Run(ctx context.Context) error {
	server, w, err := c.open(ctx)
	if err != nil {
		return err
	}
	results, err := server.Assessments(ctx, w.ID)
	if err != nil {
		return err
	}
	return printResult(c.output, results, assessmentTable(results).Or("It has not been checked for drift yet."))
}

func assessmentTable(results []client.Assessment) console.Table {
	table := console.Table{{"RESULT", "WORKSPACE", "CHECKED", "FOUND"}}
	for _, a := range results {
		table.Add(a.ID, a.Workspace, console.Time(a.CreatedAt), console.Shorten(phrase(": ", a.Summary, a.Reason), 160))
	}
	return table
}

type driftCheck struct {
	Detach bool `help:"Return once the check is queued."`
	inWorkspace
}

func (c *driftCheck) Run(ctx context.Context) error {
	server, w, err := c.open(ctx)
	if err != nil {
		return err
	}
	a, err := server.StartAssessment(ctx, w.ID)
	if err != nil {
		return err
	}
	if c.Detach {
		return printResult(c.output, a, "The check is queued: see it with `headland drift show "+a.ID+"`.")
	}
	note("Checking %s. A check waits behind other runs for an agent; Ctrl-C leaves it to go on.", w.Slug())
	for a.Status == "pending" {
		if a, err = server.Patient().Assessment(ctx, a.ID, a.Status); err != nil {
			return err
		}
	}
	switch err := printResult(c.output, a, describeAssessment(a)); {
	case err != nil:
		return err
	case a.Status != "finished":
		return exitCode(1)
	case a.Drifted || !a.AllChecksSucceeded:
		return exitChanges
	}
	return nil
}

type driftShow struct {
	ID string `arg:"" optional:"" name:"result" help:"The result. Default: the workspace's current one."`
	inWorkspace
}

func (c *driftShow) Run(ctx context.Context) error {
	a, err := c.find(ctx)
	if err != nil {
		return err
	}
	return printResult(c.output, a, describeAssessment(a))
}

func (c *driftShow) find(ctx context.Context) (a client.Assessment, err error) {
	if c.ID == "" {
		server, w, err := c.open(ctx)
		if err != nil {
			return a, err
		}
		return currentAssessment(ctx, server, w)
	}
	if !strings.HasPrefix(c.ID, "asmtres-") {
		return a, fmt.Errorf("%q is not a result's identifier, which starts with asmtres-: name a workspace with --workspace", c.ID)
	}
	server, err := c.connect(ctx)
	if err != nil {
		return a, err
	}
	return server.Assessment(ctx, c.ID, "")
}

func currentAssessment(ctx context.Context, server *client.Client, w client.Workspace) (client.Assessment, error) {
	a, err := server.CurrentAssessment(ctx, w.ID)
	if client.Refused(err, http.StatusNotFound) {
		err = fmt.Errorf("%w: try `headland drift check -w %s`", err, w.Slug())
	}
	return a, err
}

func describeAssessment(a client.Assessment) string {
	var facts console.Table
	facts.Field("Result", a.ID)
	facts.Field("Workspace", a.Workspace)
	facts.Field("Checked", console.Time(a.CreatedAt)+when(a.Outdated, ", before the last run or state"))
	facts.Field("Found", a.Summary)
	parts := []string{facts.String(), a.Reason}
	if a.Details != nil {
		parts = append(parts, describeDetails(a.Details)...)
	}
	parts = append(parts, when(a.Drifted && !a.Outdated, "Undo it with `headland drift revert`, or record it with `headland drift accept`."))
	return console.Clean(phrase("\n\n", parts...))
}

func describeDetails(details *client.AssessmentDetails) (paragraphs []string) {
	kinds := map[string]string{
		"deleted": "was deleted outside", "changed": "was changed outside", "unapplied": "has not drifted",
		"tolerated": "was changed outside, in what the configuration leaves open",
	}
	more := func(n int) string { return when(n > 0, fmt.Sprintf("(%d more, not shown)", n)) }
	for _, r := range details.Resources {
		lines := []string{r.Address + " " + kinds[r.Kind] + when(r.Remedy != "", "; a run would "+r.Remedy+" it")}
		for _, a := range r.Attributes {
			lines = append(lines, strings.ReplaceAll(fmt.Sprintf("%s: %s -> %s", a.Path, cmp.Or(a.Before, "null"), cmp.Or(a.After, "null")), "\n", "\n      "))
		}
		paragraphs = append(paragraphs, phrase("\n  ", append(lines, more(r.Omitted))...))
	}
	for _, c := range details.Checks {
		paragraphs = append(paragraphs, phrase("\n  ", append([]string{c.Address + ": " + c.Status}, c.Problems...)...))
	}
	return append(paragraphs, more(details.Omitted))
}

// driftRemedy is the flags of a command that starts a run against drift.
type driftRemedy struct {
	consent
	logDisplay
	inWorkspace
}

type driftRevert struct{ driftRemedy }

func (c *driftRevert) Run(ctx context.Context) error { return c.resolve(ctx, "revert") }

type driftAccept struct{ driftRemedy }

func (c *driftAccept) Run(ctx context.Context) error { return c.resolve(ctx, "accept") }

func (c driftRemedy) resolve(ctx context.Context, remedy string) error {
	server, w, err := c.open(ctx)
	if err != nil {
		return err
	}
	a, err := currentAssessment(ctx, server, w)
	if err != nil {
		return err
	}
	run, err := server.ResolveDrift(ctx, a.ID, remedy)
	if err != nil {
		return err
	}
	run.Workspace = w.Slug().String()
	s := c.session(server, run, c.output)
	if !c.Yes {
		return s.own(s.ask)
	}
	return s.own(func(ctx context.Context, _ string) error { return server.Act(ctx, run.ID, "apply", "") })
}

type driftEnable struct {
	Every *string `placeholder:"DURATION" help:"The time between checks, such as 6h, or '' for the server's."`
	inWorkspace
}

func (c *driftEnable) Run(ctx context.Context) error {
	return c.scheduleAssessments(ctx, true, c.Every, "is checked for drift on a schedule.")
}

type driftDisable struct{ inWorkspace }

func (c *driftDisable) Run(ctx context.Context) error {
	return c.scheduleAssessments(ctx, false, nil, "is no longer checked on a schedule, unless its organization enforces that.")
}

func (c inWorkspace) scheduleAssessments(ctx context.Context, enabled bool, interval *string, outcome string) error {
	server, w, err := c.open(ctx)
	if err != nil {
		return err
	}
	if w, err = server.ScheduleAssessments(ctx, w.ID, enabled, interval); err != nil {
		return err
	}
	return printResult(c.output, w, fmt.Sprintf("Workspace %s %s", w.Slug(), outcome))
}
