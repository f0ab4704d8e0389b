// Package condition turns the way in which a reconciliation ended into kstatus
// conditions, an Event, and the time of the next.
package condition

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/headland-iac/headland/internal/client"
)

// The types of conditions. The last two are there only while they are true.
const (
	Ready       = "Ready"
	Reconciling = "Reconciling"
	Stalled     = "Stalled"
)

// The reasons for errors that have none of their own.
const (
	Refused  = "Refused"
	Retrying = "Retrying"
)

const (
	// Resync is how long a change that nothing announces may go unnoticed.
	Resync = 10 * time.Minute
	// stalledResync notices a remedy that was made in Headland, and not in the cluster.
	stalledResync = 30 * time.Second

	maxMessage = 4000
	maxNote    = 1000 // an Event has room for 1 KB
)

// Outcome is an end other than success, which a step returns as its error.
// Any other error is tried again with backoff.
type Outcome struct {
	Reason, Message string
	// NeedsPerson means that no attempt can succeed until somebody acts.
	NeedsPerson bool
	// Failed makes a warning of the Event.
	Failed bool
	// After is when to look again, if nothing changes before.
	After time.Duration
}

func (o *Outcome) Error() string { return o.Message }

// Stall says that a person must act. The message says how.
func Stall(reason, format string, args ...any) *Outcome {
	return &Outcome{Reason: reason, Message: fmt.Sprintf(format, args...), NeedsPerson: true, Failed: true, After: stalledResync}
}

// Wait says that something is under way, whose end will be announced.
func Wait(reason, format string, args ...any) *Outcome {
	return &Outcome{Reason: reason, Message: fmt.Sprintf(format, args...), After: time.Minute}
}

// Explain returns what an error means for an object. After is zero if it is to be tried again with backoff.
func Explain(err error) *Outcome {
	if outcome, ok := errors.AsType[*Outcome](err); ok {
		return outcome
	}
	if _, ok := errors.AsType[*client.Unreachable](err); ok {
		return &Outcome{Reason: "ServerUnreachable", Message: err.Error(), Failed: true}
	}
	refusal, refused := errors.AsType[*client.Refusal](err)
	switch {
	case !refused || refusal.Status >= http.StatusInternalServerError || refusal.Status == http.StatusConflict:
		return &Outcome{Reason: Retrying, Message: err.Error(), Failed: true}
	case refusal.Status == http.StatusUnauthorized:
		return Stall("Unauthorized", "Headland does not accept the token, from the Secret terraformrc or the operator's environment: %v", err)
	default:
		return Stall(Refused, "Headland refused: %v", err)
	}
}

// Conclude sets an object's conditions and, if its readiness has a new reason, records an Event.
// ready is the message if err is nil. It returns what Reconcile should.
func Conclude(recorder events.EventRecorder, object kube.Object, conditions *[]metav1.Condition, ready string, err error) (ctrl.Result, error) {
	outcome, status, abnormal := &Outcome{Reason: Ready, Message: ready, After: Resync}, metav1.ConditionTrue, ""
	if err != nil {
		if outcome, status, abnormal = Explain(err), metav1.ConditionFalse, Reconciling; outcome.NeedsPerson {
			abnormal = Stalled
		}
	}
	now := metav1.Condition{
		Type: Ready, Status: status, Reason: outcome.Reason, Message: cut(outcome.Message, maxMessage), ObservedGeneration: object.GetGeneration(),
	}
	if before := meta.FindStatusCondition(*conditions, Ready); before == nil || before.Reason != now.Reason {
		kind := corev1.EventTypeNormal
		if outcome.Failed {
			kind = corev1.EventTypeWarning
		}
		recorder.Eventf(object, nil, kind, now.Reason, "Reconcile", "%s", cut(now.Message, maxNote))
	}
	meta.SetStatusCondition(conditions, now)
	for _, kind := range []string{Reconciling, Stalled} {
		if now.Type, now.Status = kind, metav1.ConditionTrue; kind == abnormal {
			meta.SetStatusCondition(conditions, now)
		} else {
			meta.RemoveStatusCondition(conditions, kind)
		}
	}
	if outcome.After == 0 {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: outcome.After}, nil
}

func cut(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "..."
	}
	return strings.ToValidUTF8(text, "")
}
