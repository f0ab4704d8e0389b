package supervisor

import (
	"context"
	"errors"

	"github.com/headland-iac/headland/internal/agent/uplink"
	"github.com/headland-iac/headland/internal/agentproto"
)

// Why a job stops early.
var (
	errCanceled = errors.New("the run was canceled, or has lost its workspace")
	errShutdown = errors.New("the agent's host is shutting down")
)

// orders are the two stages of stopping. The first cause given is the one that counts.
type orders struct {
	// interrupted ends when the engine should stop and save its state.
	interrupted context.Context
	interrupt   context.CancelCauseFunc
	// killed ends when it must go at once.
	killed context.Context
	kill   context.CancelCauseFunc
}

func newOrders() *orders {
	var o orders
	o.killed, o.kill = context.WithCancelCause(context.Background())
	o.interrupted, o.interrupt = context.WithCancelCause(o.killed)
	return &o
}

// follow keeps the job's lease and obeys the server, until ctx ends.
func (o *orders) follow(ctx context.Context, server *uplink.Client, phase agentproto.Phase) {
	for order := agentproto.Continue; ; {
		var err error
		switch order, err = server.Heartbeat(ctx, order); {
		case ctx.Err() != nil:
			return
		case order == agentproto.Kill, err != nil && phase == agentproto.Plan:
			o.kill(errCanceled)
		case order == agentproto.Interrupt, err != nil:
			o.interrupt(errCanceled)
		}
		if err != nil {
			return
		}
	}
}
