// Package agentapi is the server's side of the protocol in package agentproto.
package agentapi

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/connection"
	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/control/mirror"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/control/supply"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/size"
	"github.com/headland-iac/headland/internal/transport/edge"
)

// maxMessage bounds the JSON of one call. It is the protocol's own, so that a
// server's limit on users' requests cannot cut off its agents.
const maxMessage = 4 * size.MB

// API is the handlers, and what they call.
type API struct {
	Fleet       *fleet.Service
	Runs        *run.Service
	Mirror      *mirror.Service
	Supply      *supply.Service
	Connections *connection.Service
	Log         *slog.Logger
}

type handler = func(http.ResponseWriter, *http.Request) error

// Register adds the protocol's routes to mux.
func (a *API) Register(mux edge.Mux) {
	for route, h := range map[string]handler{
		agentproto.RouteAnnounce:      exchange(a.announce),
		agentproto.RouteClaim:         exchange(a.claim),
		agentproto.RouteExit:          a.exit,
		agentproto.RouteErrand:        exchange(a.takeErrand),
		agentproto.RouteErrandReport:  exchange(a.reportErrand),
		agentproto.RouteStart:         exchange(a.start),
		agentproto.RouteHeartbeat:     exchange(a.heartbeat),
		agentproto.RouteConfiguration: download(a.Runs.OpenConfiguration),
		agentproto.RouteDirectory:     download(a.Runs.OpenDirectory),
		agentproto.RouteState:         download(a.Runs.OpenState),
		agentproto.RouteProviders:     exchange(a.supplyProviders),
		agentproto.RouteSupply:        a.openSupply,
		agentproto.RouteEngine:        exchange(a.supplyEngine),
		agentproto.RouteLog:           a.appendLog,
		agentproto.RouteLedger:        exchange(a.appendLedger),
		agentproto.RouteSave:          a.saveState,
		agentproto.RouteArtifact:      a.putArtifact,
		agentproto.RouteFinish:        exchange(a.finish),
	} {
		method, path, _ := strings.Cut(route, " ")
		mux.Handle(method+" "+agentproto.Prefix+path, edge.Handle(a.Log, writeProblem, versioned(h)))
	}
}

func versioned(h handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		w.Header().Set(agentproto.VersionHeader, strconv.Itoa(agentproto.Version))
		spoken, _ := strconv.Atoi(r.Header.Get(agentproto.VersionHeader))
		if err := agentproto.CheckProtocol(spoken, agentproto.Version); err != nil {
			return errs.New(errs.Malformed, "%v", err)
		}
		return h(w, r)
	}
}

func writeProblem(w http.ResponseWriter, failure edge.Failure) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(failure.Status)
	_ = json.NewEncoder(w).Encode(agentproto.Problem{Message: failure.Message}) // the agent is gone if this fails
}

// exchange adapts a handler that takes and gives JSON.
func exchange[In, Out any](h func(*http.Request, In) (Out, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		in, err := decode[In](edge.Body(r))
		if err != nil {
			return err
		}
		out, err := h(r, in)
		if err != nil {
			return err
		}
		w.Header().Set("Content-Type", "application/json")
		return json.NewEncoder(w).Encode(out)
	}
}

func decode[T any](body io.Reader) (message T, err error) {
	text, err := io.ReadAll(maxMessage.Limit(body, "the message"))
	if err != nil || len(text) == 0 {
		return message, err
	}
	if err := json.Unmarshal(text, &message); err != nil {
		return message, errs.New(errs.Malformed, "the message is not valid: %v", err)
	}
	return message, nil
}

func download(open func(ctx context.Context, token string) (io.ReadCloser, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		content, err := open(r.Context(), edge.Bearer(r))
		if err != nil {
			return err
		}
		return edge.Stream(w, "application/octet-stream", content)
	}
}

func number(r *http.Request, name string) (int, error) {
	n, err := strconv.ParseUint(r.PathValue(name), 10, 60)
	if err != nil {
		return 0, errs.New(errs.Malformed, "%s must be a number, not %.40q", name, r.PathValue(name))
	}
	return int(n), nil
}
