package agentproto

import (
	"encoding/json"
	"time"
)

// Routes by which an agent checks connections, with its pool's token. An errand
// takes no slot, so an agent that is busy does it too.
const (
	RouteErrand       = "POST /agents/{agent}/errands"         // ErrandRequest -> ErrandOffer; held until there is one
	RouteErrandReport = "PUT /agents/{agent}/errands/{errand}" // CheckReport; the first stands
)

// ErrandTimeout is the longest that an agent spends on an errand.
const ErrandTimeout = 90 * time.Second

// ErrandRequest asks for one errand.
type ErrandRequest struct {
	// Doing lists those under way. The server offers again any other that it has
	// given to this agent, so a lost answer loses nothing.
	Doing []string `json:"doing,omitempty"`
}

// ErrandOffer answers ErrandRequest. Errand is nil if none came while the call was held.
type ErrandOffer struct {
	Errand *Errand `json:"errand"`
}

// Errand is a connection to try.
type Errand struct {
	ID           string `json:"id"`
	Organization string `json:"organization"`
	Connection   string `json:"connection"`
	// Credential is a credential.Credential, whose package builds on this one.
	Credential json.RawMessage `json:"credential"`
}
