package uplink

import (
	"context"

	"github.com/headland-iac/headland/internal/agentproto"
)

// SupplyEngine asks for an engine until the server has it, or cannot get it.
// The server holds each call while it downloads.
func (c *Client) SupplyEngine(ctx context.Context, request agentproto.EngineRequest) (agentproto.EngineSupply, error) {
	for {
		if supply, err := exchange[agentproto.EngineSupply](ctx, c, Refused, agentproto.RouteEngine, request); err != nil || supply.Ready() {
			return supply, err
		}
	}
}
