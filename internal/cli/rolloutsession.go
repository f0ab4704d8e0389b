package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/cli/console"
	"github.com/headland-iac/headland/internal/client"
)

// rolloutDisplay is the flags of a command that follows a rollout.
type rolloutDisplay struct {
	Quiet bool `short:"q" help:"Print each workspace's states, and no logs."`
	logDisplay
}

func (d rolloutDisplay) session(server *client.Client, o output) *rolloutSession {
	screen := d.screen(o)
	return &rolloutSession{
		server: server.Patient(), output: o, quiet: d.Quiet, board: &console.Board{W: screen.W, Colours: screen.Colours},
		said: map[string]string{}, runs: map[string]*followedRun{}, news: make(chan rolloutNews),
	}
}

// rolloutSession shows one rollout to a person, and passes on their decisions.
// One goroutine owns it. Others only fetch the news, and copy logs to the board.
type rolloutSession struct {
	server *client.Client
	output output
	quiet  bool
	board  *console.Board
	// keyboard is nil if nobody can be asked.
	keyboard *keyboard

	// rollout is the latest that came from news.
	rollout client.Rollout
	news    chan rolloutNews
	// said is the last line about each workspace.
	said map[string]string
	runs map[string]*followedRun
}

type rolloutNews struct {
	rollout client.Rollout
	err     error
}

// followedRun is what a session has done about a step's run.
type followedRun struct {
	plan, apply followedLog
	// past means that it ended before the session began.
	past, stopped bool
	// askedAt is the status in which the person was last asked about it.
	askedAt string
}

// followedLog is a log on its way to the board. Its zero value has not been asked for.
type followedLog struct {
	lane  *console.Lane
	ended chan struct{}
	// failed may be read once it has ended.
	failed bool
}

func (s *rolloutSession) run(step client.Step) *followedRun {
	if s.runs[step.RunID] == nil {
		s.runs[step.RunID] = &followedRun{}
	}
	return s.runs[step.RunID]
}

// underWay reports whether a step has a run that is not over.
func underWay(step client.Step) bool {
	return slices.Contains([]string{"queued", "planning", "needs_approval", "applying"}, step.State)
}

// after leaves out the logs of the runs that are over in r.
func (s *rolloutSession) after(r client.Rollout) *rolloutSession {
	for _, step := range r.Steps {
		s.run(step).past = !underWay(step)
	}
	return s
}

// conduct follows a rollout that the command has set going, and so may stop.
func (s *rolloutSession) conduct(r client.Rollout) error {
	// Its runs must not be left holding their workspaces. So a closed terminal or
	// pipe only loses the output, and reads as a "no".
	interrupted, abandoned := stopSignals()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE)
	if console.IsTerminal(os.Stdin) {
		s.keyboard = new(keyboard)
	}
	if err := s.follow(abandoned, r, interrupted.Done()); err != nil {
		return fmt.Errorf("stopped following the rollout (%w); it may go on: see `headland rollout show %s`", err, r.ID)
	}
	return s.report()
}

// watch follows a rollout that is not the command's to stop.
func (s *rolloutSession) watch(r client.Rollout) error {
	interrupted, _ := stopSignals()
	switch err := s.follow(interrupted, r, nil); {
	case err == nil:
		return s.report()
	case interrupted.Err() != nil:
		note("\nThe rollout goes on. Come back with `headland rollout watch %s`.", r.ID)
		return exitInterrupted
	default:
		return fmt.Errorf("stopped following the rollout (%w): go on with `headland rollout watch %s`", err, r.ID)
	}
}

func (s *rolloutSession) report() error {
	return cmp.Or(printResult(s.output, s.rollout, "\n"+describeRollout(s.rollout)), rolloutExit(s.rollout))
}

// follow returns once the rollout is over. Once stop is closed, it ends every run that it sees.
func (s *rolloutSession) follow(ctx context.Context, r client.Rollout, stop <-chan struct{}) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.introduce(r)
	go s.fetchNews(ctx, r)
	for stopping := false; ; {
		if !stopping && isClosed(stop) {
			note("\nStopping the rollout's runs. Interrupt again to leave without waiting for them.")
			stopping, stop = true, nil
		}
		if stopping {
			s.stopRuns(ctx)
		}
		if err := s.show(ctx); err != nil || s.rollout.Status != "running" {
			return err
		}
		var err error
		if i := slices.IndexFunc(s.rollout.Steps, s.undecided); i >= 0 && !stopping {
			err = s.decide(ctx, s.rollout.Steps[i], stop)
		} else {
			select {
			case news := <-s.news:
				err = s.take(news)
			case <-stop:
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		if err != nil {
			return err
		}
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (s *rolloutSession) introduce(r client.Rollout) {
	s.rollout = r
	for _, step := range r.Steps {
		s.board.Width = max(s.board.Width, len(step.Workspace))
	}
	subject := phrase(", ", phrase(" at ", r.Repository, shortCommit(r)), when(r.Request != 0, fmt.Sprintf("request %d", r.Request)))
	fmt.Fprint(s.board.W, console.Clean(fmt.Sprintf("Rollout %s: %s of %s\n%s\n\n", r.ID, r.Kind, subject, phrase("\n", r.URL, describeHidden(r)))))
}

// fetchNews sends each revision after r's. The server holds each call until there is one.
func (s *rolloutSession) fetchNews(ctx context.Context, r client.Rollout) {
	for news := (rolloutNews{rollout: r}); news.err == nil; {
		news.rollout, news.err = s.server.Rollout(ctx, r.ID, news.rollout.Revision)
		select {
		case s.news <- news:
		case <-ctx.Done():
			return
		}
	}
}

func (s *rolloutSession) take(news rolloutNews) error {
	if news.err == nil {
		s.rollout = news.rollout
	}
	return news.err
}

// show prints what is new of each step.
func (s *rolloutSession) show(ctx context.Context) error {
	for _, step := range s.rollout.Steps {
		if err := s.showLogs(ctx, step); err != nil {
			return err
		}
		line := phrase(": ", phrase(" ", strings.ReplaceAll(step.State, "_", " "), when(step.State != "applying", stepCounts(step))), stepReason(step))
		if s.said[step.WorkspaceID] != line {
			s.said[step.WorkspaceID] = line
			s.board.Say(step.Workspace, line)
		}
	}
	return nil
}

// showLogs starts on the log of a phase that has begun, and waits for the rest of
// one that is over, so that an outcome comes after the lines that led to it.
func (s *rolloutSession) showLogs(ctx context.Context, step client.Step) error {
	run := s.run(step)
	if s.quiet || run.past || step.RunID == "" || step.State == "queued" {
		return nil
	}
	if step.RunStatus == "planning" {
		s.copyLog(ctx, step, agentproto.Plan, &run.plan)
		return nil
	}
	<-s.copyLog(ctx, step, agentproto.Plan, &run.plan)
	switch {
	case step.RunStatus == "applying":
		s.copyLog(ctx, step, agentproto.Apply, &run.apply)
	case !underWay(step) && s.rollout.Kind == "apply" && step.Planned != nil:
		<-s.copyLog(ctx, step, agentproto.Apply, &run.apply)
	}
	return ctx.Err()
}

// copyLog starts to copy a log, unless it has. The channel closes at its end.
func (s *rolloutSession) copyLog(ctx context.Context, step client.Step, phase agentproto.Phase, log *followedLog) <-chan struct{} {
	if log.lane == nil {
		log.lane, log.ended = s.board.Lane(step.Workspace), make(chan struct{})
		go func() {
			defer close(log.ended)
			err := s.server.FollowLog(ctx, step.RunID, phase, log.lane)
			log.lane.Flush()
			// One log is no reason to leave the rollout.
			if err != nil && ctx.Err() == nil {
				log.failed = true
				s.board.Say(step.Workspace, fmt.Sprintf("the rest of the %s's log cannot be read: %v", phase, err))
			}
		}()
	}
	return log.ended
}

// stopRuns asks each run to stop, which halts what depends on it. One that had
// got too far lets its dependents start, and those are stopped in their turn.
func (s *rolloutSession) stopRuns(ctx context.Context) {
	// The last first, or a run that is stopped would free an agent for the next.
	for _, step := range slices.Backward(s.rollout.Steps) {
		if run := s.run(step); underWay(step) && !run.stopped {
			run.stopped = true
			// Whichever of the two its status allows.
			err := errors.Join(act(ctx, s.server, step.RunID, "cancel"), act(ctx, s.server, step.RunID, "discard"))
			if err != nil && ctx.Err() == nil {
				note("headland: the run in %s could not be stopped: %v", step.Workspace, err)
			}
		}
	}
}
