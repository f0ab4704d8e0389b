package variable

import (
	"context"
	"slices"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/mask"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/seal"
)

// These bound each variable's past by itself, so that one which changes by the
// hour pushes out no other. The last two values are kept whatever their size.
const (
	maxPastValues = 32
	maxPastBytes  = 64 << 10
)

// applied holds the sensitive values that a workspace's applies were given, and the
// secrets of its jobs' connections, the latest first. A state keeps a value after its variable has changed or gone,
// through any number of runs, and a rollback brings one back.
type applied []agentproto.Variable

func appliedOwner(workspaceID string) string { return workspaceID + "/applied" }

func (s *Service) loadApplied(ctx context.Context, r db.Reader, workspaceID string) (applied, error) {
	sealed, err := db.Find[[]byte](ctx, r, `SELECT sealed_values FROM applied_secrets WHERE workspace_id = $1`, workspaceID)
	if sealed == nil {
		return nil, err
	}
	return seal.Open[applied](s.keys, appliedOwner(workspaceID), *sealed)
}

func (a applied) with(latest []agentproto.Variable) (kept applied) {
	seen, values, bytes := map[agentproto.Variable]bool{}, map[string]int{}, map[string]int{}
	for _, v := range slices.Concat(latest, a) {
		if !v.Sensitive || seen[v] {
			continue
		}
		seen[v], values[v.Key], bytes[v.Key] = true, values[v.Key]+1, bytes[v.Key]+len(v.Value)
		if values[v.Key] <= 2 || values[v.Key] <= maxPastValues && bytes[v.Key] <= maxPastBytes {
			kept = append(kept, v)
		}
	}
	return kept
}

// NoteApplied remembers the sensitive ones among what a job was given. tx must hold the workspace.
func (s *Service) NoteApplied(ctx context.Context, tx *db.Tx, workspaceID string, variables []agentproto.Variable) error {
	before, err := s.loadApplied(ctx, tx, workspaceID)
	after := before.with(variables)
	if err != nil || slices.Equal(before, after) {
		return err
	}
	sealed, err := seal.Value(s.keys, appliedOwner(workspaceID), after)
	if err != nil {
		return err
	}
	return tx.Exec(ctx, `INSERT INTO applied_secrets (workspace_id, sealed_values) VALUES ($1, $2)
		ON CONFLICT (workspace_id) DO UPDATE SET sealed_values = excluded.sealed_values`, workspaceID, sealed)
}

// FormerSecrets returns the texts that would give away what a workspace's applies
// were given as sensitive, less the values that current has: those are either
// hidden already, or no secret any more.
func (s *Service) FormerSecrets(ctx context.Context, r db.Reader, workspaceID string, current []agentproto.Variable) ([]string, error) {
	past, err := s.loadApplied(ctx, r, workspaceID)
	return agentproto.Secrets(slices.DeleteFunc(past, func(old agentproto.Variable) bool {
		return slices.ContainsFunc(current, func(v agentproto.Variable) bool { return v.Key == old.Key && v.Value == old.Value })
	})), err
}

// Mask returns what hides a workspace's sensitive variables, past and present, in
// a text, as a log would. A state marks only those that the configuration calls sensitive.
func (s *Service) Mask(ctx context.Context, r db.Reader, w *workspace.Workspace) (func(string) string, error) {
	snapshot, err := s.Snapshot(ctx, r, w)
	if err != nil {
		return nil, err
	}
	variables, err := Inputs{Workspace: snapshot}.For(agentproto.Apply, false)
	if err != nil {
		return nil, err
	}
	secrets, err := s.FormerSecrets(ctx, r, w.ID, variables)
	if secrets = append(secrets, agentproto.Secrets(variables)...); len(secrets) == 0 {
		return func(text string) string { return text }, err
	}
	return mask.New(secrets...).String, err
}
