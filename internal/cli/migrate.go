package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/cli/console"
	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/migrate"
	"github.com/headland-iac/headland/internal/platform/prose"
)

// inBulk is the flags of the commands that go through many workspaces.
type inBulk struct {
	Only     []string      `placeholder:"NAME" help:"Only these workspaces. A name may hold *."`
	Parallel uint8         `default:"4" help:"How many workspaces to work on at once."`
	Timeout  time.Duration `default:"1m" help:"How long a call to a server may stall before it is repeated."`
}

func (b inBulk) Validate() error {
	if b.Parallel == 0 || b.Timeout <= 0 {
		return errors.New("--parallel and --timeout must be above zero")
	}
	return nil
}

func (b inBulk) batch() migrate.Batch {
	return migrate.Batch{Only: b.Only, Parallel: int(b.Parallel), Progress: func(done, total int, r *migrate.Result) {
		progress := cmp.Or(r.Error, fmt.Sprintf("%d of %s to copy", r.Copied, prose.Count(r.States, "state")))
		if r.Plan != nil {
			progress = string(r.Plan.Verdict)
		} else if r.Error == "" && r.MD5 != "" {
			progress = fmt.Sprintf("%s, %d new", prose.Count(r.States, "state"), r.Copied)
		}
		note("[%d/%d] %s: %s", done, total, r.Name, progress)
	}}
}

type migrateCommand struct {
	Source      string `arg:"" help:"https://HOST/ORG, s3://BUCKET/KEY, or a folder of state files or from headland export."`
	To          string `predict:"organization" placeholder:"ORG" help:"The organization to fill. Default: your only one."`
	Prefix      string `help:"Put this before the name of each workspace."`
	DryRun      bool   `help:"Report what would be copied, and change nothing."`
	CurrentOnly bool   `help:"Copy only the current state of each workspace."`
	inBulk

	Secrets         string `placeholder:"FILE" help:"Sensitive values and connections, in YAML or JSON; - is standard input."`
	SecretsTemplate string `type:"path" placeholder:"FILE" help:"Write a new file for --secrets, with all that is missing left blank."`

	SourceToken        string `group:"Source" placeholder:"TOKEN" help:"The source's API token, better given as HEADLAND_MIGRATE_SOURCE_TOKEN. Default: the one in the CLI's credentials."`
	SourceCAFile       string `group:"Source" name:"source-ca-file" type:"path" placeholder:"FILE" help:"A certificate authority to trust for a source's API."`
	LockSource         bool   `group:"Source" help:"Lock each workspace at the source, and leave it locked."`
	WorkspaceKeyPrefix string `group:"Source" default:"env:" help:"The s3 backend's workspace_key_prefix."`
	Engine             string `group:"Source" enum:",tofu,terraform" default:"" placeholder:"NAME" help:"tofu or terraform, for a state file that does not tell."`

	Verify        bool          `group:"Verifying" help:"Plan each workspace, and exit with 2 unless all show no changes."`
	Configuration string        `group:"Verifying" type:"existingdir" placeholder:"DIR" help:"What to plan where the source has no configuration: DIR/WORKSPACE if it exists, else DIR."`
	PlanTimeout   time.Duration `group:"Verifying" default:"30m" help:"How long to wait for each plan."`
	remote
}

func (c *migrateCommand) Run(ctx context.Context) error {
	options, err := c.options()
	if err != nil {
		return err
	}
	server, err := c.connect(ctx)
	if err != nil {
		return err
	}
	if options.Organization, err = (inOrganization{Organization: c.To, flag: "--to"}).resolve(ctx, server); err != nil {
		return err
	}
	source, err := c.openSource(server, options.Organization)
	if err != nil {
		return err
	}
	interrupted, _ := stopSignals()
	report, err := migrate.Run(interrupted, source, server, options)
	if err != nil {
		return err
	}
	summary := "Copied"
	if c.DryRun {
		summary = "This was a dry run, and changed nothing. It would copy"
	}
	text := describeReport(report, summary, "To be entered again, by hand or with --secrets (--secrets-template writes the file):")
	if err := printResult(c.output, report, text+when(report.Failed() && !c.DryRun, "\nRun the same command again to go on from here.")); err != nil {
		return err
	}
	if c.SecretsTemplate != "" {
		if err := writeNew(c.SecretsTemplate, migrate.Template(report.Needs)); err != nil {
			return err
		}
	}
	switch {
	case report.Failed():
		return exitCode(1)
	case slices.ContainsFunc(report.Workspaces, func(r *migrate.Result) bool { return r.Plan != nil && r.Plan.Verdict != migrate.Clean }):
		return exitCode(2)
	}
	return nil
}

func (c *migrateCommand) options() (o migrate.Options, err error) {
	o = migrate.Options{
		Batch: c.batch(), Prefix: c.Prefix, Engine: c.Engine, Timeout: c.Timeout, DryRun: c.DryRun, LockSource: c.LockSource,
		CurrentOnly: c.CurrentOnly, Verify: c.Verify, PlanTimeout: c.PlanTimeout,
	}
	switch _, absent := os.Lstat(c.SecretsTemplate); {
	case absent == nil:
		return o, fmt.Errorf("%s exists, and may hold secrets: name a new file for --secrets-template", c.SecretsTemplate)
	case c.Verify && c.DryRun:
		return o, errors.New("--verify plans what has been copied, so it cannot go with --dry-run")
	case c.Configuration != "" && !c.Verify:
		return o, errors.New("--configuration is what --verify plans: pass that too")
	case c.Configuration != "":
		o.Configuration = c.pack
	}
	if c.Secrets == "" {
		return o, nil
	}
	text, err := console.ReadFile(c.Secrets)
	if err == nil {
		o.Secrets, err = migrate.ParseSecrets(c.Secrets, text)
	}
	return o, err
}

func (c *migrateCommand) pack(workspace string) (*os.File, error) {
	dir := filepath.Join(c.Configuration, workspace)
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		dir = c.Configuration
	}
	found, err := findSource(dir, "")
	if err != nil {
		return nil, err
	}
	return found.pack()
}

func (c *migrateCommand) openSource(destination *client.Client, organization string) (migrate.Source, error) {
	switch scheme, _, _ := strings.Cut(c.Source, "://"); scheme {
	case c.Source:
		return migrate.OpenFolder(c.Source)
	case "s3":
		return migrate.OpenBucket(c.Source, c.WorkspaceKeyPrefix)
	}
	address, err := client.ResolveAddress(c.Source)
	if err != nil {
		return nil, err
	}
	// The address of one of the organization's pages will do.
	page, _ := url.Parse(strings.TrimSpace(c.Source))
	from, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(page.Path, "/app/"), "/"), "/")
	if from == "" {
		return nil, fmt.Errorf("which organization at the source? Write %s/ORG", address)
	}
	token := strings.TrimSpace(c.SourceToken)
	if token == "" {
		if token, err = client.StoredToken(address.Host); err != nil {
			return nil, err
		} else if token == "" {
			return nil, fmt.Errorf("there is no token for %s: run `terraform login %[1]s`, or set HEADLAND_MIGRATE_SOURCE_TOKEN", address.Host)
		}
	}
	server, err := client.Lasting(address, cmp.Or(c.SourceCAFile, c.CAFile), false)
	if err != nil {
		return nil, err
	}
	if server.Host() == destination.Host() && strings.EqualFold(from, organization) && c.Prefix == "" {
		return nil, errors.New("the source is the destination: name another organization with --to")
	}
	return migrate.NewServer(server.WithToken(token), from, c.Timeout), nil
}

func writeNew(name string, text []byte) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Close())
}

type exportCommand struct {
	Dir string `arg:"" type:"path" help:"A new or empty directory."`
	inOrganization
	inBulk
	remote
}

func (c *exportCommand) Run(ctx context.Context) error {
	server, organization, err := c.openOrganization(ctx, c.inOrganization)
	if err != nil {
		return err
	}
	interrupted, _ := stopSignals()
	report, err := migrate.Export(interrupted, migrate.NewServer(server, organization, c.Timeout), c.Dir, c.batch())
	if err != nil {
		return err
	}
	text := describeReport(report, "Exported", "Left out, since the server reveals no secret:")
	if err := printResult(c.output, report, text+fmt.Sprintf("\nThe states in %s hold secrets in clear: keep it safe.", c.Dir)); err != nil || !report.Failed() {
		return err
	}
	return exitCode(1)
}

// describeReport ends with what matters most, since that is what stays on the screen.
func describeReport(report *migrate.Report, summary, needsTitle string) string {
	var needs, created, plans, failures, sections []string
	notes, outcomes, states, clean := slices.Clone(report.Notes), map[migrate.Outcome]int{}, 0, 0
	for _, r := range report.Workspaces {
		outcomes[r.Outcome]++
		states += r.Copied
		for _, text := range r.Notes {
			notes = append(notes, r.Name+": "+text)
		}
		switch {
		case r.Error != "":
			failures = append(failures, r.Name+": "+r.Error)
		case r.Plan == nil:
		case r.Plan.Verdict == migrate.Clean:
			clean++
		default:
			plans = append(plans, phrase(": ", r.Name, phrase(" in ", string(r.Plan.Verdict), r.Plan.RunID), r.Plan.Reason))
		}
	}
	for _, need := range report.Needs {
		needs = append(needs, need.Key+": "+need.What)
	}
	for _, kind := range slices.Sorted(maps.Keys(report.Created)) {
		created = append(created, prose.Count(report.Created[kind], kind))
	}
	section := func(title string, lines []string) {
		if len(lines) > 0 {
			sections = append(sections, title+"\n  "+strings.Join(lines, "\n  "))
		}
	}
	section("New:", created)
	section("Notes:", notes)
	section(needsTitle, needs)
	section("Plans to look at:", plans)
	section("Failed:", slices.Concat(report.Errors, failures))
	return strings.Join(append(sections, phrase(" ",
		fmt.Sprintf("%s %s and %s.", summary, prose.Count(outcomes[migrate.Copied], "workspace"), prose.Count(states, "state")),
		when(outcomes[migrate.Present] > 0, fmt.Sprintf("Already there: %d.", outcomes[migrate.Present])),
		when(len(failures) > 0, fmt.Sprintf("Failed: %d.", len(failures))),
		when(clean+len(plans) > 0, fmt.Sprintf("Plans with no changes: %d of %d.", clean, clean+len(plans))),
	)), "\n\n")
}
