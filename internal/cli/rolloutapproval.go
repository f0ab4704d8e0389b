package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/cli/console"
	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/permalink"
)

// maxDepartures is how many differences from a reviewed plan are listed.
const maxDepartures = 50

func (s *rolloutSession) undecided(step client.Step) bool {
	return step.State == "needs_approval" && s.run(step).askedAt != step.RunStatus
}

// decide asks about a step's plan, or says where someone can.
func (s *rolloutSession) decide(ctx context.Context, step client.Step, stop <-chan struct{}) error {
	s.run(step).askedAt = step.RunStatus
	elsewhere := fmt.Sprintf("approve it with `headland runs apply %s`, or at %s%s",
		step.RunID, s.server.Address(), permalink.Run(s.rollout.Organization, step.Workspace, step.RunID))
	if step.RunStatus == awaitingOverride {
		s.board.Say(step.Workspace, fmt.Sprintf("override it with `headland runs override %s --reason TEXT`", step.RunID))
		return nil
	}
	if s.keyboard == nil {
		s.board.Say(step.Workspace, elsewhere)
		return nil
	}
	var action string
	err := s.board.Hold(func(screen io.Writer, whole func(*console.Lane) bool) (err error) {
		if plan := s.run(step).plan; plan.failed || !whole(plan.lane) {
			fmt.Fprintf(screen, "\nThe plan for %s:\n\n", step.Workspace)
			if err := s.server.FollowLog(ctx, step.RunID, agentproto.Plan, screen); err != nil {
				return err
			}
		}
		if err := s.showDepartures(ctx, step, screen); err != nil {
			return err
		}
		action, err = s.ask(ctx, step, screen, stop)
		fmt.Fprintln(screen)
		return err
	})
	if err != nil || action == "" {
		return err
	}
	// A run trigger can take a rollout into a workspace where its starter may only look.
	if err = act(ctx, s.server, step.RunID, action); client.Refused(err, http.StatusForbidden) {
		s.board.Say(step.Workspace, fmt.Sprintf("%v; someone who may has to %s", err, elsewhere))
		return nil
	}
	return err
}

func (s *rolloutSession) showDepartures(ctx context.Context, step client.Step, screen io.Writer) error {
	if step.Comparison != "different" {
		return nil
	}
	departures, err := s.server.Departures(ctx, step.RunID)
	if err != nil {
		return err
	}
	fmt.Fprint(screen, "\nThis plan differs from the one that was reviewed:\n")
	for _, d := range departures[:min(len(departures), maxDepartures)] {
		fmt.Fprintln(screen, " ", d.Summary)
	}
	if rest := len(departures) - maxDepartures; rest > 0 {
		fmt.Fprintf(screen, "  and %d more\n", rest)
	}
	return nil
}

// ask returns what to do with a step's run. That is nothing if it was decided
// elsewhere meanwhile, or if the rollout is to stop.
func (s *rolloutSession) ask(ctx context.Context, step client.Step, screen io.Writer, stop <-chan struct{}) (string, error) {
	answers := s.keyboard.listen()
	fmt.Fprint(screen, "\n", prompt(fmt.Sprintf("Do you want to perform these actions in %s/%s?", s.rollout.Organization, step.Workspace)))
	waits := func(now client.Step) bool { return now.RunID == step.RunID && now.State == step.State }
	for slices.ContainsFunc(s.rollout.Steps, waits) {
		select {
		case yes := <-answers:
			if yes {
				return "apply", nil
			}
			return "discard", nil
		case news := <-s.news:
			if err := s.take(news); err != nil {
				return "", err
			}
		case <-stop:
			return "", nil
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
	fmt.Fprint(screen, "\nIt was decided elsewhere.\n")
	return "", nil
}

// keyboard gives answers to one question after another.
type keyboard struct{ answers chan bool }

// listen is called before each question. It drops what was typed since the last,
// which was meant for another plan. After the end of input, every answer is no.
func (k *keyboard) listen() <-chan bool {
	if k.answers == nil {
		k.answers = make(chan bool, 1)
		go k.read()
		return k.answers
	}
	select {
	case <-k.answers:
	default:
	}
	return k.answers
}

// read lasts as long as the process, since a read of a terminal cannot be called off.
func (k *keyboard) read() {
	defer close(k.answers)
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		select {
		case k.answers <- isYes(lines.Text()):
		default:
		}
	}
}
