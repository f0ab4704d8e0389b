package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/cli/console"
	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/explain"
)

const runStatuses = "pending,plan_queued,planning,post_plan_running,post_plan_awaiting_decision,planned,planned_and_saved,confirmed,apply_queued,applying," +
	"applied,planned_and_finished,errored,canceled,discarded"

type runsCommands struct {
	List        runsList        `cmd:"" help:"List the runs of a workspace or an organization, newest first."`
	Show        runsShow        `cmd:"" help:"Show a run, its history and what can be done with it."`
	Watch       runsWatch       `cmd:"" help:"Follow a run's logs to its end. Ctrl-C leaves the run alone."`
	Apply       runsApply       `cmd:"" help:"Show a plan that waits, confirm it, and follow its apply."`
	Approve     runsApprove     `cmd:"" help:"Show a plan that needs approvals, and give yours."`
	Override    runsOverride    `cmd:"" help:"Let a plan go on that a mandatory policy stopped."`
	Discard     runsDiscard     `cmd:"" help:"End a run that waits."`
	Cancel      runsCancel      `cmd:"" help:"Interrupt a run. Its engine saves what it has made."`
	Acknowledge runsAcknowledge `cmd:"" help:"Show what a lost apply left unrecorded, and free its workspace."`
}

type runsList struct {
	Organization string   `arg:"" optional:"" name:"org" predict:"organization" help:"An organization, for the runs of all its workspaces."`
	Status       []string `enum:"${statuses}" placeholder:"STATUS" help:"Only those with one of these statuses."`
	Unfinished   bool     `help:"Only those that wait or work."`
	Limit        uint16   `short:"n" placeholder:"N" help:"Only the newest N."`
	inWorkspace
}

func (c *runsList) Run(ctx context.Context, parsed *kong.Context) error {
	if c.Organization != "" && typed(parsed, "workspace") {
		return errors.New("name an organization or a --workspace, not both")
	}
	list := c.ofOrganization
	if name := cmp.Or(c.Organization, c.Workspace); strings.Contains(strings.TrimSuffix(name, "/"), "/") || c.Organization == "" && name != "" {
		c.Workspace, list = name, c.ofWorkspace
	}
	runs, workspaces, err := list(ctx, client.RunFilter{Statuses: c.Status, Unfinished: c.Unfinished, Limit: int(c.Limit)})
	if err != nil {
		return err
	}
	names := map[string]string{}
	for _, w := range workspaces {
		names[w.ID] = w.Slug().String()
	}
	table := console.Table{{"RUN", "WORKSPACE", "STATUS", "KIND", "CREATED", "MESSAGE"}}
	for i := range runs {
		run := &runs[i]
		run.Workspace = names[run.WorkspaceID]
		table.Add(run.ID, run.Workspace, run.Status, runKind(*run), console.Time(run.CreatedAt), console.Shorten(run.Message, 60))
	}
	return printResult(c.output, runs, table.Or("No runs were found."))
}

func (c *runsList) ofWorkspace(ctx context.Context, filter client.RunFilter) ([]client.Run, []client.Workspace, error) {
	server, w, err := c.open(ctx)
	if err != nil {
		return nil, nil, err
	}
	runs, err := server.WorkspaceRuns(ctx, w.ID, filter)
	return runs, []client.Workspace{w}, err
}

func (c *runsList) ofOrganization(ctx context.Context, filter client.RunFilter) ([]client.Run, []client.Workspace, error) {
	server, err := c.connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	organization, err := inOrganization{Organization: c.Organization}.resolve(ctx, server)
	if err != nil {
		return nil, nil, err
	}
	runs, err := server.OrganizationRuns(ctx, organization, filter)
	if err != nil || len(runs) == 0 {
		return runs, nil, err
	}
	workspaces, err := server.Workspaces(ctx, organization, client.WorkspaceFilter{})
	return runs, workspaces, err
}

func runKind(run client.Run) string {
	return cmp.Or(phrase(",", when(run.PlanOnly, "plan-only"), when(run.Destroy, "destroy"), when(run.RefreshOnly, "refresh-only")), "apply")
}

func (r remote) openRun(ctx context.Context, id string) (server *client.Client, run client.Run, err error) {
	if !strings.HasPrefix(id, "run-") {
		return nil, run, fmt.Errorf("%q is not a run's identifier, which starts with run-: see `headland runs list`", id)
	}
	if server, err = r.connect(ctx); err != nil {
		return nil, run, err
	}
	if run, err = server.Run(ctx, id, ""); client.Refused(err, http.StatusNotFound) {
		return nil, run, fmt.Errorf("%w: see `headland runs list`", err)
	} else if err != nil {
		return nil, run, err
	}
	w, err := server.WorkspaceByID(ctx, run.WorkspaceID)
	run.Workspace = w.Slug().String()
	return server, run, err
}

// someRun is the argument of a command that only reads a run, and so may guess which.
type someRun struct {
	ID string `arg:"" optional:"" name:"run" help:"The run. Default: the workspace's newest."`
	inWorkspace
}

func (c someRun) find(ctx context.Context) (*client.Client, client.Run, error) {
	if c.ID != "" {
		return c.openRun(ctx, c.ID)
	}
	server, w, err := c.open(ctx)
	if err != nil {
		return nil, client.Run{}, err
	}
	newest, err := server.WorkspaceRuns(ctx, w.ID, client.RunFilter{Limit: 1})
	if err != nil || len(newest) == 0 {
		return nil, client.Run{}, cmp.Or(err, fmt.Errorf("%s has had no run: start one with `headland run`", w.Slug()))
	}
	// Only a run that is read by itself says what it waits for.
	run, err := server.Run(ctx, newest[0].ID, "")
	run.Workspace = w.Slug().String()
	return server, run, err
}

type runsShow struct{ someRun }

func (c *runsShow) Run(ctx context.Context) error {
	server, run, err := c.find(ctx)
	if err != nil {
		return err
	}
	plan, err := server.Phase(ctx, run.ID, agentproto.Plan)
	if err != nil {
		return err
	}
	events, err := server.Events(ctx, run.ID)
	if err != nil {
		return err
	}
	findings, err := server.Findings(ctx, run.ID)
	if err != nil {
		return err
	}
	var aftermath *client.Aftermath
	var left string
	if run.Status == "errored" || run.Status == "canceled" {
		// Not everyone who may see a run may see this.
		if found, err := server.Aftermath(ctx, run.ID); err == nil && (len(found.Resources) > 0 || found.RecoverableID != "") {
			aftermath, left = &found, describeAftermath(found, run.Workspace)
		}
	}
	var facts, history console.Table
	facts.Field("Run", run.ID)
	facts.Field("Workspace", run.Workspace)
	facts.Field("Status", phrase(": ", run.Status, run.Reason))
	facts.Field("Message", run.Message)
	facts.Field("Kind", runKind(run))
	facts.Field("Targets", strings.Join(run.Targets, ", "))
	facts.Field("Replaces", strings.Join(run.Replace, ", "))
	facts.Field("Engine", string(run.Engine)+" "+run.EngineVersion)
	facts.Field("Created", phrase(" by ", console.Time(run.CreatedAt), nameOf(ctx, server, run.CreatedByID)))
	facts.Field("Plan", when(plan.Status == "finished", when(plan.Imports > 0, fmt.Sprintf("%d to import, ", plan.Imports))+
		fmt.Sprintf("%d to add, %d to change, %d to destroy", plan.Additions, plan.Changes, plan.Destructions)))
	for _, event := range events {
		history.Add(console.Time(event.CreatedAt), phrase(": ", event.Action, event.Description))
	}
	return printResult(c.output, struct {
		client.Run
		agentproto.Changes
		*client.Aftermath
		Events   []client.Event   `json:"events"`
		Findings []client.Finding `json:"findings"`
	}{run, plan.Counts(), aftermath, events, findings}, phrase("\n\n", facts.String(), history.String(), describeFindings(findings), left, nextSteps(run)))
}

func describeFindings(findings []client.Finding) string {
	var plain []agentproto.Finding
	for _, f := range findings {
		plain = append(plain, f.Plain())
	}
	var text strings.Builder
	_ = explain.Write(&console.Filter{W: &text}, plain) // a builder takes everything
	return strings.TrimSpace(text.String())
}

type runsWatch struct {
	logDisplay
	someRun
}

func (c *runsWatch) Run(ctx context.Context) error {
	server, run, err := c.find(ctx)
	if err != nil {
		return err
	}
	s := c.session(server, run, c.output)
	return s.watch(func(ctx context.Context) (client.Run, error) {
		return s.follow(ctx, func(ctx context.Context, status string) error {
			fmt.Fprintf(s.screen, "\nThe plan waits for `headland runs apply %s` or `headland runs discard %[1]s`.\n", run.ID)
			return s.await(ctx, status)
		})
	})
}

// exitInterrupted is what a shell reports for a command that Ctrl-C ended.
const exitInterrupted exitCode = 130

// watch follows a run that is not the command's to stop.
func (s *runSession) watch(follow func(context.Context) (client.Run, error)) error {
	interrupted, _ := stopSignals()
	run, err := follow(interrupted)
	switch {
	case err == nil:
		return s.report(context.WithoutCancel(interrupted), run)
	case interrupted.Err() != nil:
		note("\nThe run goes on. Come back with `headland runs watch %s`, or stop it with `headland runs cancel %[1]s`.", s.run.ID)
		return exitInterrupted
	}
	return fmt.Errorf("stopped following the run (%w): go on with `headland runs watch %s`", err, s.run.ID)
}
