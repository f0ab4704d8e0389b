package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/headland-iac/headland/internal/agent/engine"
	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/archive"
	"github.com/headland-iac/headland/internal/planjson"
)

// exitChanges is what `plan -detailed-exitcode` returns if there is something to apply.
const exitChanges = 2

func (j *job) unpackConfiguration(ctx context.Context) error {
	if err := j.workdir.Root.Mkdir(configDir, 0o700); err != nil {
		return err
	}
	config, err := j.workdir.Root.OpenRoot(configDir)
	if err != nil {
		return err
	}
	defer config.Close()
	// The server has held the archive to its limits.
	err = j.fetch(ctx, agentproto.RouteConfiguration, func(r io.Reader) error { return archive.Unpack(r, config, archive.Limits{}) })
	if err != nil {
		return fmt.Errorf("fetching the configuration: %w", err)
	}
	if info, err := fs.Stat(j.workdir.Root.FS(), j.workdir.Dir); err != nil || !info.IsDir() {
		return fmt.Errorf("the working directory %q is not in the configuration: upload the directory that contains it, or change the workspace's working-directory",
			j.spec.WorkingDirectory)
	}
	if !j.spec.HasState {
		target := engine.Target{Engine: j.spec.Engine.Engine, Organization: j.spec.Organization, Workspace: j.spec.Workspace}
		if err := engine.CheckNoStateElsewhere(j.workdir.Root.FS(), j.workdir.Dir, target); err != nil {
			return err
		}
	}
	// With the override alone, an empty upload would plan to destroy everything.
	if !j.workdir.HasConfiguration(j.spec.Engine.Engine) && !j.spec.Options.Destroy {
		return fmt.Errorf("there are no configuration files for %s in %q: check what was uploaded, and the workspace's working-directory and engine",
			j.spec.Engine.Engine.Title(), path.Join(".", j.spec.WorkingDirectory))
	}
	if err := j.chooseEngine(ctx); err != nil {
		return err
	}
	return errors.Join(j.workdir.ClearLocalState(), j.workdir.OverrideBackend(j.binary.Build, j.spec.Organization, j.spec.Workspace))
}

func (j *job) plan(ctx context.Context) error {
	var schemas *os.File
	defer func() { _ = schemas.Close() }() // it may be nil
	err := j.betweenHooks(ctx, PrePlan, PostPlan, func() error {
		next := together
		if j.spec.Options.Structured {
			next = apart
		}
		j.noteLock()
		if err := j.initialize(ctx, next); err != nil {
			return err
		}
		if j.spec.WantSchemas {
			schemas = j.findSchemas(ctx)
		}
		return j.makePlan(ctx)
	})
	if err != nil {
		return err
	}
	applicable := !j.spec.PlanOnly && (j.outcome.HasChanges || j.spec.Options.AllowEmptyApply)
	j.outcome.Directory, j.outcome.Keeps = j.dir.path, applicable && j.KeepPlans
	uploads, ctx := errgroup.WithContext(ctx)
	uploads.Go(func() error { return j.describePlan(ctx, schemas) })
	go j.configuration() // while the engine is busy; the findings wait for it
	if applicable {
		uploads.Go(func() error { return j.upload(ctx, agentproto.ArtifactDirectory, j.snapshot) })
	}
	return uploads.Wait()
}

func (j *job) makePlan(ctx context.Context) (err error) {
	in, code := invocation{args: j.planArguments(), okay: exitChanges, next: apart}, 0
	if j.spec.Options.Structured {
		code, err = j.narrate(ctx, in, &engine.Narrator{Planning: true})
	} else {
		code, err = j.invoke(ctx, in)
	}
	if j.outcome.HasChanges = code == exitChanges; err != nil {
		j.surveyFailedPlan(ctx)
	}
	return err
}

func (j *job) planArguments() []string {
	args, options := j.arguments("plan", "-detailed-exitcode", "-out="+j.dir.join(planFile)), j.spec.Options
	for flag, set := range map[string]bool{
		"-json": options.Structured, "-destroy": options.Destroy, "-refresh-only": options.RefreshOnly, "-refresh=false": options.SkipRefresh,
	} {
		if set {
			args = append(args, flag)
		}
	}
	for _, address := range options.Targets {
		args = append(args, "-target="+address)
	}
	for _, address := range options.Replace {
		args = append(args, "-replace="+address)
	}
	return args
}

// describePlan uploads the plan's JSON and, if there are any, its schemas.
func (j *job) describePlan(ctx context.Context, schemas *os.File) error {
	var summary planjson.Summary
	err := j.upload(ctx, agentproto.ArtifactPlanJSON, func(w io.Writer) error {
		return j.capture(ctx, []string{"show", "-json", j.dir.join(planFile)}, func(r io.Reader) (err error) {
			summary, err = planjson.Summarize(io.TeeReader(r, w))
			return err
		})
	})
	j.evidence.plan = &summary
	if j.outcome.Changes = summary.Changes; err != nil || schemas == nil {
		return err
	}
	return j.uploadSchemas(ctx, schemas, summary.Types)
}

// capture runs a command whose output is a result.
func (j *job) capture(ctx context.Context, args []string, read func(io.Reader) error) error {
	var readErr error
	if _, err := j.invoke(ctx, invocation{args: args, stdout: func(r io.Reader) { readErr = read(r) }}); err != nil {
		return err
	}
	if readErr != nil {
		return fmt.Errorf("reading the output of `%s`: %w", args[0], readErr)
	}
	return nil
}

// snapshot packs what another agent needs for the apply. That one installs its
// own providers, and gets the variables from the server.
func (j *job) snapshot(w io.Writer) error {
	return archive.Snapshot(j.workdir.Root, w, func(name string) bool {
		return name == privateDir || name == plannedMark || strings.HasSuffix(name, "/.terraform/providers") || path.Base(name) == path.Base(j.variablesFile)
	})
}

// upload sends what write produces, by way of a file so that it can be sent again.
func (j *job) upload(ctx context.Context, name agentproto.Artifact, write func(io.Writer) error) error {
	file, err := os.OpenFile(j.spool.Path(string(name)), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := write(file); err != nil {
		return err
	}
	if err := j.server.PutArtifact(ctx, name, file); err != nil {
		return fmt.Errorf("uploading the plan's %s: %w", name, err)
	}
	return nil
}
