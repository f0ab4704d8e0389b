// Package control puts together the services in the packages beneath it. They
// hold Headland's rules and its SQL, and know nothing of HTTP.
package control

import (
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/control/sshkey"
	"github.com/headland-iac/headland/internal/control/state"
	"github.com/headland-iac/headland/internal/control/team"
	"github.com/headland-iac/headland/internal/control/variable"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/seal"
	"github.com/headland-iac/headland/internal/platform/size"
)

// Config is what an administrator can set.
type Config struct {
	MaxState, MaxVariable size.Bytes
	Archives              configuration.Limits
	Runs                  run.Config
}

// Services is everything that a transport can ask for.
type Services struct {
	Identity       *identity.Service
	Organizations  *org.Service
	Teams          *team.Service
	Audit          *audit.Service
	Fleet          *fleet.Service
	Workspaces     *workspace.Service
	Variables      *variable.Service
	SSHKeys        *sshkey.Service
	Configurations *configuration.Service
	States         *state.Service
	Runs           *run.Service
}

// New returns the services over one store.
func New(database *db.DB, blobs *blob.Store, keys *seal.Keys, config Config) Services {
	s := Services{
		Identity:       identity.NewService(database, team.CheckSteward),
		Organizations:  org.NewService(database, team.Found, workspace.Inherit),
		Teams:          team.NewService(database),
		Audit:          audit.NewService(database),
		Fleet:          fleet.NewService(database),
		Workspaces:     workspace.NewService(database),
		Variables:      variable.NewService(database, keys, config.MaxVariable),
		SSHKeys:        sshkey.NewService(database, keys),
		Configurations: configuration.NewService(database, blobs, config.Archives),
		States:         state.NewService(database, blobs, keys, config.MaxState),
	}
	s.Runs = run.NewService(run.Dependencies{
		DB: database, Blobs: blobs, Keys: keys, Configurations: s.Configurations, Variables: s.Variables, States: s.States,
		Fleet: s.Fleet, SSHKeys: s.SSHKeys,
	}, config.Runs)
	return s
}
