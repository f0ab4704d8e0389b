package migrate

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/headland-iac/headland/internal/client"
)

// Options say where a migration goes, and what it does.
type Options struct {
	Batch
	Organization string
	// Prefix goes before the name of each workspace.
	Prefix string
	// Engine is that of a workspace whose source does not tell.
	Engine  string
	Secrets *Secrets
	// Timeout is how long a call may stall before it is repeated.
	Timeout                         time.Duration
	DryRun, LockSource, CurrentOnly bool

	// Verify plans each workspace, for at most PlanTimeout.
	Verify      bool
	PlanTimeout time.Duration
	// Configuration, if set, returns the archive of a workspace that has none of its own.
	Configuration func(name string) (*os.File, error)
}

type migration struct {
	Options
	source Source
	to     *api
	report *Report

	// These hold the identifiers at the destination, by the names at the source.
	projects, teams map[string]string
	// sets are the variable sets that apply to each workspace by name.
	sets map[string][]string
	// partialSets are those that failed, or lack a secret.
	partialSets []VariableSet

	// shared guards the collections that several workspaces use.
	shared         sync.Mutex
	pools, sshKeys *collection
}

// Run migrates. It returns an error only if it could not begin; any later failure is in the report.
func Run(ctx context.Context, source Source, destination *client.Client, options Options) (*Report, error) {
	if _, ok := source.(Locker); options.LockSource && !ok {
		return nil, errors.New("a folder cannot be locked: leave out --lock-source")
	}
	m := &migration{
		Options: options, source: source, to: &api{client: destination, organization: url.PathEscape(options.Organization), timeout: options.Timeout},
		projects: map[string]string{}, teams: map[string]string{}, sets: map[string][]string{},
	}
	m.pools, m.sshKeys = m.named("agent pool", "agent-pools"), m.named("SSH key", "ssh-keys")
	if m.Secrets == nil {
		m.Secrets = new(Secrets)
	}
	if _, err := m.to.get(ctx, "organizations/"+m.to.organization); refused(err, http.StatusNotFound) {
		return nil, fmt.Errorf("%s has no organization %q that you can see: create it first, or name another with --to", destination.Host(), m.Organization)
	} else if err != nil {
		return nil, fmt.Errorf("reading the organization %s at %s: %w", m.Organization, destination.Host(), err)
	}
	o, err := m.survey(ctx, source)
	if err != nil {
		return nil, err
	}
	m.report = newReport(o)
	m.copyOrganization(ctx, o)
	m.each(ctx, m.report.Workspaces, func(r *Result) error { return m.copyWorkspace(ctx, r) })

	// Links need both of their ends, and plans the links.
	arrived := map[string]string{}
	for _, r := range m.report.Workspaces {
		if arrived[r.Name] = ""; r.Outcome != Failed {
			arrived[r.Name] = r.placed.ID
		}
	}
	Batch{Parallel: m.Parallel}.each(ctx, m.report.Workspaces, func(r *Result) error { return m.link(ctx, r, arrived) })
	if m.Verify {
		m.each(ctx, m.report.Workspaces, func(r *Result) error {
			r.Plan = m.verify(ctx, r)
			return nil
		})
	}
	if m.report.Created[m.pools.kind] > 0 {
		m.report.note("a new agent pool is open to every workspace, and has no agents: see `headland pool`")
	}
	if unused := m.Secrets.unused(); len(unused) > 0 {
		m.report.note("nothing that was migrated asks for these secrets: %s", strings.Join(unused, ", "))
	}
	return m.report.finish(), nil
}
