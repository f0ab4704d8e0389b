package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/headland-iac/headland/internal/agent/backend"
	"github.com/headland-iac/headland/internal/agent/engine"
	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/mask"
)

// Downloads lie in the spool, out of the run's reach.
const (
	baseStateFile = "base.tfstate"
	archiveFile   = "archive.tar.gz"
)

// job is the work of one supervisor.
type job struct {
	Assignment
	*charge
	spec     agentproto.Spec
	masker   *mask.Masker
	runner   *runner
	binary   engine.Binary
	workdir  engine.Workdir
	env      environment
	holdings holdings
	evidence evidence
	// hosts and mirrored are those that the engine is to reach through the supervisor.
	hosts    []engine.Host
	mirrored []engine.MirroredHost
	// stateProviders are the addresses of those that the state names.
	stateProviders []string
	// accessTroubles wait for the log to be opened.
	accessTroubles []error
	// variablesFile is relative to the run's directory.
	variablesFile string
	// planned means that this agent still has the plan's directory.
	planned bool
	outcome agentproto.Outcome
	// opening writes the first lines of the log.
	opening sync.Once
	// diagnosing guards the outcome's diagnostics, which two streams add to.
	diagnosing sync.Mutex
}

// runJob does a job and ends all its processes. Whatever goes wrong becomes the outcome.
func runJob(assignment Assignment, c *charge) agentproto.Outcome {
	j := &job{Assignment: assignment, charge: c, masker: mask.New()}
	j.runner = &runner{policy: j.policy(j.dir), orders: j.orders}
	j.runner.warm(apart)
	var err error
	// Until this is answered, the run's directory may be another attempt's.
	if j.spec, err = j.server.Start(c.orders.interrupted); err != nil {
		j.runner.close()
		c.log.Warn("the job did not start", "error", err)
		return notStarted()
	}
	j.keepLease()
	defer j.holdings.release()
	c.log.Info("job started", "workspace", j.slug())
	err = j.work(c.orders.interrupted)
	j.conclude(err)
	j.reportFindings(err)
	if j.variablesFile != "" && j.workdir.Root.Remove(j.variablesFile) != nil {
		j.outcome.Keeps = false
	}
	if err := c.dir.clear(j.outcome.Keeps); err != nil {
		c.log.Warn("the job's directory could not be cleared", "error", err)
	}
	return j.outcome
}

func (j *job) work(ctx context.Context) (err error) {
	j.spool.LimitLog(j.spec.MaxLog)
	defer j.openLog("")
	j.runner.grace = j.spec.CancelGrace
	defer j.runner.close()
	if j.Obstacle != "" {
		return errors.New(j.Obstacle)
	}
	j.workdir.Dir = path.Join(configDir, j.spec.WorkingDirectory)
	if j.workdir.Root, j.planned, err = j.dir.open(j.spool.Job.Phase == agentproto.Apply); err != nil {
		return fmt.Errorf("making the run's directory on the agent: %w", err)
	}
	timer := time.AfterFunc(j.spec.Timeout, func() {
		j.orders.interrupt(fmt.Errorf("the %s timed out after %s: raise the workspace's %[1]s-timeout if it needs longer", j.spool.Job.Phase, j.spec.Timeout))
	})
	defer timer.Stop()
	if j.spool.Job.Phase == agentproto.Apply {
		if err := j.recallEngine(ctx); err != nil {
			return err
		}
	}

	endpoint, err := backend.Start(j.spec, j.spool, j.server, j.spool.Path(baseStateFile), j.log)
	if err != nil {
		return err
	}
	defer endpoint.Close()
	j.masker.Add(slices.Concat(secretsOf(j.spec.Variables), j.spec.FormerSecrets, likelySecrets(j.Environment), []string{endpoint.Secret, j.spec.SSHKey})...)
	if err := j.layAccess(ctx); err != nil {
		return err
	}
	leaveVaults, err := j.enterVaults(ctx)
	defer leaveVaults()
	if err != nil {
		return err
	}
	if err := j.furnish(ctx, endpoint); err != nil {
		return err
	}
	if j.spool.Job.Phase == agentproto.Plan {
		return j.explainModules(ctx, endpoint.Modules, j.plan(ctx))
	}
	return j.explainModules(ctx, endpoint.Modules, j.apply(ctx))
}

// furnish fills the run's directory with all that the engine will look for.
func (j *job) furnish(ctx context.Context, endpoint *backend.Endpoint) error {
	downloads, ctx := errgroup.WithContext(ctx)
	if j.spec.HasState {
		downloads.Go(func() error { return j.fetchState(ctx) })
	}
	if j.spool.Job.Phase == agentproto.Plan {
		downloads.Go(func() error { return j.unpackConfiguration(ctx) })
	} else if !j.planned {
		downloads.Go(func() error { return j.restorePlan(ctx) })
	}
	err := downloads.Wait()
	if err != nil {
		return err
	}
	j.buildEnvironment()
	if j.variablesFile, err = j.workdir.WriteVariables(j.spec.Variables); err != nil {
		return fmt.Errorf("writing the variables: %w", err)
	}
	j.hosts = []engine.Host{{Name: agentproto.BackendHost, URL: endpoint.OwnURL(), Token: endpoint.Secret}}
	for _, name := range append(j.serverHosts(), agentproto.GenericHost) {
		j.hosts = append(j.hosts, engine.Host{Name: name, URL: endpoint.ServerURL(), Token: endpoint.Secret})
	}
	j.mirrored = j.mirroredHosts(endpoint.Modules)
	return j.configure(nil)
}

// serverHosts adds the agent's own name for the server to those that it gives itself.
func (j *job) serverHosts() []string {
	hosts := slices.Clone(j.spec.ServerHosts)
	if address, err := url.Parse(j.Server.URL); err == nil && j.Server.Socket == "" {
		hosts = append(hosts, address.Host)
	}
	// The engines reject a whole configuration over an IPv6 address.
	hosts = slices.DeleteFunc(hosts, func(host string) bool { return strings.HasPrefix(host, "[") })
	for i, host := range hosts {
		hosts[i] = engine.HostKey(host)
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// fetch downloads an archive and hands it to unpack.
func (j *job) fetch(ctx context.Context, route string, unpack func(io.Reader) error) error {
	name := j.spool.Path(archiveFile)
	defer os.Remove(name)
	if err := j.server.Download(ctx, route, name); err != nil {
		return err
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return unpack(file)
}

// conclude turns the way in which the work ended into the outcome.
func (j *job) conclude(err error) {
	if err == nil {
		j.outcome.Result = agentproto.Succeeded
		return
	}
	j.outcome.Result, j.outcome.Keeps = agentproto.Failed, false
	failure, explained := errors.AsType[*engineFailure](err)
	if cause := context.Cause(j.orders.interrupted); cause != nil {
		if err, explained = cause, false; failure != nil && failure.killed {
			err = fmt.Errorf("%w, and the engine had to be killed", cause)
		}
	}
	switch {
	case errors.Is(err, errCanceled):
		j.outcome.Result = agentproto.Canceled
	case errors.Is(err, errShutdown) && j.spool.Job.Phase == agentproto.Plan:
		j.outcome.Incomplete = true // so that another agent tries
	}
	j.outcome.Reason = j.masker.String(sentence(err.Error()))
	switch {
	case j.outcome.Result == agentproto.Canceled:
		j.say("\n%s", j.outcome.Reason)
	case !explained || failure.killed:
		j.say("\nError: %s", j.outcome.Reason)
	}
}

func sentence(text string) string {
	return strings.ToUpper(text[:1]) + strings.TrimSuffix(text[1:], ".") + "."
}

// say adds a line of the supervisor's own to the log.
func (j *job) say(format string, args ...any) {
	fmt.Fprintln(j.spool, j.masker.String(fmt.Sprintf(format, args...)))
}

func (j *job) slug() string { return j.spec.Organization + "/" + j.spec.Workspace }
