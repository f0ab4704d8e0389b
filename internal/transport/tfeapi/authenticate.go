package tfeapi

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/throttle"
	"github.com/headland-iac/headland/internal/transport/edge"
)

// authenticated adapts a handler that needs a caller, and records refusals.
func (a *API) authenticated(h handler) http.Handler {
	return a.open(func(c *call) error {
		token, address := edge.Bearer(c.r), edge.Address(c.r)
		caller, err := a.authenticate(c, token)
		if errs.Is(err, errs.Unauthenticated) {
			// Only failures count against an address, so those behind the same proxy go on.
			if err := c.throttle(a.Failures, address, "failed attempts to authenticate"); err != nil {
				return err
			}
			return a.refuse(c, &access.Caller{Name: "anonymous", Address: address}, err)
		} else if err != nil {
			return err
		}
		if err := c.throttle(a.Requests, id.Hash(token), "requests with this token"); err != nil {
			return err
		}
		c.caller, caller.Address = caller, address
		return a.refuse(c, caller, h(c))
	})
}

func (a *API) authenticate(c *call, token string) (*access.Caller, error) {
	switch {
	case token == "":
		return nil, errs.New(errs.Unauthenticated, `the request has no token: send one as "Authorization: Bearer TOKEN"`)
	case strings.HasPrefix(token, agentproto.JobTokenPrefix):
		return a.Runs.AuthenticateJob(c.ctx, token)
	default:
		return a.Identity.Authenticate(c.ctx, token)
	}
}

// refuse returns err, having put it in the audit trail if it belongs there.
func (a *API) refuse(c *call, caller *access.Caller, err error) error {
	if auditErr := a.Audit.Refused(c.ctx, caller, edge.Request(c.r), err); auditErr != nil && c.ctx.Err() == nil {
		a.Log.ErrorContext(c.ctx, "a refusal is missing from the audit trail", "route", c.r.Pattern, "error", auditErr)
	}
	return err
}

func (c *call) throttle(limit *throttle.Throttle, sender, what string) error {
	wait := limit.Take(sender).Seconds()
	if wait == 0 {
		return nil
	}
	// go-tfe waits for this long, and ends its process if it is not a number.
	c.w.Header().Set("X-RateLimit-Reset", fmt.Sprintf("%.3f", wait))
	c.w.Header().Set("Retry-After", fmt.Sprint(int(wait)+1))
	return errs.New(errs.TooOften, "there have been too many %s: wait %.3f s", what, wait)
}
