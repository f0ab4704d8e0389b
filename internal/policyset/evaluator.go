package policyset

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/size"
)

// Subcommand is the argument on which the binary must call opa.Main.
const Subcommand = "evaluate-policies"

// The exit codes with which the child ends itself.
const (
	ExitTime   = 71
	ExitMemory = 72
)

// Limits bound the work on one set. Its tags are those of the command line.
type Limits struct {
	PolicyTimeout time.Duration `group:"Limits" default:"30s" help:"How long the evaluation of one policy set may take."`
	PolicyMemory  size.Bytes    `group:"Limits" default:"1GB" help:"The memory for the evaluation of one policy set."`
}

// Check refuses limits within which nothing could pass.
func (l Limits) Check() error {
	if l.PolicyTimeout <= 0 || l.PolicyMemory < 64*size.MB {
		return errors.New("--policy-timeout must be above zero, and --policy-memory at least 64MB")
	}
	return nil
}

// Request is what the child reads first. If it is to Evaluate, the input document follows.
type Request struct {
	Bundle   Bundle
	Limits   Limits
	Evaluate bool
}

// Answer is what the child writes: one for the compilation, then one for each policy.
type Answer struct {
	Status   Status
	Messages []string
}

// Compile refuses a bundle that cannot be evaluated, with file and line.
func (l Limits) Compile(ctx context.Context, b Bundle) error {
	_, _, err := l.ask(ctx, Request{Bundle: b, Limits: l}, strings.NewReader(""))
	return err
}

// Evaluate returns a result for each of a bundle's policies, given a JSON document.
// It returns an errs.Error if the bundle does not compile or input is no JSON.
func (l Limits) Evaluate(ctx context.Context, b Bundle, input io.Reader) ([]Result, error) {
	answers, ending, err := l.ask(ctx, Request{Bundle: b, Limits: l, Evaluate: true}, input)
	if err != nil {
		return nil, err
	}
	results := make([]Result, len(b.Policies))
	for i, p := range b.Policies {
		switch {
		case i < len(answers):
			results[i] = p.result(answers[i].Status, answers[i].Messages...)
		case i == len(answers):
			results[i] = p.result(Errored, "the evaluation "+ending)
		default:
			results[i] = p.result(Errored, fmt.Sprintf("it was not evaluated, because the set was stopped at %q", b.Policies[len(answers)].Name))
		}
	}
	return results, nil
}

// ask returns the answers for as many policies as the child got to, and why it ended.
func (l Limits) ask(ctx context.Context, request Request, input io.Reader) (answers []Answer, ending string, _ error) {
	self, err := os.Executable()
	if err != nil {
		return nil, "", err
	}
	head, err := json.Marshal(request)
	if err != nil {
		return nil, "", err
	}
	// The child keeps its own time, so that it ends even if it is orphaned.
	patient, cancel := context.WithTimeout(ctx, l.PolicyTimeout+10*time.Second)
	defer cancel()
	var output bytes.Buffer
	source := &watched{Reader: input}
	child := exec.CommandContext(patient, self, Subcommand)
	// It gets none of the server's secrets, and a second thread with which to watch the first.
	child.Env, child.Stdin, child.Stdout = []string{"GOMAXPROCS=2"}, io.MultiReader(bytes.NewReader(head), source), &output
	if err := child.Start(); err != nil {
		return nil, "", fmt.Errorf("starting the evaluator of policies: %w", err)
	}
	_ = child.Wait() // its state tells more
	if err := cmp.Or(ctx.Err(), source.err); err != nil {
		return nil, "", fmt.Errorf("evaluating policies: %w", err)
	}
	switch code := child.ProcessState.ExitCode(); {
	case code == ExitTime, patient.Err() != nil:
		ending = fmt.Sprintf("did not finish within %s (--policy-timeout)", l.PolicyTimeout)
	case code == ExitMemory:
		ending = fmt.Sprintf("needed more than %s of memory (--policy-memory)", l.PolicyMemory)
	case toldToStop(child.ProcessState):
		return nil, "", fmt.Errorf("the evaluator of policies was stopped (%s)", child.ProcessState)
	default:
		ending = fmt.Sprintf("ended unexpectedly (%s)", child.ProcessState)
	}
	for decoder := json.NewDecoder(&output); ; {
		var answer Answer
		if decoder.Decode(&answer) != nil {
			break
		}
		answers = append(answers, answer)
	}
	switch {
	case len(answers) == 0:
		return nil, "", errs.New(errs.Invalid, "loading the policies and their input %s", ending)
	case answers[0].Status != Passed:
		return nil, "", errs.New(errs.Invalid, "%s", strings.Join(answers[0].Messages, "; "))
	}
	return answers[1:], ending, nil
}

// toldToStop recognises a shutdown: a service manager or a terminal signals the
// child along with the server, which may not have noticed yet.
func toldToStop(state *os.ProcessState) bool {
	status, ok := state.Sys().(syscall.WaitStatus)
	return ok && status.Signaled() && (status.Signal() == syscall.SIGTERM || status.Signal() == syscall.SIGINT)
}

// watched tells a failing input, which is worth another try, from a failing child.
type watched struct {
	io.Reader
	err error
}

func (w *watched) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if err != io.EOF { // an error that wraps io.EOF is a failure
		w.err = err
	}
	return n, err
}
