package agentpool

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	kube "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/headland-iac/headland/api/agentpool/v1alpha1"
	"github.com/headland-iac/headland/internal/operator/condition"
	"github.com/headland-iac/headland/internal/operator/link"
)

func TestADeletionWaitsOnlySoLongForTheServer(t *testing.T) {
	broken := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }
	silent := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	for name, c := range map[string]struct {
		server http.HandlerFunc
		// deleted is how long ago that was, and reason what the object has said since.
		deleted    time.Duration
		reason     string
		busy, gone bool
	}{
		"at first":                 {broken, time.Second, condition.Retrying, false, false},
		"after its patience":       {broken, 3 * time.Minute, condition.Retrying, false, true},
		"with a busy pod":          {broken, 3 * time.Minute, condition.Retrying, true, false},
		"after the grace period":   {broken, 2 * defaultGrace, condition.Retrying, true, true},
		"late in a long job":       {broken, 2 * defaultGrace, "Draining", true, false},
		"when no answer ever came": {silent, 3 * time.Minute, condition.Retrying, false, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := httptest.NewServer(c.server)
			defer server.Close()
			then := metav1.NewTime(time.Now().Add(-c.deleted))
			pool := &v1alpha1.AgentPool{
				ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "crew", UID: "1", Finalizers: []string{string(guard)}, DeletionTimestamp: &then},
				Status: v1alpha1.AgentPoolStatus{PoolID: "apool-1", Conditions: []metav1.Condition{
					{Type: condition.Ready, Status: metav1.ConditionFalse, Reason: c.reason, LastTransitionTime: then},
				}},
			}
			pod := &corev1.Pod{ObjectMeta: owned(pool, "crew-1")}
			protect(pod, c.busy)
			r := fakeReconciler(t, server.URL, pool, pod)

			key := kube.ObjectKeyFromObject(pool)
			for range 2 { // the second goes by what the first wrote
				ctx, cancel := context.WithTimeout(t.Context(), 6*time.Second)
				_, _ = r.Reconcile(ctx, ctrl.Request{NamespacedName: key})
				cancel()
			}
			if gone := apierrors.IsNotFound(r.live.Get(t.Context(), key, pool)); gone != c.gone {
				t.Errorf("the object is gone: %t, want %t", gone, c.gone)
			}
		})
	}
}

func fakeReconciler(t *testing.T, server string, pool *v1alpha1.AgentPool, pod *corev1.Pod) *reconciler {
	t.Helper()
	scheme := runtime.NewScheme()
	address, err := url.Parse(server)
	if err := errors.Join(err, corev1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		t.Fatal(err)
	}
	cluster := fake.NewClientBuilder().WithScheme(scheme).WithStatusSubresource(pool).
		WithObjects(pool, pod, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: pool.Namespace}}).
		WithInterceptorFuncs(interceptor.Funcs{
			// The fake would answer after the deadline too.
			List: func(ctx context.Context, c kube.WithWatch, list kube.ObjectList, options ...kube.ListOption) error {
				return errors.Join(ctx.Err(), c.List(ctx, list, options...))
			},
		}).Build()
	links := &link.Links{Address: address, Home: pool.Namespace, Token: "token", Secrets: cluster}
	return &reconciler{cluster: cluster, live: cluster, events: &events.FakeRecorder{}, links: links, demands: &demands{}}
}
