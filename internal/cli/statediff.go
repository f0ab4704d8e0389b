package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/platform/prose"
	"github.com/headland-iac/headland/internal/statefile"
	"github.com/headland-iac/headland/internal/valuediff"
)

type stateDiff struct {
	From string `arg:"" optional:"" help:"A serial, an identifier or current. Default: the version before the current one."`
	To   string `arg:"" optional:"" help:"The same. Default: current."`
	inWorkspace
}

func (c *stateDiff) Run(ctx context.Context) error {
	server, w, err := c.open(ctx)
	if err != nil {
		return err
	}
	to, err := findVersion(ctx, server, w, c.To)
	var from client.StateVersion
	if err == nil && c.From != "" {
		from, err = findVersion(ctx, server, w, c.From)
	}
	if err != nil {
		return err
	}
	diff, err := server.StateDiff(ctx, from.ID, to.ID)
	if err != nil {
		return err
	}
	start := "no state"
	if diff.FromSerial != nil {
		start = fmt.Sprint("serial ", *diff.FromSerial)
	}
	counts := map[valuediff.Action]int{}
	var parts []string
	for _, change := range diff.Resources {
		counts[change.Action]++
		parts = append(parts, describeChange("", change))
	}
	for _, change := range diff.Outputs {
		parts = append(parts, describeChange("output.", change))
	}
	parts = append(parts, when(diff.Truncated, "Some changes were too large to show with their values."),
		fmt.Sprintf("From %s to serial %d: %s added, %d changed, %d removed; %s changed.", start, diff.ToSerial,
			prose.Count(counts[valuediff.Added], "resource"), counts[valuediff.Changed], counts[valuediff.Removed], prose.Count(len(diff.Outputs), "output")))
	return printResult(c.output, diff, phrase("\n\n", parts...))
}

func describeChange(prefix string, change statefile.Change) string {
	label := phrase(" ", prefix+change.Name, when(change.Deposed != "", "(deposed "+change.Deposed+")"), when(change.Status != "", "("+change.Status+")"), when(prefix != "", "="))
	var text strings.Builder
	_ = change.Diff.WriteText(&text, label) // a Builder cannot fail
	return strings.TrimSuffix(text.String(), "\n")
}
