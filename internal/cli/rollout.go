package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/cli/console"
	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/platform/prose"
)

type rolloutCommands struct {
	Plan   rolloutPlan   `cmd:"" help:"Plan a repository, or a merge request, in its workspaces. The exit code is 2 if there are changes."`
	Apply  rolloutApply  `cmd:"" help:"Plan and apply a repository in its workspaces, in the order of their run triggers."`
	List   rolloutList   `cmd:"" help:"List an organization's rollouts, newest first."`
	Show   rolloutShow   `cmd:"" help:"Show where each workspace of a rollout stands."`
	Watch  rolloutWatch  `cmd:"" help:"Follow a rollout to its end. Ctrl-C leaves it alone."`
	Resume rolloutResume `cmd:"" help:"Run again what failed or was discarded, and go on from there."`
}

// rolloutTarget is the flags that say where a rollout goes.
type rolloutTarget struct {
	Repo      string   `required:"" placeholder:"PATH" help:"The repository, such as acme/infra."`
	Workspace []string `short:"w" predict:"workspace" placeholder:"[ORG/]NAME" help:"Only these workspaces. Default: all that follow the repository."`
	Tag       []string `placeholder:"KEY[=VALUE]" help:"Only the workspaces with all of these tags."`
	Org       string   `predict:"organization" placeholder:"ORG" help:"The organization. Default: that of --workspace or HEADLAND_WORKSPACE, else your only one."`
	rolloutDisplay
	remote
}

// splitWorkspaces returns the names alone, and the one organization that they may be given with.
func splitWorkspaces(organization string, given ...string) (_ string, names []string, err error) {
	for _, name := range given {
		if strings.Contains(name, "/") {
			slug, err := client.ParseSlug("workspace", name)
			if err != nil {
				return "", nil, err
			}
			if organization = cmp.Or(organization, slug.Organization); !strings.EqualFold(organization, slug.Organization) {
				return "", nil, fmt.Errorf("%s is not in %s, and a rollout stays within one organization", slug, organization)
			}
			name = slug.Name
		}
		names = append(names, name)
	}
	return organization, names, nil
}

func (c rolloutTarget) start(ctx context.Context, order client.RolloutOrder) error {
	organization, names, err := splitWorkspaces(strings.TrimSuffix(c.Org, "/"), c.Workspace...)
	if err != nil {
		return err
	}
	server, organization, err := c.openOrganization(ctx, inOrganization{Organization: organization, flag: "--org"})
	if err != nil {
		return err
	}
	order.Repository, order.Workspaces, order.Tags = c.Repo, names, c.Tag
	r, err := server.StartRollout(ctx, organization, order)
	if err != nil {
		return err
	}
	return c.session(server, c.output).conduct(r)
}

type rolloutPlan struct {
	MR    *uint32 `name:"mr" placeholder:"NUMBER" help:"Plan this merge request, merged into its base. Default: the head of what each workspace follows."`
	Allow string  `placeholder:"COMMIT" help:"Let a request from a fork run, if this is its head, in full. Its code can read the workspaces' secrets."`
	rolloutTarget
}

func (c *rolloutPlan) Run(ctx context.Context) error {
	order := client.RolloutOrder{Kind: "plan", AllowCommit: c.Allow}
	if c.MR != nil {
		// To the server, zero means no request.
		if order.Request = int(*c.MR); order.Request == 0 {
			return errors.New("--mr must be a merge request's number, and those start at 1")
		}
	}
	return c.start(ctx, order)
}

type rolloutApply struct {
	AutoApprove bool `help:"Apply without asking. Default: each workspace's own setting decides."`
	rolloutTarget
}

func (c *rolloutApply) Run(ctx context.Context) error {
	return c.start(ctx, client.RolloutOrder{Kind: "apply", AutoApply: c.AutoApprove})
}

type rolloutList struct {
	inOrganization
	Repo      string `placeholder:"PATH" help:"Only those of this repository."`
	Workspace string `short:"w" predict:"workspace" placeholder:"[ORG/]NAME" help:"Only those that reach this workspace."`
	Commit    string `placeholder:"COMMIT" help:"Only those of the commit that starts so."`
	Kind      string `enum:",plan,apply" default:"" placeholder:"KIND" help:"Only plans, or only applies."`
	Status    string `enum:",running,succeeded,halted,superseded" default:"" placeholder:"STATUS" help:"Only those that are running, succeeded, halted or superseded."`
	Limit     uint16 `short:"n" placeholder:"N" help:"Only the newest N."`
	remote
}

func (c *rolloutList) Run(ctx context.Context) error {
	organization, names, err := splitWorkspaces(strings.TrimSuffix(c.Organization, "/"), c.Workspace)
	if err != nil {
		return err
	}
	server, organization, err := c.openOrganization(ctx, inOrganization{Organization: organization})
	if err != nil {
		return err
	}
	filter := client.RolloutFilter{Repository: c.Repo, Commit: c.Commit, Kind: c.Kind, Status: c.Status, Limit: int(c.Limit)}
	if c.Workspace != "" {
		w, err := server.Workspace(ctx, client.Slug{Organization: organization, Name: names[0]})
		if err != nil {
			return err
		}
		filter.WorkspaceID = w.ID
	}
	rollouts, err := server.Rollouts(ctx, organization, filter)
	if err != nil {
		return err
	}
	table := console.Table{{"ROLLOUT", "REPOSITORY", "KIND", "STATUS", "COMMIT", "REQUEST", "CREATED", "MESSAGE"}}
	for _, r := range rollouts {
		table.Add(r.ID, r.Repository, r.Kind, r.Status, shortCommit(r), when(r.Request != 0, fmt.Sprint(r.Request)),
			console.Time(r.CreatedAt), console.Shorten(cmp.Or(r.RequestTitle, r.Message), 60))
	}
	return printResult(c.output, rollouts, table.Or("No rollouts were found."))
}

// someRollout is the argument of a command about one rollout.
type someRollout struct {
	ID string `arg:"" name:"rollout" help:"The rollout."`
	remote
}

func (c someRollout) find(ctx context.Context) (server *client.Client, r client.Rollout, err error) {
	if !strings.HasPrefix(c.ID, "ro-") {
		return nil, r, fmt.Errorf("%q is not a rollout's identifier, which starts with ro-: see `headland rollout list`", c.ID)
	}
	if server, err = c.connect(ctx); err != nil {
		return nil, r, err
	}
	if r, err = server.Rollout(ctx, c.ID, ""); client.Refused(err, http.StatusNotFound) {
		err = fmt.Errorf("%w: see `headland rollout list`", err)
	}
	return server, r, err
}

type rolloutShow struct{ someRollout }

func (c *rolloutShow) Run(ctx context.Context) error {
	_, r, err := c.find(ctx)
	if err != nil {
		return err
	}
	var facts console.Table
	facts.Field("Rollout", r.ID)
	facts.Field("Kind", phrase(", ", r.Kind, when(r.BeforeMerge, "before the merge"), when(r.AutoApply, "without asking")))
	facts.Field("Repository", r.Repository)
	facts.Field("Commit", phrase(" ", shortCommit(r), r.Message))
	facts.Field("Author", r.Author)
	facts.Field("Branch", r.Branch)
	facts.Field("Tag", r.Tag)
	facts.Field("Request", when(r.Request != 0, phrase(" ", fmt.Sprint(r.Request), r.RequestTitle, r.RequestURL)))
	facts.Field("Created", phrase(" by ", console.Time(r.CreatedAt), r.CreatedBy))
	facts.Field("Page", r.URL)
	return printResult(c.output, r, facts.String()+"\n\n"+describeRollout(r))
}

type rolloutWatch struct {
	rolloutDisplay
	someRollout
}

func (c *rolloutWatch) Run(ctx context.Context) error {
	server, r, err := c.find(ctx)
	if err != nil {
		return err
	}
	return c.session(server, c.output).after(r).watch(r)
}

type rolloutResume struct {
	rolloutDisplay
	someRollout
}

func (c *rolloutResume) Run(ctx context.Context) error {
	server, halted, err := c.find(ctx)
	if err != nil {
		return err
	}
	r, err := server.ResumeRollout(ctx, halted.ID)
	if err != nil {
		return err
	}
	return c.session(server, c.output).after(halted).conduct(r)
}

func shortCommit(r client.Rollout) string { return fmt.Sprintf("%.8s", r.Commit) }

// describeRollout is a table of the steps, the status, and what can be done about it.
func describeRollout(r client.Rollout) string {
	table := console.Table{{"WORKSPACE", "STATE", "CHANGES", "RUN", "REASON"}}
	for _, step := range r.Steps {
		table.Add(step.Workspace, step.State, stepCounts(step), step.RunID, console.Shorten(stepReason(step), 120))
	}
	return phrase("\n", table.String()+"\n", describeHidden(r),
		fmt.Sprintf("Rollout %s %s %s.", r.ID, cmp.Or(when(r.Status == "succeeded", "has"), "is"), r.Status),
		when(r.Resumable, "Next: `headland rollout resume "+r.ID+"`."))
}

func describeHidden(r client.Rollout) string {
	return when(r.Hidden > 0, "It also reaches "+prose.Count(r.Hidden, "workspace")+" that you cannot see.")
}

// stepCounts says what a step has changed or, until it applies, what it would.
func stepCounts(step client.Step) string {
	c := cmp.Or(step.Applied, step.Planned)
	if c == nil || step.State == "unchanged" {
		return ""
	}
	return fmt.Sprintf("+%d ~%d -%d", c.Add, c.Change, c.Destroy) + when(c.Import > 0, fmt.Sprintf(", %d imported", c.Import))
}

// stepReason is one line. The rest of a failure is in the run's log.
func stepReason(step client.Step) string {
	line, _, _ := strings.Cut(step.Reason, "\n")
	return cmp.Or(line, when(step.State == "superseded" && step.SupersededBy != "", "Superseded by rollout "+step.SupersededBy+"."))
}

// rolloutExit is the exit code for a rollout that is over.
func rolloutExit(r client.Rollout) error {
	switch {
	case r.Status != "succeeded":
		return exitCode(1)
	case slices.ContainsFunc(r.Steps, func(step client.Step) bool { return step.State == "planned" }):
		return exitChanges
	}
	return nil
}
