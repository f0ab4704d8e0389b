package supervisor

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/headland-iac/headland/internal/agent/install"
	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/explain"
	"github.com/headland-iac/headland/internal/planjson"
	"github.com/headland-iac/headland/internal/provider"
	"github.com/headland-iac/headland/internal/tfconfig"
)

// evidence is what a job gathers for its findings.
type evidence struct {
	// lock is the lock file as it was uploaded.
	lock tfconfig.Lock
	// passedOver are the agent's packages that it did not admit.
	passedOver []mismatch
	// plan is nil until the plan's JSON has been read.
	plan *planjson.Summary

	reading       sync.Once
	configuration *explain.Configuration
}

type mismatch struct {
	source provider.Source
	err    error
}

// configuration is read once, and must not be asked for before init has installed the modules.
func (j *job) configuration() *explain.Configuration {
	j.evidence.reading.Do(func() {
		defer j.shrugOff()
		j.evidence.configuration = explain.Load(j.workdir.Root.FS(), j.workdir.Dir, j.binary.Engine)
	})
	return j.evidence.configuration
}

// shrugOff keeps a fault in a rule from costing a job its outcome.
func (j *job) shrugOff() {
	if fault := recover(); fault != nil {
		j.log.Error("the job has no findings, because a rule failed", "panic", fault)
	}
}

// noteLock must come before init, which completes the file.
func (j *job) noteLock() {
	j.evidence.lock, _ = tfconfig.ReadLock(j.workdir.Root.FS(), j.workdir.Dir) // the engine explains
}

// surveyFailedPlan reads as much of a plan as the engine kept, if that may tell why it failed.
func (j *job) surveyFailedPlan(ctx context.Context) {
	defer j.shrugOff()
	if _, err := j.workdir.Root.Stat(planFile); err != nil || !j.configuration().HasDependentProviders() {
		return
	}
	_, _ = j.invoke(ctx, invocation{args: []string{"show", "-json", j.dir.join(planFile)}, quiet: true, stdout: func(r io.Reader) {
		if summary, err := planjson.Summarize(r); err == nil {
			j.evidence.plan = &summary
		}
	}}) // the plan's own failure is the one to report
}

// reportFindings ends the log with the findings of a job that has concluded with err.
func (j *job) reportFindings(err error) {
	findings := j.find(err)
	j.noteVersions()
	if j.outcome.Result == agentproto.Failed && j.orders.interrupted.Err() == nil {
		changed := versionsChanged(j.spec.Baseline, j.outcome.Components)
		findings = append(findings[:min(len(findings), agentproto.MaxFindings-len(changed))], changed...)
	}
	for _, f := range findings[:min(len(findings), agentproto.MaxFindings)] {
		j.outcome.Findings = append(j.outcome.Findings, f.Rewrite(j.masker.String))
	}
	_ = explain.Write(j.spool, j.outcome.Findings) // a spool takes everything
}

func (j *job) find(err error) []agentproto.Finding {
	defer j.shrugOff()
	if j.workdir.Root == nil || j.orders.interrupted.Err() != nil && err != nil {
		return nil
	}
	if err == nil {
		if j.evidence.plan == nil {
			return nil
		}
		return explain.Plan(j.configuration(), *j.evidence.plan, j.pins())
	}
	diagnostics := j.diagnostics().List
	if _, ofEngine := errors.AsType[*engineFailure](err); !ofEngine {
		diagnostics = append(diagnostics, agentproto.Diagnostic{Severity: agentproto.Error, Summary: j.outcome.Reason})
		// The reason says only that no other package was to be had.
		for _, m := range j.evidence.passedOver {
			if strings.Contains(j.outcome.Reason, m.source.String()+" ") {
				diagnostics = append(diagnostics, agentproto.Diagnostic{Severity: agentproto.Error, Summary: m.err.Error()})
			}
		}
	}
	return explain.Failure(j.configuration(), diagnostics, j.evidence.plan)
}

func (j *job) pins() explain.Pins {
	pins := explain.Pins{Lock: j.evidence.lock, Supplied: map[provider.Source]bool{}}
	choices, _ := install.Recall(j.workdir.Root, choicesFile) // without them there may be a warning too many
	for _, choice := range choices {
		pins.Supplied[choice.Source] = choice.Origin == install.Vendored || choice.Origin == install.Override
	}
	return pins
}
