package explain

import (
	"fmt"
	"slices"

	"github.com/headland-iac/headland/internal/agentproto"
)

// faults are warnings about rules that panicked, so that nobody takes a rule's
// silence for its approval.
type faults []finding

// contain runs a rule. Rules read whatever a stranger wrote, and one that trips
// over it must not cost the others their findings.
func (all *faults) contain(rule string, run func()) {
	defer func() {
		fault := recover()
		if fault == nil {
			return
		}
		f := finding{
			Rule: "rule-failed", Severity: agentproto.Warning,
			Cause: fmt.Sprintf("Headland's rule %s failed, so its findings are missing: %.200s.", rule, fmt.Sprint(fault)),
			Fix:   "This is a fault in Headland, and not in the configuration. Please report it.",
		}
		if !slices.Contains(*all, f) {
			*all = append(*all, f)
		}
	}()
	run()
}
