package supervisor

import (
	"context"
	"crypto/md5"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"syscall"

	"github.com/headland-iac/headland/internal/agent/engine"
	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/archive"
	"github.com/headland-iac/headland/internal/platform/jsonstream"
)

// instanceKey matches the for_each keys in an address.
var instanceKey = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// restorePlan brings back the directory of a plan that was made elsewhere.
func (j *job) restorePlan(ctx context.Context) error {
	if j.spec.PlannedIn != j.dir.path {
		j.say("Warning: the plan was made in %s and is applied in %s. Absolute paths in it, such as path.cwd, will not match: "+
			"give all agents of a pool the same --data-dir.", j.spec.PlannedIn, j.dir.path)
	}
	err := j.fetch(ctx, agentproto.RouteDirectory, func(r io.Reader) error { return archive.Restore(r, j.workdir.Root) })
	if err != nil {
		return fmt.Errorf("fetching the plan: %w", err)
	}
	return nil
}

func (j *job) apply(ctx context.Context) error {
	// A hook may already look at the plan, which takes its providers.
	if j.planned {
		if _, err := j.supplyAsPlanned(ctx); err != nil {
			return err
		}
	}
	return j.betweenHooks(ctx, PreApply, PostApply, func() error {
		if !j.planned {
			if err := j.initialize(ctx, apart); err != nil {
				return err
			}
		}
		// One that came with the configuration must not be taken for this apply's.
		if err := j.workdir.Root.RemoveAll(j.workdir.Path(engine.ErroredState)); err != nil {
			return err
		}
		err := j.applyPlan(ctx)
		if rescueErr := j.rescueErroredState(); rescueErr != nil {
			j.outcome.Incomplete = true
			return fmt.Errorf("the engine could not save its state, and neither could the agent: %w", rescueErr)
		}
		return err
	})
}

func (j *job) applyPlan(ctx context.Context) error {
	narrator := engine.Narrator{
		Record: func(entry agentproto.LedgerEntry) {
			// The names in an address come from the configuration, and have to stay exact.
			entry.Address, entry.ID = instanceKey.ReplaceAllStringFunc(entry.Address, j.masker.String), j.masker.String(entry.ID)
			if err := j.spool.Record(entry); err != nil {
				j.log.WarnContext(ctx, "a step is missing from the ledger", "address", entry.Address, "error", err)
			}
		},
	}
	_, err := j.narrate(ctx, invocation{args: j.arguments("apply", "-json", j.dir.join(planFile))}, &narrator)
	j.outcome.Changes = narrator.Changes
	if failure, ok := errors.AsType[*engineFailure](err); ok {
		j.outcome.Incomplete = failure.killed || narrator.Incomplete
	}
	return err
}

// rescueErroredState spools the file to which an engine falls back when it
// cannot save its state, if there is one.
func (j *job) rescueErroredState() error {
	file, err := j.workdir.Root.OpenFile(j.workdir.Path(engine.ErroredState), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	if err := j.spoolState(file); err != nil {
		// Moving takes no space, and keeps the file from the clean-up.
		kept := filepath.Join(j.Home.Undelivered(), j.spool.Job.RunID+"-"+engine.ErroredState)
		if os.Rename(j.dir.join(j.workdir.Path(engine.ErroredState)), kept) == nil {
			err = fmt.Errorf("%w; it is kept on the agent at %s, to be pushed with `state push`", err, kept)
		}
		return err
	}
	j.say("The agent took the state from %s, so there is nothing to push by hand.", engine.ErroredState)
	return nil
}

func (j *job) spoolState(file *os.File) error {
	var header agentproto.StateHeader
	hash := md5.New()
	r := jsonstream.NewReader(io.TeeReader(file, hash))
	err := r.Object(func(key string) (err error) {
		switch key {
		case "serial":
			header.Serial, err = jsonstream.Decode[int64](r, 32)
		case "lineage":
			header.Lineage, err = jsonstream.Decode[string](r, 255)
		}
		return err
	})
	if err := errors.Join(err, r.End()); err != nil {
		return err
	}
	header.MD5 = hex.EncodeToString(hash.Sum(nil))
	number, err := j.spool.BeginState(header)
	if err != nil {
		return err
	}
	return j.spool.WritePart(number, agentproto.PartState, io.NewSectionReader(file, 0, 1<<62))
}
