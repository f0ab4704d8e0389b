package fleet

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/platform/db"
)

// PresenceInterval is how often RecordPresence is to be called.
const PresenceInterval = 2 * time.Second

// overdueAfter is the age from which an agent's row is written at once. It leaves
// time for that before the agent counts as unknown, should a server die with its notes.
const overdueAfter = 15 * time.Second

// roll notes the agents that have said only that they still live. A transaction
// for each would be most of the work of a server with many idle agents.
type roll struct {
	mu    sync.Mutex
	heard map[string]struct{}
}

func (r *roll) note(agentID string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.heard == nil {
		r.heard = map[string]struct{}{}
	}
	r.heard[agentID] = struct{}{}
}

func (r *roll) take() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	heard := slices.Collect(maps.Keys(r.heard))
	clear(r.heard)
	return heard
}

// canWait reports whether an announcement may be left to RecordPresence.
func (a *Agent) canWait(now db.Time, address string, profile agentproto.Profile) bool {
	return a.LastSeenAt.Add(overdueAfter) > now && a.Address == address && reflect.DeepEqual(a.Profile.V, profile)
}

// Attend is Authenticate for a call that also shows that the agent lives.
func (s *Service) Attend(ctx context.Context, c Credentials) (*Agent, error) {
	agent, err := s.Authenticate(ctx, c)
	if err == nil && agent.LastSeenAt.Add(seenPrecision) <= s.db.Now() {
		s.roll.note(agent.ID)
	}
	return agent, err
}

// RecordPresence writes which agents this server has heard from since the last call.
func (s *Service) RecordPresence(ctx context.Context) error {
	for batch := range slices.Chunk(s.roll.take(), 256) {
		err := s.db.Write(ctx, func(tx *db.Tx) error {
			return tx.ExecWhere(ctx, `UPDATE agents SET last_seen_at = ?`, db.In(new(db.Filter), "id", batch), tx.Now)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
