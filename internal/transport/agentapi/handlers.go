package agentapi

import (
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/fleet"
	"github.com/headland-iac/headland/internal/control/state"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/edge"
)

type nothing = struct{}

func credentials(r *http.Request) fleet.Credentials {
	return fleet.Credentials{AgentID: r.PathValue("agent"), Token: edge.Bearer(r), Address: edge.Address(r)}
}

func (a *API) announce(r *http.Request, presence agentproto.Presence) (welcome agentproto.Welcome, err error) {
	if err := a.Fleet.Announce(r.Context(), credentials(r), presence); err != nil {
		return welcome, err
	}
	welcome.Drop, err = a.Runs.Over(r.Context(), presence.Kept)
	return welcome, err
}

func (a *API) claim(r *http.Request, claim agentproto.Claim) (agentproto.Offer, error) {
	job, err := a.Runs.Claim(r.Context(), credentials(r), claim)
	return agentproto.Offer{Job: job}, err
}

func (a *API) exit(_ http.ResponseWriter, r *http.Request) error {
	return a.Fleet.Exit(r.Context(), credentials(r))
}

func (a *API) start(r *http.Request, _ nothing) (*agentproto.Spec, error) {
	spec, err := a.Runs.Start(r.Context(), edge.Bearer(r))
	if err == nil {
		spec.ModuleHosts, err = a.Mirror.ModuleHosts(r.Context())
	}
	return spec, err
}

func (a *API) heartbeat(r *http.Request, pulse agentproto.Pulse) (agentproto.Pulse, error) {
	order, err := a.Runs.Heartbeat(r.Context(), edge.Bearer(r), pulse.Order)
	return agentproto.Pulse{Order: order}, err
}

func (a *API) appendLog(_ http.ResponseWriter, r *http.Request) error {
	offset, err := number(r, "offset")
	if err != nil {
		return err
	}
	data, err := io.ReadAll(edge.LimitedBody(r, agentproto.MaxLogChunk, "a chunk of log"))
	if err != nil {
		return err
	}
	return a.Runs.AppendLog(r.Context(), edge.Bearer(r), int64(offset), data)
}

func (a *API) appendLedger(r *http.Request, entries []agentproto.LedgerEntry) (nothing, error) {
	position, err := number(r, "position")
	if err != nil {
		return nothing{}, err
	}
	return nothing{}, a.Runs.AppendLedger(r.Context(), edge.Bearer(r), position, entries)
}

func (a *API) saveState(_ http.ResponseWriter, r *http.Request) error {
	n, err := number(r, "number")
	if err != nil {
		return err
	}
	_, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if parameters["boundary"] == "" {
		return errs.New(errs.Malformed, "a state must be sent as multipart/form-data")
	}
	parts := multipart.NewReader(edge.Body(r), parameters["boundary"])
	return a.Runs.SaveState(r.Context(), edge.Bearer(r), n, func(upload *state.Upload) (header agentproto.StateHeader, err error) {
		for err == nil {
			var part *multipart.Part
			if part, err = parts.NextRawPart(); errors.Is(err, io.EOF) {
				return header, nil
			} else if err != nil {
				break
			}
			switch part.FormName() {
			case agentproto.PartHeader:
				header, err = decode[agentproto.StateHeader](part)
			case agentproto.PartState:
				err = upload.ReadState(r.Context(), part)
			case agentproto.PartOutputs:
				err = optional(upload.ReadOutputs(part))
			case agentproto.PartJSON:
				err = optional(upload.ReadJSON(r.Context(), part))
			}
		}
		return header, err
	})
}

// optional keeps a refused extra from costing the state that it came with.
func optional(err error) error {
	if errs.CodeOf(err) != errs.Internal {
		return nil
	}
	return err
}

func (a *API) putArtifact(_ http.ResponseWriter, r *http.Request) error {
	return a.Runs.PutArtifact(r.Context(), edge.Bearer(r), agentproto.Artifact(r.PathValue("name")), edge.Body(r))
}

func (a *API) finish(r *http.Request, outcome agentproto.Outcome) (agentproto.Receipt, error) {
	return a.Runs.Finish(r.Context(), edge.Bearer(r), outcome)
}
