package run

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/state"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/events"
	"github.com/headland-iac/headland/internal/platform/seal"
)

// AppendLedger takes in steps of an apply, the first of which is at position.
func (s *Service) AppendLedger(ctx context.Context, token string, position int, entries []agentproto.LedgerEntry) error {
	j, err := s.applyOf(ctx, token)
	if err != nil || j.ReportedAt != 0 {
		return err
	}
	sealed, err := seal.Value(s.Keys, j.ID, entries)
	if err != nil {
		return err
	}
	// A repeat may bring more entries than the first try, and never other ones.
	return s.DB.Write(ctx, func(tx *db.Tx) error {
		tx.Announce(events.Topic(j.RunID))
		return tx.Exec(ctx, `INSERT INTO job_ledger (job_id, position, sealed_entries) VALUES ($1, $2, $3) ON CONFLICT (job_id, position)
			DO UPDATE SET sealed_entries = $3 WHERE length(job_ledger.sealed_entries) < length(excluded.sealed_entries)`, j.ID, position, sealed)
	})
}

// Ledger returns the steps that a run's apply has taken so far.
func (s *Service) Ledger(ctx context.Context, caller *access.Caller, runID string) ([]agentproto.LedgerEntry, error) {
	if _, err := s.authorize(ctx, caller, runID, access.ReadRuns); err != nil {
		return nil, err
	}
	j, err := db.Find[job](ctx, s.DB, `SELECT * FROM jobs WHERE run_id = $1 AND phase = 'apply' ORDER BY fence DESC LIMIT 1`, runID)
	if j == nil {
		return nil, err
	}
	return s.ledger(ctx, j)
}

func (s *Service) ledger(ctx context.Context, j *job) ([]agentproto.LedgerEntry, error) {
	type batch struct {
		Position int    `db:"position"`
		Sealed   []byte `db:"sealed_entries"`
	}
	batches, err := db.Select[batch](ctx, s.DB, `SELECT position, sealed_entries FROM job_ledger WHERE job_id = $1 ORDER BY position`, j.ID)
	var ledger []agentproto.LedgerEntry
	for _, b := range batches {
		entries, err := seal.Open[[]agentproto.LedgerEntry](s.Keys, j.ID, b.Sealed)
		if err != nil {
			return nil, err
		}
		known := min(max(len(ledger)-b.Position, 0), len(entries))
		ledger = append(ledger, entries[known:]...)
	}
	return ledger, err
}

// Unrecorded is something that an apply did, or began to do, to a resource, and
// that its last saved state does not show.
type Unrecorded struct {
	agentproto.LedgerEntry
	// Replaces means that the state has an older object at the same address.
	Replaces bool
}

// Outcome says what is known to have become of the resource.
func (u Unrecorded) Outcome() string {
	switch {
	case u.Stage != agentproto.Completed:
		return "in_flight"
	case u.Action == agentproto.Create:
		return "created"
	case u.Action == agentproto.Delete:
		return "destroyed"
	default:
		return "changed"
	}
}

// ImportBlock returns the configuration that brings a created resource into
// state. The next plan finds the other kinds by itself, when it refreshes.
func (u Unrecorded) ImportBlock() string {
	if u.Action != agentproto.Create || u.ID == "" {
		return ""
	}
	var advice string
	if u.Replaces {
		advice = "# The state still has the object that this one replaced, so the import would be ignored.\n" +
			"# First remove it with `state rm`, and check that it was destroyed.\n"
	}
	return advice + fmt.Sprintf("import {\n  to = %s\n  id = %s\n}\n", u.Address, hclwrite.TokensForValue(cty.StringVal(u.ID)).Bytes())
}

// Aftermath is what an apply that was cut short left behind.
type Aftermath struct {
	Resources []Unrecorded
	// RecoverableStateID names a state that came too late to be adopted.
	RecoverableStateID string
}

// ImportBlocks returns the configuration that brings all the created resources into state.
func (a Aftermath) ImportBlocks() string {
	var blocks []string
	for _, u := range a.Resources {
		if block := u.ImportBlock(); block != "" {
			blocks = append(blocks, block)
		}
	}
	return strings.Join(blocks, "\n")
}

// Unrecorded returns what a run's apply changed since its last saved state. It
// is empty for an apply that ended in good order.
func (s *Service) Unrecorded(ctx context.Context, caller *access.Caller, runID string) (Aftermath, error) {
	if _, err := s.authorize(ctx, caller, runID, access.ReadRuns); err != nil {
		return Aftermath{}, err
	}
	j, err := db.Find[job](ctx, s.DB, `SELECT * FROM jobs WHERE run_id = $1 AND phase = 'apply' AND (incomplete OR status = 'running')`, runID)
	if j == nil {
		return Aftermath{}, err
	}
	ledger, err := s.ledger(ctx, j)
	if err != nil {
		return Aftermath{}, err
	}
	var saved []state.Instance
	mark := j.LedgerSaved
	if j.LastStateID != "" {
		version, err := state.Load(ctx, s.DB, j.LastStateID)
		if err != nil {
			return Aftermath{}, err
		}
		if version.Encrypted {
			mark = 0 // nothing can be checked, so everything is listed
		} else if saved, err = s.States.Instances(ctx, version); err != nil {
			return Aftermath{}, err
		}
	}
	return Aftermath{Resources: unrecorded(ledger, mark, saved), RecoverableStateID: j.RecoverableStateID}, nil
}

// unrecorded keeps the last word on each action that a state does not show. The
// state followed the first mark entries, but the engine works in parallel and
// may have copied it a moment earlier, so its instances have to agree.
func unrecorded(ledger []agentproto.LedgerEntry, mark int, saved []state.Instance) []Unrecorded {
	inState := make(map[state.Instance]bool, 2*len(saved))
	for _, instance := range saved {
		inState[instance], inState[state.Instance{Address: instance.Address}] = true, true
	}
	type action struct {
		address string
		kind    agentproto.Action
	}
	var list []Unrecorded
	seen := map[action]bool{}
	for position, entry := range slices.Backward(ledger) {
		if seen[action{entry.Address, entry.Action}] {
			continue
		}
		seen[action{entry.Address, entry.Action}] = true
		present := inState[state.Instance{Address: entry.Address, ID: entry.ID}]
		agrees := entry.Stage == agentproto.Errored || present == (entry.Action != agentproto.Delete)
		if position >= mark || entry.Stage == agentproto.Started || !agrees {
			list = append(list, Unrecorded{entry, entry.Action == agentproto.Create && !present && inState[state.Instance{Address: entry.Address}]})
		}
	}
	slices.Reverse(list)
	return list
}

// BriefReason is the run's Reason for where its Aftermath is shown too.
func (r *Run) BriefReason() string { return strings.Replace(r.Reason, " "+unrecordedHint(r), "", 1) }

func unrecordedHint(r *Run) string {
	return fmt.Sprintf("What it changed without saving is listed at /api/v2/runs/%s/unrecorded-resources.", r.ID)
}
