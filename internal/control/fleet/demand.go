package fleet

import (
	"context"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strconv"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/events"
)

// Demand is what an autoscaler needs to know of a pool. It has agents by name,
// which is all that whoever started them knows.
type Demand struct {
	PoolID string `json:"-"`
	// Queued counts the jobs that an agent could claim now. A run that awaits
	// approval, or its workspace, has none. All the checks of connections count as
	// one job until they end, since one agent makes them side by side.
	Queued  int      `json:"queued-jobs"`
	Busy    []string `json:"busy-agents"`
	Idle    []string `json:"idle-agents"`
	Retired []string `json:"retired-agents"`
	// Exited has only those that did so lately.
	Exited []string `json:"exited-agents"`
	// Revision differs whenever the rest does.
	Revision string `json:"revision"`
}

// DemandTopic is announced when a pool's demand may have changed.
func DemandTopic(poolID db.Ref) events.Topic { return events.Topic("demand of " + poolID) }

// Demand waits a while for a pool's demand to differ from a revision.
func (s *Service) Demand(ctx context.Context, caller *access.Caller, poolID, revision string) (demand *Demand, err error) {
	err = s.db.Events.Await(ctx, DemandTopic(db.Ref(poolID)), events.Hold, func() (done bool, err error) {
		if _, err := authorizePool(ctx, s.db, caller, poolID, access.BrowseOrganization); err != nil {
			return true, err
		}
		demand, err = measure(ctx, s.db, s.db.Now(), poolID)
		return err != nil || demand.Revision != revision, err
	})
	return demand, err
}

// busyNames selects the agents of pool $1 that have a job. An apply that lost its
// lease counts until it reports, since it may only be cut off from the server.
const busyNames = `SELECT a.name FROM jobs j JOIN agents a ON a.id = j.agent_id WHERE a.agent_pool_id = $1 AND j.lease_expires_at > 0
	UNION SELECT a.name FROM jobs j JOIN agents a ON a.id = j.agent_id
	WHERE a.agent_pool_id = $1 AND j.status = 'fenced' AND j.reported_at = 0 AND j.phase = 'apply' AND a.exited_at = 0`

// measure asks in one statement, so that a job which is being claimed counts once.
func measure(ctx context.Context, r db.Reader, now db.Time, poolID string) (*Demand, error) {
	type row struct{ Kind, Name string }
	rows, err := db.Select[row](ctx, r, `
		SELECT 'queued' AS kind, j.id AS name FROM jobs j JOIN workspaces w ON w.id = j.workspace_id WHERE j.status = 'queued' AND w.agent_pool_id = $1
		UNION ALL SELECT 'queued', 'checks' FROM connections WHERE check_status = 'checking' AND check_pool_id = $1 AND check_deadline > $3
		UNION ALL SELECT 'busy', name FROM (`+busyNames+`) busy
		UNION ALL SELECT CASE WHEN `+retired+` THEN 'retired' WHEN a.exited_at = 0 THEN 'idle' ELSE 'exited' END, a.name
		FROM agents a WHERE a.agent_pool_id = $1 AND a.last_seen_at > $2`, poolID, LiveSince(now), now)
	if err != nil {
		return nil, err
	}
	names := map[string]map[string]bool{"queued": {}, "busy": {}, "idle": {}, "retired": {}, "exited": {}}
	for _, row := range rows {
		names[row.Kind][row.Name] = true
	}
	// An agent that restarts has its name twice.
	maps.DeleteFunc(names["exited"], func(name string, _ bool) bool { return names["busy"][name] || names["idle"][name] })
	maps.DeleteFunc(names["idle"], func(name string, _ bool) bool { return names["busy"][name] })
	sorted := func(kind string) []string { return append([]string{}, slices.Sorted(maps.Keys(names[kind]))...) }

	d := &Demand{PoolID: poolID, Queued: len(names["queued"]), Busy: sorted("busy"), Idle: sorted("idle"), Retired: sorted("retired"), Exited: sorted("exited")}
	sum := fnv.New64a()
	_, _ = fmt.Fprintf(sum, "%d %q %q %q %q", d.Queued, d.Busy, d.Idle, d.Retired, d.Exited)
	d.Revision = strconv.FormatUint(sum.Sum64(), 36)
	return d, nil
}
