package server

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/platform/db"
)

// census reads at each scrape the metrics that need no counting.
type census struct {
	runs *run.Service
	db   *db.DB
	// certificate is nil on a server that speaks plain HTTP.
	certificate *certificate
}

// Describe leaves the collector unchecked, since what it reports depends on what there is.
func (census) Describe(chan<- *prometheus.Desc) {}

func (c census) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	report, up := reporter(out), 1
	if c.reportSite(ctx, report) != nil {
		up = 0
	}
	report.gauge("headland_database_up", "Whether the database answered this scrape.", float64(up))

	stats := c.db.Stats()
	report.counter("headland_database_reads_total", "Queries made outside transactions.", float64(c.db.Reads()))
	report.counter("headland_database_transactions_total", "Transactions that may write.", float64(stats.Transactions))
	report.counter("headland_database_transaction_seconds_total", "Time that they took, waits included.", stats.TransactionTime.Seconds())
	for name, pool := range stats.Pools {
		report.gauge("headland_database_connections_in_use", "Connections that are at work.", float64(pool.InUse), "pool", name)
		report.gauge("headland_database_connections_limit", "The most connections that are opened.", float64(pool.MaxOpenConnections), "pool", name)
		report.counter("headland_database_wait_seconds_total", "Time spent waiting for a connection.", pool.WaitDuration.Seconds(), "pool", name)
	}
	if c.certificate != nil {
		report.gauge("headland_certificate_expiry_timestamp_seconds", "When the server's certificate expires.", float64(c.certificate.expiry().Unix()))
	}
}

// reportSite counts rows, so every server reports the same.
func (c census) reportSite(ctx context.Context, report reporter) error {
	statuses, statusErr := c.runs.Census(ctx)
	pools, poolErr := c.runs.Load(ctx)
	held, heldErr := c.runs.HeldByLost(ctx)
	if err := errors.Join(statusErr, poolErr, heldErr); err != nil {
		return err
	}
	for status, count := range statuses {
		report.gauge("headland_runs", "Unfinished runs by status.", float64(count), "status", string(status))
	}
	for _, pool := range pools {
		label, waited := poolLabel(pool.PoolID), time.Duration(0)
		if pool.Queued > 0 {
			waited = time.Since(pool.Oldest.Time())
		}
		report.gauge("headland_queue_depth", "Jobs that wait for an agent.", float64(pool.Queued), "pool", label)
		report.gauge("headland_queue_oldest_seconds", "How long the first of them has waited.", waited.Seconds(), "pool", label)
		report.gauge("headland_agents", "Agents that are alive.", float64(pool.Agents), "pool", label)
	}
	report.gauge("headland_lost_applies", "Lost applies that still hold their workspaces.", float64(held))
	return nil
}

// reporter sends values with at most one label, given as its name and its value.
type reporter chan<- prometheus.Metric

func (r reporter) gauge(name, help string, value float64, label ...string) {
	r.send(prometheus.GaugeValue, name, help, value, label)
}

func (r reporter) counter(name, help string, value float64, label ...string) {
	r.send(prometheus.CounterValue, name, help, value, label)
}

func (r reporter) send(kind prometheus.ValueType, name, help string, value float64, label []string) {
	names, values := label[:len(label)/2], label[len(label)/2:]
	r <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, names, nil), kind, value, values...)
}
