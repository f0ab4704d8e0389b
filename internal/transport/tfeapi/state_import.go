package tfeapi

import (
	"net/http"
	"strconv"
	"time"

	"github.com/headland-iac/headland/internal/control/state"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/edge"
)

// importState takes the state file itself as the body, and the rest in the query.
func (a *API) importState(c *call) error {
	position, err := strconv.Atoi(c.query.Get("position"))
	if err != nil || position < 0 {
		return errs.Field("position", "is required, as the number of versions that the workspace has so far")
	}
	past := state.Past{Position: position, MD5: c.query.Get("md5")}
	if text := c.query.Get("created-at"); text != "" {
		at, err := time.Parse(time.RFC3339, text)
		if err != nil || at.Unix() <= 0 {
			return errs.Field("created-at", "must be a time after 1970, such as 2024-05-01T12:00:00Z, not %.60q", text)
		}
		past.WrittenAt = db.At(at)
	}
	return answer(c, http.StatusCreated, c.renderStateVersion)(a.States.Import(c.ctx, c.caller, c.id(), past, edge.LimitedBody(c.r, a.MaxState, "the state")))
}
