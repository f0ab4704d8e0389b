package spool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/headland-iac/headland/internal/agent/uplink"
	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/platform/durable"
)

const (
	// gathering lets lines that follow each other closely travel together.
	gathering      = 50 * time.Millisecond
	maxLedgerBatch = 500
)

// Courier delivers a spool while it is being written. Log, ledger and states
// travel apart, so that none holds up another.
type Courier struct {
	spool  *Spool
	server *uplink.Client
	// refusedDir receives the states that the server will not take.
	refusedDir string
	loops      sync.WaitGroup

	logSent      int64
	ledgerOffset int64
	ledgerSent   int
	// stranded is why the latest state is not with the server.
	stranded error
}

// StartCourier begins to deliver. It stops when ctx ends, or in Finish.
func (s *Spool) StartCourier(ctx context.Context, server *uplink.Client, refusedDir string) *Courier {
	c := &Courier{spool: s, server: server, refusedDir: refusedDir}
	if reason, err := os.ReadFile(s.Path(strandedFile)); err == nil {
		c.stranded = errors.New(string(reason))
	}
	c.loops.Go(func() { c.follow(ctx, s.moreLog, gathering, c.sendLog) })
	c.loops.Go(func() { c.follow(ctx, s.moreLedger, 0, c.sendLedger) })
	c.loops.Go(func() { c.follow(ctx, s.moreStates, 0, c.sendState) })
	return c
}

// follow calls send until it has nothing left, each time that there may be more.
func (c *Courier) follow(ctx context.Context, more <-chan struct{}, pause time.Duration, send func(context.Context) (sent bool)) {
	for last := false; !last; {
		select {
		case <-more:
		case <-c.spool.sealed:
			last = true
		case <-ctx.Done():
			return
		}
		select {
		case <-time.After(pause):
		case <-c.spool.sealed:
		}
		for send(ctx) {
			continue
		}
	}
}

// Seal says that the job has added all that it will, so that the rest travels at once.
func (c *Courier) Seal() { close(c.spool.sealed) }

// Finish follows Seal. It delivers what is left, then the outcome. If a state was
// refused, the outcome says so instead, and where the state is.
func (c *Courier) Finish(ctx context.Context, outcome agentproto.Outcome) (agentproto.Receipt, error) {
	c.loops.Wait()
	if ctx.Err() != nil {
		return agentproto.Receipt{}, context.Cause(ctx)
	}
	if c.stranded != nil {
		outcome.Result, outcome.Incomplete, outcome.Reason = agentproto.Failed, true, fmt.Sprintf("The apply ended, but %v.", c.stranded)
		fmt.Fprintf(c.spool, "\nError: %s\n", outcome.Reason)
		c.sendLog(ctx)
	}
	receipt, err := c.server.Finish(ctx, outcome)
	if left, listErr := c.spool.numbers(agentproto.PartState); len(left) > 0 || listErr != nil {
		return receipt, fmt.Errorf("the spool %s still holds state, and is kept: %w", c.spool.dir, errors.Join(err, c.stranded, listErr))
	}
	// It may be the wrong server, and the right one would want an apply's record.
	if uplink.Refused(err) && (c.spool.Job.Phase == agentproto.Plan || !uplink.Unknown(err)) {
		err = nil // the server has no use for the outcome, and never will
	}
	return receipt, err
}

// Stranded returns why the job's last state is not with the server, after Finish.
func (c *Courier) Stranded() error { return c.stranded }

func (c *Courier) sendLog(ctx context.Context) bool {
	data, err := io.ReadAll(io.NewSectionReader(c.spool.log, c.logSent, agentproto.MaxLogChunk))
	if err != nil || len(data) == 0 || c.server.AppendLog(ctx, c.logSent, data) != nil {
		return false
	}
	c.logSent += int64(len(data))
	return len(data) == agentproto.MaxLogChunk
}

func (c *Courier) sendLedger(ctx context.Context) bool {
	lines := json.NewDecoder(io.NewSectionReader(c.spool.ledger, c.ledgerOffset, 1<<20))
	var batch []agentproto.LedgerEntry
	for entry := (agentproto.LedgerEntry{}); len(batch) < maxLedgerBatch && lines.Decode(&entry) == nil; entry = (agentproto.LedgerEntry{}) {
		batch = append(batch, entry)
	}
	if len(batch) == 0 || c.server.AppendLedger(ctx, c.ledgerSent, batch) != nil {
		return false
	}
	c.ledgerOffset += lines.InputOffset()
	c.ledgerSent += len(batch)
	return true
}

func (c *Courier) sendState(ctx context.Context) bool {
	numbers, err := c.spool.numbers(agentproto.PartState)
	if len(numbers) == 0 {
		return false
	}
	number, path := numbers[0], c.spool.partPath(numbers[0], agentproto.PartState)
	if err == nil {
		err = c.save(ctx, number)
	}
	switch {
	case err == nil:
		c.stranded = nil
		_ = os.Remove(c.spool.Path(strandedFile))                    // there seldom is one
		_ = os.Remove(c.spool.partPath(number, agentproto.PartJSON)) // not every state has one
		return os.Remove(path) == nil
	case ctx.Err() != nil, uplink.Unknown(err):
		return false
	}
	kept := filepath.Join(c.refusedDir, fmt.Sprintf("%s-%d.tfstate", c.spool.Job.RunID, number))
	explain := func(place string) error {
		return fmt.Errorf("the state could not be delivered (%w); it is kept on the agent at %s, to be pushed with `state push`", err, place)
	}
	// Noted before the move, or a crash could leave a spool that looks delivered.
	c.stranded = explain(kept)
	if durable.WriteFile(c.spool.Path(strandedFile), []byte(c.stranded.Error()), 0o600) != nil || os.Rename(path, kept) != nil {
		c.stranded = explain(path)
		return false
	}
	return durable.SyncDir(c.refusedDir) == nil
}

func (c *Courier) save(ctx context.Context, number int) error {
	var parts []uplink.Part
	for _, name := range []string{agentproto.PartHeader, agentproto.PartOutputs, agentproto.PartState, agentproto.PartJSON} {
		file, err := os.Open(c.spool.partPath(number, name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		defer file.Close()
		parts = append(parts, uplink.Part{Name: name, File: file})
	}
	return c.server.SaveState(ctx, number, parts)
}
