package server

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/transport/edge"
)

type metrics struct {
	registry *prometheus.Registry
	requests *prometheus.HistogramVec
}

func newMetrics(runs *run.Service) *metrics {
	m := &metrics{registry: prometheus.NewRegistry(), requests: prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "headland_http_request_duration_seconds", Help: "Time taken to answer requests, held ones included.",
		Buckets: []float64{0.005, 0.025, 0.1, 0.5, 2.5, 30},
	}, []string{"route", "status"})}
	m.registry.MustRegister(
		m.requests, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		census{runs, prometheus.NewDesc("headland_runs", "Unfinished runs by status.", []string{"status"}, nil)},
	)
	return m
}

func (m *metrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

// observe counts and logs requests by their routes. Paths can hold signatures.
func (m *metrics) observe(next http.Handler, log *slog.Logger) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		began, answer := time.Now(), &edge.Recorder{ResponseWriter: w}
		next.ServeHTTP(answer, r)
		status, took := cmp.Or(answer.Status, http.StatusOK), time.Since(began)
		m.requests.WithLabelValues(r.Pattern, strconv.Itoa(status)).Observe(took.Seconds())
		log.DebugContext(r.Context(), "request", "route", r.Pattern, "status", status, "duration", took, "client", r.UserAgent())
	})
}

// census counts runs in the database, so that every server reports the same.
type census struct {
	runs *run.Service
	desc *prometheus.Desc
}

func (c census) Describe(out chan<- *prometheus.Desc) { out <- c.desc }

func (c census) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	counts, err := c.runs.Census(ctx)
	if err != nil {
		out <- prometheus.NewInvalidMetric(c.desc, err)
		return
	}
	for status, count := range counts {
		out <- prometheus.MustNewConstMetric(c.desc, prometheus.GaugeValue, float64(count), string(status))
	}
}
