package run_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/md5"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/control/identity"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/control/state"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/events"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/seal"
	"github.com/headland-iac/headland/internal/platform/size"
	"github.com/headland-iac/headland/internal/testpg"
)

// TestMain fixes the seed of the property test; -rapid.seed=0 explores further.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "30", "rapid.steps": "60"} {
		must.Do(flag.Set(name, value))
	}
	os.Exit(testpg.Main(m))
}

const lease = time.Hour

// world is the real services over a real database, with the test as their agent.
type world struct {
	control.Services
	// ctx makes every long poll answer at once.
	ctx   context.Context
	db    *db.DB
	admin *access.Caller
	agent fleet.Credentials
	ws    string
}

func newWorld(t *testing.T, database *db.DB) *world {
	released := make(chan struct{})
	close(released)
	w := &world{ctx: events.WithRelease(t.Context(), released), db: database}
	keys := must.Get(seal.Load(w.ctx, database, filepath.Join(t.TempDir(), "key")))
	w.Services = control.New(database, must.Get(blob.NewStore(blob.Location{Dir: t.TempDir()}, keys)), keys, control.Config{
		MaxState: size.MB, MaxVariable: size.KB, Archives: configuration.Limits{Packed: size.MB},
		Runs: run.Config{Lease: lease, MaxLog: size.KB, MaxArtifact: size.MB}, DriftInterval: 24 * time.Hour,
	})
	w.admin = must.Get(w.Identity.Authenticate(w.ctx, must.Get(w.Identity.EnsureAdministrator(w.ctx, "", func(*db.Tx, *identity.User) error { return nil }))))
	w.agent = fleet.Credentials{AgentID: id.New("agent"), Token: w.Fleet.BuiltInToken()}
	must.Do(w.Fleet.Announce(w.ctx, w.agent, agentproto.Presence{Name: "tester"}))
	must.Get(w.Organizations.Create(w.ctx, w.admin, org.Settings{Name: new("org")}))
	w.newWorkspace()
	return w
}

func (w *world) newWorkspace() {
	w.ws = must.Get(w.Workspaces.Create(w.ctx, w.admin, "org", workspace.Settings{Name: new(id.New("name"))})).ID
	w.upload(w.admin, false)
}

func (w *world) upload(author *access.Caller, provisional bool) string {
	version := must.Get(w.Configurations.Create(w.ctx, author, w.ws, configuration.Options{AutoQueueRuns: new(false), Provisional: provisional}))
	var archive bytes.Buffer
	packed := gzip.NewWriter(&archive)
	must.Do(tar.NewWriter(packed).Close())
	must.Do(packed.Close())
	must.Do(w.Runs.UploadConfiguration(w.ctx, version.ID, &archive))
	return version.ID
}

func (w *world) workspace() *workspace.Workspace { return must.Get(workspace.Load(w.ctx, w.db, w.ws)) }

func (w *world) run(runID string) *run.Run { return must.Get(w.Runs.Get(w.ctx, w.admin, runID)) }

func (w *world) runs() []run.Run {
	return must.Get(w.Runs.List(w.ctx, w.admin, w.ws, run.Filter{}, db.Page{Number: 1, Size: 1000})).Items
}

type job struct {
	agentproto.Job
	token string
}

// claim returns nil if no job is queued.
func (w *world) claim() *job {
	claim := agentproto.Claim{Token: id.NewSecret(agentproto.JobTokenPrefix), Accept: []agentproto.Phase{agentproto.Plan, agentproto.Apply}}
	if claimed := must.Get(w.Runs.Claim(w.ctx, w.agent, claim)); claimed != nil {
		return &job{*claimed, claim.Token}
	}
	return nil
}

func (w *world) start() *job {
	j := w.claim()
	must.Get(w.Runs.Start(w.ctx, j.token))
	return j
}

func (w *world) succeed(j *job) {
	must.Get(w.Runs.Finish(w.ctx, j.token, agentproto.Outcome{Result: agentproto.Succeeded, HasChanges: true}))
}

// applying returns the job of a new run's apply.
func (w *world) applying() *job {
	must.Get(w.Runs.Create(w.ctx, w.admin, w.ws, run.Request{AutoApply: new(true)}))
	w.succeed(w.start())
	return w.start()
}

// expireLeases sweeps as if the server had been up, and all agents silent, for longer than a lease.
func (w *world) expireLeases() {
	sweeper := w.Runs.NewSweeper()
	for i := range 4 {
		must.Do(sweeper.Sweep(w.ctx, time.Now().Add(time.Duration(i)*lease*2/5)))
	}
}

// endCoolOffs moves every cancel a minute into the past.
func (w *world) endCoolOffs() {
	must.Do(w.db.Write(w.ctx, func(tx *db.Tx) error {
		return tx.Exec(w.ctx, `UPDATE runs SET cancel_requested_at = $1 WHERE cancel_requested_at <> 0`, tx.Now.Add(-time.Minute))
	}))
}

func stateFile(serial int64) (content, sum string) {
	content = fmt.Sprintf(`{"version": 4, "serial": %d, "lineage": "one", "nonce": %q}`, serial, id.New("n"))
	return content, fmt.Sprintf("%x", md5.Sum([]byte(content)))
}

func (w *world) save(j *job, number int, serial int64) error {
	content, sum := stateFile(serial)
	return w.Runs.SaveState(w.ctx, j.token, number, func(u *state.Upload) (agentproto.StateHeader, error) {
		return agentproto.StateHeader{Serial: serial, MD5: sum}, u.ReadState(w.ctx, strings.NewReader(content))
	})
}

func (w *world) push(user *access.Caller, serial int64, force bool) error {
	content, sum := stateFile(serial)
	_, err := w.States.Create(w.ctx, user, w.ws, func(u *state.Upload) (state.Claim, error) {
		return state.Claim{Serial: &serial, MD5: sum, Force: force}, u.ReadState(w.ctx, strings.NewReader(content))
	})
	return err
}

// current returns the workspace's state, which has no ID and serial 0 if there is none.
func (w *world) current() *state.Version {
	if stateID := w.workspace().CurrentStateID; stateID != "" {
		return must.Get(state.Load(w.ctx, w.db, stateID))
	}
	return &state.Version{}
}
