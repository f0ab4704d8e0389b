package engine

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/mask"
)

// event is one line of `apply -json` or `plan -json`.
type event struct {
	Type    string `json:"type"`
	Message string `json:"@message"`
	Hook    struct {
		Resource struct {
			Address string `json:"addr"`
		} `json:"resource"`
		Action      agentproto.Action `json:"action"`
		ID          string            `json:"id_value"`
		Provisioner string            `json:"provisioner"`
		Output      string            `json:"output"`
	} `json:"hook"`
	Diagnostic diagnostic `json:"diagnostic"`
	Changes    struct {
		Add, Change, Remove, Import int
		Operation                   string
	} `json:"changes"`
	Outputs map[string]struct {
		Sensitive bool            `json:"sensitive"`
		Value     json.RawMessage `json:"value"`
	} `json:"outputs"`
}

// Narrator turns the events of `apply -json` into the text that the engine
// would have printed, which is all that `backend "remote"` can show, and into
// the entries of a ledger.
type Narrator struct {
	Text   io.Writer
	Colour bool
	// Masker is for provisioners' output. The rest of Text is the caller's to mask.
	Masker *mask.Masker
	Record func(agentproto.LedgerEntry)
	// Diagnosed, if set, gets each error and warning, unmasked.
	Diagnosed func(agentproto.Diagnostic)
	// Planning is for the events of a plan. Its text has no diff, and it has no ledger.
	Planning bool

	// Changes counts what has been done so far.
	Changes agentproto.Changes
	// FirstError sums up the first error, if there was one.
	FirstError string
	// Incomplete means that the state may lack something that was done.
	Incomplete bool

	// underWay has the IDs of the steps that have started and not ended.
	underWay map[step]string
	// failed has the steps that errored, by address.
	failed map[string]agentproto.LedgerEntry
	// provisioners are those that are running, by their resource's address.
	provisioners map[string]*provisioner
}

type step struct {
	address string
	action  agentproto.Action
}

// Line takes in one line of the engine's output.
func (n *Narrator) Line(line []byte) {
	var e event
	if json.Unmarshal(line, &e) != nil || e.Type == "" {
		fmt.Fprintf(n.Text, "%s", line)
		return
	}
	switch e.Type {
	case "version", "planned_change", "resource_drift", "refresh_complete":
	case "refresh_start":
		fmt.Fprintln(n.Text, n.paint(bold, e.Message))
	case "apply_errored":
		n.step(e, agentproto.Errored)
	case "apply_start":
		n.step(e, agentproto.Started)
		fmt.Fprintln(n.Text, n.paint(bold, e.Message))
	case "apply_complete":
		n.step(e, agentproto.Completed)
		fmt.Fprintln(n.Text, n.paint(bold, e.Message))
	case "provision_progress":
		n.provisioned(e)
	case "provision_complete", "provision_errored":
		n.endProvisioner(e.Hook.Resource.Address)
	case "diagnostic":
		if e.Diagnostic.Severity == "error" && n.FirstError == "" {
			n.FirstError = e.Diagnostic.Summary
		}
		n.reopenIfUnknown(e.Diagnostic)
		n.diagnose(e.Diagnostic)
		if n.Diagnosed != nil {
			n.Diagnosed(e.Diagnostic.data())
		}
	case "change_summary":
		if e.Changes.Operation != "plan" && !n.Planning {
			n.Changes = agentproto.Changes{Add: e.Changes.Add, Change: e.Changes.Change, Destroy: e.Changes.Remove, Import: e.Changes.Import}
			fmt.Fprintf(n.Text, "\n%s\n", n.paint(boldGreen, e.Message))
		}
	case "outputs":
		n.outputs(e)
	default:
		fmt.Fprintln(n.Text, e.Message)
	}
}

func (n *Narrator) step(e event, stage agentproto.Stage) {
	count := map[agentproto.Action]*int{agentproto.Create: &n.Changes.Add, agentproto.Update: &n.Changes.Change, agentproto.Delete: &n.Changes.Destroy}[e.Hook.Action]
	if count == nil || n.Planning {
		return // a read changes nothing
	}
	if stage == agentproto.Completed {
		*count++
	}
	s := step{e.Hook.Resource.Address, e.Hook.Action}
	// An object that is gone, or whose change failed, is named only at the start.
	id := cmp.Or(e.Hook.ID, n.underWay[s])
	if n.underWay == nil {
		n.underWay, n.failed = map[step]string{}, map[string]agentproto.LedgerEntry{}
	}
	if stage == agentproto.Started {
		n.underWay[s] = id
	} else {
		delete(n.underWay, s)
	}
	entry := agentproto.LedgerEntry{Address: s.address, Action: s.action, Stage: stage, ID: id}
	if stage == agentproto.Errored {
		n.failed[s.address] = entry
	}
	n.Record(entry)
}

// reopenIfUnknown looks for the errors after which the engine does not know what
// became of a resource. It gives them no code, so their titles have to do.
func (n *Narrator) reopenIfUnknown(d diagnostic) {
	switch d.Summary {
	case "Failed to save state":
		n.Incomplete = true
	case "Plugin did not respond", "Plugin error", "Request cancelled":
		// The provider died in mid-call. Not every engine says during which.
		for address, entry := range n.failed {
			if d.Address == "" || d.Address == address {
				entry.Stage, n.Incomplete = agentproto.Started, true
				n.Record(entry)
				delete(n.failed, address)
			}
		}
	}
}

func (n *Narrator) outputs(e event) {
	if len(e.Outputs) == 0 || n.Planning {
		return
	}
	fmt.Fprintf(n.Text, "\n%s\n\n", n.paint(boldGreen, "Outputs:"))
	for _, name := range slices.Sorted(maps.Keys(e.Outputs)) {
		text := "<sensitive>"
		if output := e.Outputs[name]; !output.Sensitive {
			text = formatValue(output.Value)
		}
		fmt.Fprintf(n.Text, "%s = %s\n", name, text)
	}
}

func formatValue(raw json.RawMessage) string {
	var value ctyjson.SimpleJSONValue
	if value.UnmarshalJSON(raw) != nil {
		return string(raw)
	}
	return strings.TrimSpace(string(hclwrite.Format(hclwrite.TokensForValue(value.Value).Bytes())))
}

type style string

const (
	bold       style = "1"
	red        style = "31"
	yellow     style = "33"
	boldGreen  style = "1;32"
	boldPrefix       = bold + ";"
)

func (n *Narrator) paint(s style, text string) string {
	if !n.Colour {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}
