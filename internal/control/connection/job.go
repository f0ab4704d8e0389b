package connection

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/credential"
	"github.com/headland-iac/headland/internal/platform/db"
)

// Access lays out a workspace's connections for one phase of a run. They are read
// anew each time, so that an apply has a credential that was renewed since its plan.
// What keeps them from being used is the result's Obstacle, and no error.
func (s *Service) Access(ctx context.Context, tx *db.Tx, w *workspace.Workspace, runID string, phase agentproto.Phase) (agentproto.Access, error) {
	list, err := s.reaching(ctx, tx, w)
	if err != nil {
		return agentproto.Access{}, err
	}
	if obstacle, err := holdToPlan(ctx, tx, runID, phase, destinations(list)); obstacle != "" || err != nil {
		return agentproto.Access{Obstacle: obstacle}, err
	}
	var attached []credential.Attached
	for _, c := range list {
		terms := c.Attachments[0]
		if terms.ApplyOnly && phase != agentproto.Apply {
			continue
		}
		// Leaving it out would make another server the default.
		if lxd := c.credential.LXD; lxd != nil && lxd.ServerCertificate == "" {
			return agentproto.Access{Obstacle: fmt.Sprintf("no agent has yet reached the server of the LXD connection %q: see why with `headland connection check %s/%[1]s`", c.Name, c.Organization)}, nil
		}
		attached = append(attached, credential.Attached{Name: c.Name, Credential: c.credential, Region: terms.Region})
	}
	if len(attached) == 0 {
		return agentproto.Access{}, nil
	}
	laid, err := credential.Lay(attached)
	if err != nil {
		laid = agentproto.Access{Obstacle: "the workspace's connections cannot be laid out: " + err.Error()}
	}
	return laid, nil
}

// destinations words where connections lead, defaults first. A registry is no
// destination, since the configuration has its address.
func destinations(list []Connection) string {
	var all []string
	for _, c := range list {
		place := []string{c.Target}
		switch held := c.credential; {
		case held.Registry != nil:
			continue
		case held.LXD != nil:
			place = append(place, cmp.Or(held.LXD.Project, "default"))
		case held.Kubernetes != nil:
			place = append(place, cmp.Or(held.Kubernetes.Namespace, "default"))
		case held.OpenStack != nil:
			scope := cmp.Or(held.OpenStack.Project, held.OpenStack.Domain)
			place = append(place, cmp.Or(scope.ID, scope.Name), cmp.Or(c.Attachments[0].Region, held.OpenStack.Region))
		}
		all = append(all, fmt.Sprintf("%s (%s)", c.Name, strings.Join(slices.DeleteFunc(place, func(part string) bool { return part == "" }), " ")))
	}
	return strings.Join(all, ", ")
}

// holdToPlan notes a plan's destinations, and stops an apply that would go to others.
// With an empty provider block, nothing in the plan file would.
func holdToPlan(ctx context.Context, tx *db.Tx, runID string, phase agentproto.Phase, now string) (obstacle string, err error) {
	planned, err := db.Get[string](ctx, tx, `SELECT coalesce((SELECT destinations FROM planned_destinations WHERE run_id = $1), '')`, runID)
	switch {
	case err != nil || planned == now:
		return "", err
	case phase == agentproto.Apply:
		return fmt.Sprintf("the workspace's connections have changed since the plan, from %s to %s, so nothing was applied: start a new run",
			cmp.Or(planned, "none"), cmp.Or(now, "none")), nil
	}
	return "", tx.Exec(ctx, `INSERT INTO planned_destinations (run_id, destinations) VALUES ($1, $2)
		ON CONFLICT (run_id) DO UPDATE SET destinations = excluded.destinations`, runID, now)
}
