//go:build linux

package operator_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/headland-iac/headland/api/workspace/v1alpha1"
	"github.com/headland-iac/headland/e2e/lab"
)

const crowd = 200

type arrival struct {
	name string
	at   time.Time
}

// arrivals tells of each object once, when it gets ready. The API server may end a watch at any time.
func (s *scene) arrivals() <-chan arrival {
	ctx, all := s.t.Context(), make(chan arrival, crowd)
	go func() {
		defer close(all)
		for seen := map[string]bool{}; len(seen) < crowd; {
			changes, err := s.kube.Watch(ctx, new(api.WorkspaceList), kube.InNamespace(s.namespace))
			if err != nil {
				return
			}
			for change := range changes.ResultChan() {
				if w, ok := change.Object.(*api.Workspace); ok && !seen[w.Name] && meta.IsStatusConditionTrue(w.Status.Conditions, "Ready") {
					seen[w.Name] = true
					all <- arrival{w.Name, time.Now()}
				}
			}
		}
	}()
	return all
}

// converge applies a crowd of objects, and returns when each has had exactly one run. It calls
// meanwhile as each gets ready, and returns how long that was after the end of each run.
func (s *scene) converge(meanwhile func(ready int)) (lags []time.Duration) {
	arrivals := s.arrivals()
	for i := range crowd {
		s.apply(manifest(fmt.Sprint("app", i), valueOutput, plain("value", fmt.Sprint("value", i))))
	}
	readyAt := map[string]time.Time{}
	for len(readyAt) < crowd {
		var next arrival
		select {
		case next = <-arrivals:
		case <-time.After(2 * time.Minute):
		}
		if next.name == "" {
			s.t.Fatalf("only %d objects got ready", len(readyAt))
		}
		readyAt[next.name] = next.at
		meanwhile(len(readyAt))
	}
	for name, at := range readyAt {
		runs := s.workspace(name).Runs()
		lab.Equal(s.t, "the runs and the value of "+name, fmt.Sprint(len(runs), s.outputs(name)["value"]), "1value"+name[len("app"):])
		var run struct {
			Data struct {
				Attributes struct {
					Times map[string]time.Time `json:"status-timestamps"`
				}
			}
		}
		s.server.Request("GET", "runs/"+runs[0].ID, nil).OK().Decode(&run)
		lags = append(lags, at.Sub(run.Data.Attributes.Times["applied-at"]))
	}
	return lags
}

func TestACrowdConvergesWithNoRunTwice(t *testing.T) {
	s := newScene(t, lab.StartServer(t, lab.ServerConfig{})).withModule(thing).start("--no-leader-election")
	s.converge(func(ready int) {
		if ready%40 == 1 {
			s.kill()
			s.start("--no-leader-election")
		}
	})
}

func BenchmarkCrowd(b *testing.B) {
	for b.Loop() {
		s := newScene(b, lab.StartServer(b, lab.ServerConfig{})).withModule(thing).start()
		s.operator.Await("acquired lease")
		began, took := time.Now(), time.Duration(0)
		lags := s.converge(func(int) { took = time.Since(began) })
		slices.Sort(lags)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(took.Seconds(), "converged-s")
		b.ReportMetric(float64(lags[crowd/2].Milliseconds()), "median-lag-ms")
		b.ReportMetric(float64(lags[crowd-1].Milliseconds()), "longest-lag-ms")
	}
}
