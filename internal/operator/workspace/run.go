package workspace

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/headland-iac/headland/api/workspace/v1alpha1"
	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/operator/condition"
	"github.com/headland-iac/headland/internal/permalink"
)

const maxRetryDelay = time.Hour

func succeeded(r client.Run) bool { return r.Status == "applied" || r.Status == "planned_and_finished" }
func calledOff(r client.Run) bool { return r.Status == "canceled" || r.Status == "discarded" }
func failed(r client.Run) bool    { return r.Status == "errored" }
func underWay(r client.Run) bool  { return r.ID != "" && !succeeded(r) && !calledOff(r) && !failed(r) }

func (p *pass) readRuns(ctx context.Context) (err error) {
	if p.progress.RunID != "" {
		if p.own, err = p.server.Run(ctx, p.progress.RunID, ""); client.Refused(err, http.StatusNotFound) {
			p.progress.RunID, p.progress.Inputs = "", "" // as after a restore of the server
		} else if err != nil {
			return err
		}
	}
	p.newest = p.own
	if current := p.workspace.RunID; current != "" && current != p.own.ID && !underWay(p.own) {
		other, err := p.server.Run(ctx, current, "")
		if err != nil {
			return err
		}
		if !other.CreatedAt.Before(p.own.CreatedAt) {
			p.newest = other
		}
	}
	p.object.Status.RunID, p.object.Status.RunStatus = p.newest.ID, p.newest.Status
	return nil
}

// verdict is the run that says how the infrastructure stands. One of somebody else's that was
// called off does not, and one that applied only a part does not make up for a failure.
func (p *pass) verdict() client.Run {
	partial := p.newest.RefreshOnly || len(p.newest.Targets) > 0
	if calledOff(p.newest) || partial && succeeded(p.newest) && !succeeded(p.own) {
		return p.own
	}
	return p.newest
}

// drive starts a run if one is owed, and returns nil once the last has succeeded.
func (p *pass) drive(ctx context.Context, in *inputs) error {
	if in.Configuration != "" {
		if err := p.showConfiguration(ctx, in.Configuration); err != nil {
			return err
		}
	}
	changed := p.progress.Inputs != in.digest()
	if !changed && !underWay(p.newest) {
		var err error
		if changed, err = p.drifted(ctx, in.Variables); err != nil {
			return err
		}
	}
	if changed && p.progress.Inputs != "" {
		p.progress.Failures = 0
	}
	switch run := p.verdict(); {
	// While a run is owed, one that looks like somebody else's may be that very run.
	case changed && run.Actions.Discardable && (run.ID == p.own.ID || p.progress.Inputs != ""):
		if err := p.server.Act(ctx, run.ID, "discard", "The object has changed."); err != nil {
			return err
		}
	case underWay(p.own), !changed && underWay(run):
		return cmp.Or(p.discardForgotten(ctx), p.await(ctx, run))
	case changed:
	case succeeded(run):
		p.progress.Failures, p.progress.RetryAt = 0, nil
		return nil
	default:
		if err := p.awaitRetry(ctx, run, in); err != nil {
			return err
		}
	}
	return p.start(ctx, in, false)
}

// discardForgotten makes way for the object's run, if it waits behind a plan that an
// operator ordered just before it died, for inputs that have changed since.
func (p *pass) discardForgotten(ctx context.Context) error {
	if p.own.Status != "pending" || p.workspace.RunID == "" || p.workspace.RunID == p.own.ID {
		return nil
	}
	ahead, err := p.server.Run(ctx, p.workspace.RunID, "")
	if err != nil || !ahead.Actions.Confirmable && !ahead.Actions.Approvable && !ahead.Actions.Overridable || ahead.Message != p.own.Message {
		return err
	}
	return p.server.Act(ctx, ahead.ID, "discard", "The object has changed.")
}

// start gives the workspace its inputs, unless they are nil, and orders a run.
func (p *pass) start(ctx context.Context, in *inputs, destroy bool) error {
	// Other inputs may hide other outputs, even of the same state.
	p.progress.Inputs, p.progress.StateVersionID = "", ""
	if err := p.save(ctx); err != nil {
		return err
	}
	order, digest := client.RunOrder{Message: "Applying " + p.object.Namespace + "/" + p.object.Name, Destroy: destroy}, "kept"
	if in != nil {
		if err := p.provide(ctx, in); err != nil {
			return err
		}
		digest = in.digest()
	}
	if destroy {
		order.Message = "Destroying " + p.object.Namespace + "/" + p.object.Name
	}
	order.Key = fmt.Sprint(p.object.UID, " ", p.progress.Runs+1, " ", digest, " ", destroy)
	if manual := p.object.Spec.ManualApproval; manual != nil {
		order.AutoApply = new(!*manual)
	}
	run, err := p.server.OrderRun(ctx, p.workspace.ID, order)
	if client.Refused(err, http.StatusUnprocessableEntity) && p.object.Spec.VCS != nil && !destroy && p.workspace.ConfigurationID == "" {
		fetching := condition.Wait("Fetching", "Waiting for the first commit of %s. %s", p.object.Spec.VCS.RepoIdentifier, p.workspace.Trouble)
		fetching.After = 0 // with backoff, since nothing announces it
		return fetching
	} else if err != nil {
		return err
	}
	p.own, p.newest = run, run
	p.progress.Inputs, p.progress.Runs, p.progress.RunID, p.progress.Destroying, p.progress.RetryAt = digest, p.progress.Runs+1, run.ID, destroy, nil
	p.progress.Rerun = p.object.Annotations[api.RerunAnnotation]
	p.object.Status.RunID, p.object.Status.RunStatus, p.object.Status.ConfigVersionID = run.ID, run.Status, run.ConfigurationID
	p.note("RunStarted", "Started run %s: %s", run.ID, p.page(run))
	if !underWay(run) || run.Status == "pending" { // an operator before this one ordered it, or the one ahead
		p.lookAgain = time.Millisecond
	}
	return p.await(ctx, run)
}

func (p *pass) provide(ctx context.Context, in *inputs) error {
	if err := p.setVariables(ctx, in.Variables); err != nil || in.Configuration == "" {
		return err
	}
	archive, err := pack(in.Configuration)
	if err == nil {
		_, err = p.server.UploadConfiguration(ctx, p.workspace.ID, archive)
	}
	return err
}

func (p *pass) page(run client.Run) string {
	return p.server.Address() + permalink.Run(p.workspace.Organization, p.workspace.Name, run.ID)
}

// await says what a run waits for, and confirms it if the object says to.
func (p *pass) await(ctx context.Context, run client.Run) error {
	reason := "Running"
	if run.Destroy {
		reason = "Destroying"
	}
	switch {
	case !run.Actions.Confirmable:
		return condition.Wait(reason, "%s", strings.TrimSpace(fmt.Sprintf("Run %s is %s. %s", run.ID, run.Status, run.Reason)))
	case strings.TrimSpace(p.object.Annotations[api.ApproveAnnotation]) != run.ID:
		return condition.Wait("AwaitingApproval", "%sReview run %s at %s, then approve it with: kubectl annotate -n %s workspaces.app.terraform.io/%s --overwrite %s=%[2]s",
			strings.TrimLeft(run.Reason+" ", " "), run.ID, p.page(run), p.object.Namespace, p.object.Name, api.ApproveAnnotation)
	}
	if err := p.server.Act(ctx, run.ID, "apply", "Approved by the annotation "+api.ApproveAnnotation+"."); err != nil {
		return err
	}
	return condition.Wait(reason, "Run %s is approved.", run.ID)
}

// awaitRetry explains a run that did not succeed, and returns nil when the next is due.
// It may mend the inputs, unless they are nil.
func (p *pass) awaitRetry(ctx context.Context, run client.Run, in *inputs) error {
	switch {
	case run.Actions.Acknowledgeable:
		return condition.Stall("ApplyLost", "The apply of run %s was lost, and may have made resources that are not in the state. Check and acknowledge it at %s", run.ID, p.page(run))
	case calledOff(run):
		return condition.Stall("RunCalledOff", "Run %s was %s. To start another, change the object, or its annotation %s.", run.ID, run.Status, api.RerunAnnotation)
	}
	diagnostics, err := p.server.Diagnostics(ctx, run.ID)
	if err != nil {
		return err
	}
	faults := slices.DeleteFunc(diagnostics, func(d client.Diagnostic) bool { return d.Severity != "error" })
	if in != nil && run.ID == p.own.ID && p.markSensitive(faults, in) {
		return nil
	}
	if p.progress.RetryAt == nil {
		delay := min(p.RetryDelay<<min(p.progress.Failures, 12), maxRetryDelay)
		p.progress.Failures, p.progress.RetryAt = p.progress.Failures+1, new(metav1.NewTime(time.Now().Add(delay)).Rfc3339Copy())
	}
	wait := time.Until(p.progress.RetryAt.Time)
	if wait <= 0 {
		return nil
	}
	cause := run.Reason
	if len(faults) > 0 {
		cause = strings.Join(strings.Fields(faults[0].Summary+": "+faults[0].Detail), " ")
	}
	findings, err := p.server.Findings(ctx, run.ID)
	if err != nil {
		return err
	}
	return &condition.Outcome{Reason: "RunFailed", Failed: true, After: wait, Message: fmt.Sprintf("Run %s failed, and is tried again at %s: %.3000s%.3000s See %s",
		run.ID, p.progress.RetryAt.UTC().Format(time.RFC3339), cmp.Or(cause, "it has no message."), explanation(findings), p.page(run))}
}

// explanation puts on one line the findings that explain a failure.
func explanation(findings []client.Finding) string {
	var text strings.Builder
	for _, f := range findings {
		if f.Severity != agentproto.Error {
			continue
		}
		text.WriteString(" Cause: " + f.Cause)
		if place := f.Plain().Place(); place != "" {
			text.WriteString(" In: " + place + ".")
		}
		text.WriteString(" Fix: " + f.Fix)
	}
	return text.String()
}

// markSensitive declares the outputs that a plan refused for holding a sensitive value, and
// reports whether there were any. Only a plan can tell that of a module.
func (p *pass) markSensitive(faults []client.Diagnostic, in *inputs) bool {
	before := len(p.progress.SensitiveOutputs)
	for _, d := range faults {
		name := outputAt(in.Configuration, d.Line)
		if d.Summary == "Output refers to sensitive values" && d.File == configurationFile && name != "" && !slices.Contains(p.progress.SensitiveOutputs, name) {
			p.progress.SensitiveOutputs = append(p.progress.SensitiveOutputs, name)
		}
	}
	if len(p.progress.SensitiveOutputs) == before {
		return false
	}
	in.Configuration = generate(p.object, in.Variables)
	return true
}

func (p *pass) showConfiguration(ctx context.Context, configuration string) error {
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: p.object.Namespace, Name: p.object.Name}}
	return p.keep(ctx, "ConfigMap", configMap, func() { configMap.Data = map[string]string{"terraform": configuration} })
}
