package supervisor

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/headland-iac/headland/internal/agent/engine"
	"github.com/headland-iac/headland/internal/agent/install"
	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/tfconfig"
)

const (
	// maxInitOutput bounds what is kept of init's progress, to show if it fails.
	maxInitOutput = 1 << 20
	initTries     = 3
)

// unfound matches the two ways in which the engines name a provider that they found nowhere.
var unfound = regexp.MustCompile(`(?:versions\s+for|resolve)\s+provider\s+(\S+):\s`)

// initialize installs providers and modules.
func (j *job) initialize(ctx context.Context, next plumbing) error {
	j.say("Initializing plugins and modules...")
	return j.withSSHKey(func() error {
		switch flags := install.ParseFlags(j.env["TF_CLI_ARGS_init"]); {
		case j.spool.Job.Phase == agentproto.Apply:
			return j.reinitialize(ctx, next)
		case flags.PluginDir:
			return cmp.Or(j.runInit(ctx, next), install.Record(j.workdir.Root, choicesFile, nil))
		default:
			return j.initializePlan(ctx, flags, next)
		}
	})
}

// initializePlan runs init once, unless that shows an altered package or a need that could not be read.
func (j *job) initializePlan(ctx context.Context, flags install.Flags, next plumbing) error {
	needs, sure, err := j.readNeeds(ctx, flags)
	if err != nil {
		return err
	}
	if err := j.checkPluginDirectory(); err != nil && len(needs.Providers) > 0 {
		return err
	}
	lock, unreadable := tfconfig.ReadLock(j.workdir.Root.FS(), j.workdir.Dir)
	versions, diagnostics := lock, j.diagnostics()
	if sure = sure && unreadable == nil; flags.Upgrade {
		versions = nil
	}
	for try := 1; ; try++ {
		s := j.newSelection(lock)
		for _, want := range install.Wants(needs, versions) {
			want.Doubtful = want.Doubtful || !sure
			s.add(want)
		}
		if err := s.complete(ctx); err != nil {
			return err
		}
		// What init recorded at an earlier try may be the hash of an altered package.
		if install.Extend(lock, s.choices) || try > 1 && unreadable == nil {
			if err := j.workdir.ReplaceLock(lock); err != nil {
				return fmt.Errorf("writing the run's copy of %s: %w", tfconfig.LockFile, err)
			}
		}
		s.report()
		failure := j.runInit(ctx, next)
		altered, missed := s.dropAltered(failure), failure != nil && j.learnNeeds(needs, sure)
		if !altered && !missed || try == initTries {
			return cmp.Or(failure, stillAltered(altered), install.Record(j.workdir.Root, choicesFile, s.choices))
		}
		j.startOver(diagnostics)
		sure = sure || missed
	}
}

// reinitialize runs init in a directory that was restored from a plan.
func (j *job) reinitialize(ctx context.Context, next plumbing) error {
	diagnostics := j.diagnostics()
	for try := 1; ; try++ {
		s, err := j.supplyAsPlanned(ctx)
		if err != nil {
			return err
		}
		// This outweighs TF_CLI_ARGS_init, by which the apply would get newer modules than were planned.
		failure := j.runInit(ctx, next, "-upgrade=false")
		if altered := s.dropAltered(failure); !altered || try == initTries {
			return cmp.Or(failure, stillAltered(altered))
		}
		j.startOver(diagnostics)
	}
}

func stillAltered(altered bool) error {
	if altered {
		return errors.New("providers keep changing in the agent's cache: check its disk, and that nothing else writes to its data directory")
	}
	return nil
}

// readNeeds finds the providers of all modules and of the state. It is not sure
// of a configuration that it could not read, which is for the engine to explain.
func (j *job) readNeeds(ctx context.Context, flags install.Flags) (needs *tfconfig.Needs, sure bool, _ error) {
	files := j.workdir.Root.FS()
	needs, unreadable := tfconfig.Read(files, j.workdir.Dir, j.binary.Engine)
	if len(needs.Calls) > 0 && unreadable == nil {
		if err := j.setUp(ctx, apart, "get", fmt.Sprint("-update=", flags.Upgrade)); err != nil {
			return nil, false, err
		}
		unreadable = j.addModuleNeeds(needs)
	}
	if unreadable != nil {
		j.log.DebugContext(ctx, "not all of the configuration could be read", "error", j.masker.String(unreadable.Error()))
	}
	install.RequireOfState(needs, j.binary.Engine, j.stateProviders)
	return needs, unreadable == nil, nil
}

func (j *job) addModuleNeeds(needs *tfconfig.Needs) error {
	modules, err := tfconfig.ReadInstalled(j.workdir.Root.FS(), j.workdir.Dir, j.binary.Engine)
	var dirs []string
	for _, m := range modules {
		dirs = append(dirs, m.Dir)
	}
	return errors.Join(err, needs.Add(j.workdir.Root.FS(), dirs...))
}

// learnNeeds adds the providers that init missed, such as those that only an encrypted state
// names. It reports whether another try would go differently.
func (j *job) learnNeeds(needs *tfconfig.Needs, sure bool) (learned bool) {
	for _, d := range j.diagnostics().List {
		if named := unfound.FindStringSubmatch(d.Detail); named != nil && d.Severity == agentproto.Error {
			// If init got as far as providers, the configuration is sound.
			learned = install.Require(needs, j.binary.Engine, named[1]) || !sure || learned
		}
	}
	if learned {
		_ = j.addModuleNeeds(needs) // what can be read is a gain
	}
	return learned
}

func (j *job) diagnostics() agentproto.Diagnostics {
	j.diagnosing.Lock()
	defer j.diagnosing.Unlock()
	return agentproto.Diagnostics{List: slices.Clone(j.outcome.Diagnostics.List), Omitted: j.outcome.Diagnostics.Omitted}
}

// startOver forgets a try of init.
func (j *job) startOver(before agentproto.Diagnostics) {
	j.say("Initializing again...")
	_ = j.workdir.Root.RemoveAll(j.workdir.Path(".terraform/providers")) // init replaces what it finds wrong
	j.diagnosing.Lock()
	defer j.diagnosing.Unlock()
	j.outcome.Diagnostics = agentproto.Diagnostics{List: slices.Clone(before.List), Omitted: before.Omitted}
}

func (j *job) runInit(ctx context.Context, next plumbing, flags ...string) error {
	return j.setUp(ctx, next, append(engine.InitArguments(j.binary.Build), flags...)...)
}

// setUp runs init, or get as the first part of it. What they print speaks of the
// supervisor as a backend and would confuse, so it is shown only on failure.
func (j *job) setUp(ctx context.Context, next plumbing, args ...string) error {
	var output []byte
	_, err := j.invoke(ctx, invocation{
		name: "init", args: args, next: next,
		stdout: func(r io.Reader) { output, _ = io.ReadAll(io.LimitReader(r, maxInitOutput)) },
	})
	log := io.Discard
	if err != nil {
		log = j.spool
	}
	j.scanned("init", log, func(agentproto.Diagnostic) {})(bytes.NewReader(output))
	return err
}
