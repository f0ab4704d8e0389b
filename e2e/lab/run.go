package lab

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-tfe"
)

// A Run is followed and steered through the API.
type Run struct {
	t      testing.TB
	server *Server
	api    *tfe.Client

	ID    string
	Plan  Phase
	Apply Phase
}

func (w *Workspace) run(r *tfe.Run) *Run {
	w.t.Helper()
	if r.Plan == nil || r.Apply == nil {
		w.t.Fatalf("%s has no plan or no apply relationship; the CLIs use both unchecked", r.ID)
	}
	return &Run{
		t: w.t, server: w.server, api: w.api, ID: r.ID,
		Plan:  Phase{server: w.server, path: "plans/" + r.Plan.ID},
		Apply: Phase{server: w.server, path: "applies/" + r.Apply.ID},
	}
}

// Read returns the run as it is now.
func (r *Run) Read() *tfe.Run {
	r.t.Helper()
	run, err := r.api.Runs.Read(r.t.Context(), r.ID)
	Check(r.t, err)
	return run
}

// Reason returns why the run errored or was discarded, or what it waits for.
func (r *Run) Reason() Text {
	r.t.Helper()
	return NewText(r.t, "the status reason of "+r.ID, r.server.Get("runs/"+r.ID).Attr("status-reason"))
}

// History returns the actions of the run's events, oldest first. Among them is
// every status that it has had.
func (r *Run) History() []string {
	r.t.Helper()
	events, err := r.api.RunEvents.List(r.t.Context(), r.ID, nil)
	Check(r.t, err)
	var actions []string
	for _, event := range events.Items {
		actions = append(actions, event.Action)
	}
	return actions
}

// Action asks for apply, discard, cancel or another of a run's actions.
func (r *Run) Action(name string) Response {
	r.t.Helper()
	return r.server.Request(http.MethodPost, "runs/"+r.ID+"/actions/"+name, []byte(`{}`))
}

// Await waits for a status in which the run rests. It fails as soon as the run
// has ended in another.
func (r *Run) Await(want tfe.RunStatus) *Run {
	r.t.Helper()
	final := []tfe.RunStatus{tfe.RunApplied, tfe.RunPlannedAndFinished, tfe.RunErrored, tfe.RunCanceled, tfe.RunDiscarded}
	deadline := time.Now().Add(patience)
	for query := ""; ; {
		status := tfe.RunStatus(r.server.Get("runs/" + r.ID + query).Attr("status"))
		if status == want {
			return r
		}
		if slices.Contains(final, status) || time.Now().After(deadline) {
			r.t.Fatalf("%s is %s, want %s: %s\n%s%s", r.ID, status, want, r.Reason(), r.Plan.postMortem(), r.Apply.postMortem())
		}
		query = "?wait-while=" + string(status)
	}
}

// A Phase is the plan or the apply of a run.
type Phase struct {
	server *Server
	path   string
}

// A log is framed by these bytes.
const (
	startOfText = "\x02"
	endOfText   = "\x03"
)

// Read returns the phase as it is now.
func (p Phase) Read() Resource {
	p.server.t.Helper()
	return p.server.Get(p.path)
}

// Get reads something beneath the phase, such as json-output.
func (p Phase) Get(rest string) Response {
	p.server.t.Helper()
	return p.server.Request(http.MethodGet, p.path+"/"+rest, nil).OK()
}

// Log waits for the phase's log to end, and returns it without its framing.
func (p Phase) Log() Text {
	p.server.t.Helper()
	return p.follow(func([]byte) bool { return false })
}

// AwaitLog waits until the log has phrase, which must come before it ends.
func (p Phase) AwaitLog(phrase string) Text {
	p.server.t.Helper()
	return p.follow(func(log []byte) bool { return contains(string(log), phrase) }).Has(phrase)
}

// follow reads the log as the CLIs do: by offset, with no token.
func (p Phase) follow(enough func(log []byte) bool) Text {
	t := p.server.t
	t.Helper()
	url := p.Read().Attr("log-read-url")
	var log []byte
	finished := poll(func() bool {
		target := fmt.Sprintf("%s?limit=65536&offset=%d", url, len(log))
		log = append(log, p.server.RequestAs("", http.MethodGet, target, nil).OK().Body...)
		return bytes.HasSuffix(log, []byte(endOfText)) || enough(log)
	})
	if !finished {
		t.Fatalf("gave up waiting for more of the log of %s:\n%s", p.path, excerpt(string(log)))
	}
	content, framed := strings.CutPrefix(string(log), startOfText)
	if !framed {
		t.Fatalf("the log of %s does not begin with STX:\n%s", p.path, excerpt(content))
	}
	return NewText(t, "the log of "+p.path, strings.TrimSuffix(content, endOfText))
}

// postMortem returns the log if that can be done without waiting.
func (p Phase) postMortem() string {
	p.server.t.Helper()
	if status := p.Read().Attr("status"); status != "finished" && status != "errored" {
		return ""
	}
	return excerpt(p.Log().String())
}
