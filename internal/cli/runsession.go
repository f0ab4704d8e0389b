package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/agent/engine"
	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/client"
)

// runSession shows one run to a person, and passes on their decisions.
type runSession struct {
	server           *client.Client
	runID, workspace string
	destroy          bool
	console          io.Writer
}

// follow returns the run once it is over. When interrupted ends, the run is
// asked to stop, and is still followed to its end.
func (s *runSession) follow(ctx, interrupted context.Context) (client.Run, error) {
	fmt.Fprintf(s.console, "Run %s in %s\n\n", s.runID, s.workspace)
	defer context.AfterFunc(interrupted, func() { s.stop(ctx) })()
	if _, err := s.await(ctx, "pending"); err != nil {
		return client.Run{}, err
	}
	if err := s.server.FollowLog(ctx, s.runID, agentproto.Plan, s.console); err != nil {
		return client.Run{}, err
	}
	run, err := s.server.Run(ctx, s.runID, "")
	if err != nil {
		return run, err
	}
	if run.Actions.Confirmable {
		if err := s.ask(ctx); err != nil {
			return run, err
		}
	}
	if _, err := s.await(ctx, "confirmed"); err != nil {
		return run, err
	}
	fmt.Fprintln(s.console)
	if err := s.server.FollowLog(ctx, s.runID, agentproto.Apply, s.console); err != nil {
		return run, err
	}
	return s.server.Run(ctx, s.runID, "")
}

// await returns the run once it has left a status, and says what it waits for.
func (s *runSession) await(ctx context.Context, status string) (client.Run, error) {
	var said string
	for while := ""; ; while = status {
		run, err := s.server.Run(ctx, s.runID, while)
		if err != nil || run.Status != status {
			return run, err
		}
		if run.Reason != said {
			said = run.Reason
			fmt.Fprintln(s.console, said)
		}
	}
}

// ask waits for an answer here, or for a decision made elsewhere.
func (s *runSession) ask(ctx context.Context) error {
	question := "Do you want to perform these actions"
	if s.destroy {
		question = "Do you really want to destroy all resources"
	}
	fmt.Fprintf(s.console, "\n%s in %s?\n  Only 'yes' will be accepted to approve.\n\n  Enter a value: ", question, s.workspace)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answer, decided := make(chan string, 1), make(chan error, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // the end of input is a no
		answer <- strings.TrimSpace(strings.TrimPrefix(line, "\uFEFF"))
	}()
	go func() {
		_, err := s.await(ctx, "planned")
		decided <- err
	}()
	select {
	case err := <-decided:
		return err
	case text := <-answer:
		if text == "yes" {
			return s.act(ctx, "apply")
		}
		return s.act(ctx, "discard")
	}
}

// act leaves a run that has moved on meanwhile to speak for itself.
func (s *runSession) act(ctx context.Context, action string) error {
	err := s.server.Act(ctx, s.runID, action)
	if refusal, ok := errors.AsType[*client.Refusal](err); ok && refusal.Status == http.StatusConflict {
		return nil
	}
	return err
}

func (s *runSession) stop(ctx context.Context) {
	fmt.Fprintln(os.Stderr, "\nStopping the run. Interrupt again to leave without waiting for it.")
	// Whichever of the two its status allows.
	if err := errors.Join(s.act(ctx, "cancel"), s.act(ctx, "discard")); err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "headland: the run could not be stopped:", err)
	}
}

// lossy is an output whose failure is no reason to stop.
type lossy struct{ w io.Writer }

func (l lossy) Write(p []byte) (int, error) {
	_, _ = l.w.Write(p)
	return len(p), nil
}

// plainWriter removes colours, also when one's code is split between writes.
type plainWriter struct {
	w    io.Writer
	held []byte
}

// maxEscape is longer than any colour's code.
const maxEscape = 16

func (p *plainWriter) Write(data []byte) (int, error) {
	text := engine.Plain(slices.Concat(p.held, data))
	p.held = nil
	if i := bytes.LastIndexByte(text, 0x1b); i >= 0 && len(text)-i < maxEscape && !bytes.ContainsRune(text[i:], '\n') {
		text, p.held = text[:i], text[i:]
	}
	_, err := p.w.Write(text)
	return len(data), err
}
