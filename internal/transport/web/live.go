package web

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/platform/sleep"
)

// livePause spares a browser from a run that prints without a break.
const livePause = 300 * time.Millisecond

func pulseText(p run.Pulse) string { return p.Stage + "." + p.History + "." + p.Output }

func parsePulse(text string) (p run.Pulse) {
	p.Stage, text, _ = strings.Cut(text, ".")
	p.History, p.Output, _ = strings.Cut(text, ".")
	return p
}

func (v *visit) beginStream() {
	v.w.Header().Set("Content-Type", "text/event-stream")
	v.w.Header().Set("X-Accel-Buffering", "no") // or nginx would hold the events back
	fmt.Fprint(v.w, "retry: 1000\n\n")
}

// streamRun sends server-sent events that name the part of a run's page to read
// again. It ends after a quiet while, and the browser resumes it with its last
// event's identifier, at any server.
func streamRun(v *visit) error {
	if _, err := v.findOwnRun(); err != nil {
		return err
	}
	known := parsePulse(cmp.Or(v.r.Header.Get("Last-Event-ID"), v.query.Get("since")))
	v.beginStream()
	for http.NewResponseController(v.w).Flush() == nil {
		pulse, err := v.Runs.Pulse(v.ctx, v.caller, v.id(), known)
		// Whatever went wrong, the next request is told of it.
		if err != nil || pulse == known || v.resume() != nil {
			break
		}
		send := func(part string) { fmt.Fprintf(v.w, "id: %s\ndata: %s\n\n", pulseText(pulse), part) }
		if pulse.Stage != known.Stage {
			send("stage")
			break
		}
		if pulse.History != known.History {
			send("history")
		}
		if pulse.Output != known.Output {
			send("output")
		}
		if known = pulse; http.NewResponseController(v.w).Flush() == nil {
			_ = sleep.For(v.ctx, livePause) // Pulse looks at the context
		}
	}
	return nil
}
