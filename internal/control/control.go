// Package control puts together the services in the packages beneath it. They
// hold Headland's rules and its SQL, and know nothing of HTTP.
package control

import (
	"time"

	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/connection"
	"github.com/headland-iac/headland/internal/control/drift"
	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/control/issuer"
	"github.com/headland-iac/headland/internal/control/mirror"
	"github.com/headland-iac/headland/internal/control/notify"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/policy"
	"github.com/headland-iac/headland/internal/control/registry"
	"github.com/headland-iac/headland/internal/control/rollout"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/control/signin"
	"github.com/headland-iac/headland/internal/control/sshkey"
	"github.com/headland-iac/headland/internal/control/state"
	"github.com/headland-iac/headland/internal/control/supply"
	"github.com/headland-iac/headland/internal/control/team"
	"github.com/headland-iac/headland/internal/control/tracker"
	"github.com/headland-iac/headland/internal/control/variable"
	"github.com/headland-iac/headland/internal/control/vcs"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/jobs"
	"github.com/headland-iac/headland/internal/platform/mailer"
	"github.com/headland-iac/headland/internal/platform/outbound"
	"github.com/headland-iac/headland/internal/platform/seal"
	"github.com/headland-iac/headland/internal/platform/size"
)

// Config is what an administrator can set.
type Config struct {
	MaxState, MaxVariable size.Bytes
	Archives              configuration.Limits
	Runs                  run.Config
	// URL starts the links in what the server sends out.
	URL   string
	Guard outbound.Guard
	// IdentityKeyRotation is how long a key signs the tokens of runs. Zero is for good.
	IdentityKeyRotation time.Duration
	// DriftInterval is the time between the checks of a workspace that sets none.
	DriftInterval time.Duration
	// Relay is nil on a server that sends no mail.
	Relay    *mailer.Relay
	Mirror   mirror.Config
	Policies policy.Config
	SignIn   signin.Config
	VCS      vcs.Config
}

// Services is everything that a transport can ask for.
type Services struct {
	Identity       *identity.Service
	SignIn         *signin.Service
	Organizations  *org.Service
	Teams          *team.Service
	Audit          *audit.Service
	Fleet          *fleet.Service
	Workspaces     *workspace.Service
	Variables      *variable.Service
	SSHKeys        *sshkey.Service
	Connections    *connection.Service
	Issuer         *issuer.Service
	Configurations *configuration.Service
	States         *state.Service
	Runs           *run.Service
	Rollouts       *rollout.Service
	Drift          *drift.Service
	Mirror         *mirror.Service
	Notifications  *notify.Service
	VCS            *vcs.Service
	Tracker        *tracker.Service
	Registry       *registry.Service
	Policies       *policy.Service
	Supply         *supply.Service

	// Queue holds the side effects of them all. Whoever serves must run it.
	Queue  *jobs.Queue
	Mailer *mailer.Mailer
}

// New returns the services over one store.
func New(database *db.DB, blobs *blob.Store, keys *seal.Keys, config Config) Services {
	queue, network := jobs.New(database, keys), outbound.New(config.Guard)
	mail := mailer.New(queue, config.Relay)
	s := Services{
		Identity:       identity.NewService(database, team.CheckSteward),
		Audit:          audit.NewService(database),
		Mirror:         mirror.NewService(database, blobs, network, config.Mirror),
		Fleet:          fleet.NewService(database),
		Variables:      variable.NewService(database, keys, config.MaxVariable),
		SSHKeys:        sshkey.NewService(database, keys),
		Issuer:         issuer.NewService(database, keys, config.URL, config.IdentityKeyRotation),
		Configurations: configuration.NewService(database, blobs, config.Archives),
		Notifications:  notify.NewService(notify.Dependencies{DB: database, Keys: keys, Queue: queue, Network: network, Mailer: mail}, config.URL),
		Policies:       policy.NewService(database, keys, config.Archives, config.Policies),
		Queue:          queue,
		Mailer:         mail,
	}
	s.States = state.NewService(database, blobs, keys, config.MaxState, s.Variables.Mask)
	s.SignIn = signin.NewService(signin.Dependencies{DB: database, Keys: keys, Identity: s.Identity, Mailer: mail}, config.URL, config.SignIn)
	s.Teams = team.NewService(database, s.SignIn.MailInvitation)
	s.Connections = connection.NewService(connection.Dependencies{DB: database, Keys: keys, Fleet: s.Fleet, Notifications: s.Notifications}, config.URL)
	s.Runs = run.NewService(run.Dependencies{
		DB: database, Blobs: blobs, Keys: keys, Configurations: s.Configurations, Variables: s.Variables, States: s.States,
		Fleet: s.Fleet, SSHKeys: s.SSHKeys, Connections: s.Connections, Issuer: s.Issuer, Notifications: s.Notifications,
		Policies: s.Policies, Effects: queue,
	}, config.Runs)
	s.Rollouts = rollout.NewService(database, queue, s.Runs)
	s.Drift = drift.NewService(drift.Dependencies{DB: database, Keys: keys, Runs: s.Runs, Notifications: s.Notifications}, config.DriftInterval)
	s.VCS = vcs.NewService(vcs.Dependencies{
		DB: database, Keys: keys, Queue: queue, Network: network, Configurations: s.Configurations, Notifications: s.Notifications,
	}, config.URL, config.VCS)
	s.Tracker = tracker.NewService(tracker.Dependencies{DB: database, Keys: keys, Queue: queue, VCS: s.VCS, Runs: s.Runs, Rollouts: s.Rollouts}, config.URL)
	s.Registry = registry.NewService(database, blobs, s.VCS, config.Archives)
	s.Policies.Follow(s.VCS)
	s.Supply = supply.NewService(s.Mirror, s.Registry)
	s.Workspaces = workspace.NewService(database, s.Runs.RecallDestruction, s.VCS)
	s.Organizations = org.NewService(database, team.Found, s.Workspaces.Inherit)
	return s
}
