package agentpool

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/headland-iac/headland/internal/operator/link"
	"github.com/headland-iac/headland/internal/platform/sleep"
)

const (
	// breath gathers a burst of changes into one reconciliation.
	breath     = 100 * time.Millisecond
	retryPause = 2 * time.Second
)

// demands is a source of reconciliations: it holds a call open for each pool.
type demands struct {
	links *link.Links

	mu       sync.Mutex
	followed map[kube.ObjectKey]follower
	launch   func(key kube.ObjectKey, poolID string) context.CancelFunc
}

type follower struct {
	poolID string
	stop   context.CancelFunc
}

// Start is called before any reconciliation.
func (d *demands) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.launch = func(key kube.ObjectKey, poolID string) context.CancelFunc {
		ctx, stop := context.WithCancel(ctx)
		go d.watch(ctx, key.Namespace, poolID, func() { queue.Add(ctrl.Request{NamespacedName: key}) })
		return stop
	}
	return nil
}

func (d *demands) follow(key kube.ObjectKey, poolID string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	former, ok := d.followed[key]
	if former.poolID == poolID {
		return
	}
	if ok {
		former.stop()
	}
	d.followed[key] = follower{poolID, d.launch(key, poolID)}
}

func (d *demands) drop(key kube.ObjectKey) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if former, ok := d.followed[key]; ok {
		former.stop()
		delete(d.followed, key)
	}
}

// watch counts the start and the end of an outage as changes, and leaves explaining it to the reconciler.
func (d *demands) watch(ctx context.Context, namespace, poolID string, changed func()) {
	for revision := ""; ctx.Err() == nil; {
		latest, pause := d.await(ctx, namespace, poolID, revision), breath
		if latest != revision {
			changed()
		}
		if revision = latest; revision == "" {
			pause = retryPause
		}
		_ = sleep.For(ctx, pause) // the loop looks at ctx
	}
}

// await returns the next revision, or "" if it cannot be had.
func (d *demands) await(ctx context.Context, namespace, poolID, revision string) string {
	server, err := d.links.For(ctx, namespace)
	if err != nil {
		return ""
	}
	demand, _ := server.Demand(ctx, poolID, revision)
	return demand.Revision
}
