package uplink

import (
	"context"

	"github.com/headland-iac/headland/internal/agentproto"
)

// TakeErrand asks for a connection to check, and returns nil if there is none yet.
func (c *Client) TakeErrand(ctx context.Context, agentID string, ask agentproto.ErrandRequest) (*agentproto.Errand, error) {
	offer, err := exchange[agentproto.ErrandOffer](ctx, c, refusedOrMisconfigured, agentproto.RouteErrand, ask, agentID)
	return offer.Errand, err
}

// ReportErrand delivers what a check found.
func (c *Client) ReportErrand(ctx context.Context, agentID, errandID string, report agentproto.CheckReport) error {
	_, err := exchange[nothing](ctx, c, Refused, agentproto.RouteErrandReport, report, agentID, errandID)
	return err
}
