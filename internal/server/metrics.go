package server

import (
	"cmp"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/platform/db"
)

// metrics are what one server counts itself. They need no token, so their labels hold no names.
type metrics struct {
	registry                *prometheus.Registry
	requests, waits, phases *prometheus.HistogramVec
	lost                    *prometheus.CounterVec
}

func newMetrics() *metrics {
	histogram := func(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	}
	m := &metrics{
		registry: prometheus.NewRegistry(),
		requests: histogram("headland_http_request_duration_seconds", "Time taken to answer requests, held ones included.",
			[]float64{0.005, 0.025, 0.1, 0.5, 2.5, 30}, "route", "status"),
		waits: histogram("headland_queue_wait_seconds", "Time for which jobs waited for an agent.",
			[]float64{0.1, 1, 5, 15, 60, 300, 1800}, "pool", "phase"),
		phases: histogram("headland_phase_duration_seconds", "Time that plans and applies took.",
			[]float64{1, 5, 15, 60, 300, 900, 3600, 14400}, "phase", "outcome"),
		lost: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "headland_jobs_lost_total", Help: "Jobs whose agent went silent or died."}, []string{"phase"}),
	}
	// An alert on an increase misses the first, unless the series starts at zero.
	m.lost.WithLabelValues(string(agentproto.Plan))
	m.lost.WithLabelValues(string(agentproto.Apply))
	m.registry.MustRegister(m.requests, m.waits, m.phases, m.lost, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

func (m *metrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

func poolLabel(poolID db.Ref) string { return cmp.Or(string(poolID), "built-in") }

// Started is part of run.Meter.
func (m *metrics) Started(poolID db.Ref, phase agentproto.Phase, waited time.Duration) {
	m.waits.WithLabelValues(poolLabel(poolID), string(phase)).Observe(waited.Seconds())
}

// Ended is part of run.Meter.
func (m *metrics) Ended(phase agentproto.Phase, status run.PhaseStatus, took time.Duration) {
	m.phases.WithLabelValues(string(phase), string(status)).Observe(took.Seconds())
}

// Lost is part of run.Meter.
func (m *metrics) Lost(phase agentproto.Phase) { m.lost.WithLabelValues(string(phase)).Inc() }
