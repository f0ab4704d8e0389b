// Package opa is the process in which policies are compiled and evaluated. It is
// the only importer of OPA, and nothing but the binary's entry imports it.
package opa

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"syscall"
	"time"
	_ "time/tzdata" // no file can be opened for a zone

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"

	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/prose"
	"github.com/headland-iac/headland/internal/policyset"
)

// What a set says is kept with the run, and shown in its log.
const (
	maxMessages = 100
	maxMessage  = 2000
	maxSaid     = 1 << 20
)

// Main answers the policyset.Request on standard input.
func Main() error {
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	var request policyset.Request
	if err := in.Decode(&request); err != nil {
		return fmt.Errorf("%s is started by headland, and cannot be run by hand: %w", policyset.Subcommand, err)
	}
	if err := confine(request.Limits); err != nil {
		return err
	}
	ctx := context.Background()
	queries, faults := prepare(ctx, request.Bundle)
	if len(faults) > 0 {
		return out.Encode(policyset.Answer{Status: policyset.Errored, Messages: faults})
	}
	if !request.Evaluate {
		return out.Encode(policyset.Answer{Status: policyset.Passed})
	}
	input, err := ast.ValueFromReader(io.MultiReader(in.Buffered(), os.Stdin))
	if err != nil {
		return out.Encode(errored("the input is not valid JSON: %v", err))
	}
	err = out.Encode(policyset.Answer{Status: policyset.Passed})
	for _, query := range queries {
		err = errs.First(err, out.Encode(evaluate(ctx, query, input, maxSaid/len(queries))))
	}
	return err
}

// confine ends the process at its limits, and takes away its means to open a file
// or a socket, as a $ref in a JSON schema would have it do.
func confine(limits policyset.Limits) error {
	debug.SetMemoryLimit(int64(limits.PolicyMemory) * 8 / 10) // or garbage would count
	// The first timer opens the runtime's poller, while that can still be done.
	time.AfterFunc(limits.PolicyTimeout, func() { os.Exit(policyset.ExitTime) })
	go func() {
		memory := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
		for range time.Tick(5 * time.Millisecond) {
			if metrics.Read(memory); memory[0].Value.Uint64()-memory[1].Value.Uint64() > uint64(limits.PolicyMemory) {
				os.Exit(policyset.ExitMemory)
			}
		}
	}()
	return syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{})
}

// evaluate follows HCP Terraform: a policy passes if its query returns an empty array or set.
func evaluate(ctx context.Context, query rego.PreparedEvalQuery, input ast.Value, room int) policyset.Answer {
	results, err := query.Eval(ctx, rego.EvalParsedInput(input))
	switch {
	case err != nil:
		return errored("%v", err)
	case len(results) == 0:
		return errored("the query is undefined: check its package and rule against the Rego")
	case len(results) > 1 || len(results[0].Expressions) != 1:
		return errored("the query has several results, and must have one: an array or a set")
	}
	value := results[0].Expressions[0].Value
	violations, ok := value.([]any)
	if !ok {
		return errored("the query must return an array or a set, which is empty if the policy passes, and returned %.100s", asJSON(value))
	}
	answer := policyset.Answer{Status: policyset.Passed}
	for i, violation := range violations {
		if answer.Status = policyset.Failed; i == maxMessages || room <= 0 {
			answer.Messages = append(answer.Messages, fmt.Sprintf("and %d more", len(violations)-i))
			break
		}
		message, ok := violation.(string)
		if !ok {
			message = asJSON(violation)
		}
		answer.Messages, room = append(answer.Messages, clip(message)), room-min(len(message), maxMessage)
	}
	return answer
}

func errored(format string, args ...any) policyset.Answer {
	return policyset.Answer{Status: policyset.Errored, Messages: []string{clip(fmt.Sprintf(format, args...))}}
}

func asJSON(value any) string {
	text, _ := json.Marshal(value) // it came from JSON
	return string(text)
}

func clip(message string) string { return errs.Scrub(prose.Clip(message, maxMessage)) }
