package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/policyset"
)

// exitBlocked tells a script that the policies would stop a run, and not that trying them failed.
const exitBlocked exitCode = 2

type policyTry struct {
	Dir     string `arg:"" optional:"" default:"." type:"existingdir" help:"The directory of its policies.hcl."`
	Plan    string `placeholder:"FILE" help:"What 'show -json PLANFILE' printed, or a whole input with plan and run; - is standard input."`
	PastRun string `name:"run" placeholder:"RUN" help:"A run whose plan has finished, such as run-abc123."`
	policyset.Limits
	remote
}

func (c *policyTry) Run(ctx context.Context) error {
	if (c.Plan == "") == (c.PastRun == "") {
		return errors.New("try the policies on what? Give either --plan FILE or --run RUN")
	}
	if err := c.Check(); err != nil {
		return err
	}
	b, err := readPolicies(c.Dir)
	if err != nil {
		return err
	}
	input, err := c.input(ctx, b)
	if err != nil {
		return err
	}
	defer input.Close()
	results, err := c.Evaluate(ctx, b, input)
	if err != nil {
		return err
	}
	var text strings.Builder
	count := map[policyset.Status]int{}
	for _, r := range results {
		count[r.Status]++
		fmt.Fprintf(&text, "%s (%s): %s\n", r.Policy, r.Level, r.Status)
		for _, message := range r.Messages {
			fmt.Fprintf(&text, "  - %s\n", strings.ReplaceAll(message, "\n", "\n    "))
		}
	}
	blocks, verdict := policyset.Blocks(results), "A run would go on."
	if blocks {
		verdict = "A run would be stopped."
	}
	fmt.Fprintf(&text, "\n%d passed, %d failed, %d errored. %s", count[policyset.Passed], count[policyset.Failed], count[policyset.Errored], verdict)
	if err := printResult(c.output, results, text.String()); err != nil || !blocks {
		return err
	}
	return exitBlocked
}

func (c *policyTry) input(ctx context.Context, b policyset.Bundle) (io.ReadCloser, error) {
	if c.PastRun != "" {
		server, err := c.connect(ctx)
		if err != nil {
			return nil, err
		}
		return server.PolicyInput(ctx, c.PastRun)
	}
	name, content, err := "standard input", []byte(nil), error(nil)
	if c.Plan == "-" {
		content, err = io.ReadAll(os.Stdin)
	} else {
		name = c.Plan
		content, err = os.ReadFile(name)
	}
	if err != nil {
		return nil, err
	}
	document, hasRun, err := policyDocument(name, content)
	readsRun := func(code string) bool { return strings.Contains(code, "input.run") }
	if err == nil && !hasRun && slices.ContainsFunc(slices.Collect(maps.Values(b.Files)), readsRun) {
		fmt.Fprintln(os.Stderr, "The policies read input.run, which a plan file lacks, so they may judge a run otherwise. Try --run too.")
	}
	return io.NopCloser(strings.NewReader(document)), err
}

// policyDocument refuses what is no plan, since any policy would pass on that.
func policyDocument(name string, content []byte) (document string, hasRun bool, _ error) {
	const advice = "give what `tofu show -json PLANFILE` or `terraform show -json PLANFILE` prints"
	if bytes.HasPrefix(content, []byte("PK\x03\x04")) {
		return "", false, fmt.Errorf("%s is a binary plan, which only its engine can read: %s", name, advice)
	}
	text, err := policyset.Text(name, content)
	if err != nil {
		return "", false, err
	}
	type plan struct {
		Values  *struct{}  `json:"planned_values"`
		Changes []struct{} `json:"resource_changes"`
	}
	var top struct {
		plan
		Plan *struct{} `json:"plan"`
		Run  *struct{} `json:"run"`
	}
	switch err := json.Unmarshal([]byte(text), &top); {
	case err != nil:
		return "", false, fmt.Errorf("%s is not a plan in JSON (%w): %s", name, err, advice)
	case top.Plan != nil:
		return text, top.Run != nil, nil
	case top.Values == nil && top.Changes == nil:
		return "", false, fmt.Errorf("%s has no planned_values or resource_changes, so it is not a plan: %s", name, advice)
	}
	return `{"plan":` + text + "}", false, nil
}
