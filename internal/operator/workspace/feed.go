package workspace

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/headland-iac/headland/internal/client"
	"github.com/headland-iac/headland/internal/platform/sleep"
)

const maxFeedPause = 15 * time.Second

// feeds has objects reconciled when their workspaces change. It holds one call for each
// namespace and organization. Objects are followed only once it has been started.
type feeds struct {
	ctx   context.Context
	queue priorityqueue.PriorityQueue[ctrl.Request]

	mu   sync.Mutex
	open map[feedKey]*feed
}

type feedKey struct{ namespace, organization string }

type feed struct {
	server *client.Client
	stop   context.CancelFunc
	// followers has the identifier of each object's workspace.
	followers map[ctrl.Request]string
}

// Start makes feeds a source of a controller's requests.
func (f *feeds) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
	ordered, ok := queue.(priorityqueue.PriorityQueue[ctrl.Request])
	if !ok {
		return errors.New("the change feed needs a controller with a priority queue")
	}
	f.ctx, f.queue, f.open = ctx, ordered, map[feedKey]*feed{}
	return nil
}

// follow must come before the workspace is read, or a change between the two would be missed.
func (f *feeds) follow(request ctrl.Request, server *client.Client, organization, workspaceID string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	key := feedKey{request.Namespace, organization}
	one := f.open[key]
	if one == nil {
		one = &feed{stop: func() {}, followers: map[ctrl.Request]string{}}
		f.open[key] = one
	}
	one.followers[request] = workspaceID
	if one.server == nil || !one.server.Same(server) {
		one.stop()
		ctx, stop := context.WithCancel(f.ctx)
		one.server, one.stop = server, stop
		go f.read(ctx, server, organization, one)
	}
}

func (f *feeds) forget(request ctrl.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for key, one := range f.open {
		if delete(one.followers, request); len(one.followers) == 0 {
			one.stop()
			delete(f.open, key)
		}
	}
}

// read begins afresh after a failure. The reset that answers that also heals the objects' conditions.
func (f *feeds) read(ctx context.Context, server *client.Client, organization string, one *feed) {
	var cursor string
	for pause := time.Duration(0); sleep.For(ctx, pause) == nil; {
		changes, err := server.AwaitChanges(ctx, organization, cursor)
		if cursor = changes.Meta.Cursor; err == nil {
			pause = 0
			f.announce(one, changes)
			continue
		}
		if pause == 0 && ctx.Err() == nil {
			ctrl.LoggerFrom(ctx).Info("the change feed failed, and will be read again", "organization", organization, "error", err.Error())
		}
		pause = min(2*pause+200*time.Millisecond, maxFeedPause)
	}
}

func (f *feeds) announce(one *feed, changes client.Changes) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for request, workspaceID := range one.followers {
		if changes.Meta.Reset {
			f.queue.Add(request)
		} else if slices.Contains(changes.Workspaces, client.Identity{ID: workspaceID}) {
			// The end of a run does not wait behind a batch of new manifests.
			f.queue.AddWithOpts(priorityqueue.AddOpts{Priority: new(1)}, request)
		}
	}
}
