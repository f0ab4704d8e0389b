package db

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"
)

const (
	postgresConnections = 16
	connectTimeout      = 5 * time.Second
	// silenceLimit is when either end gives up a host that has vanished. Left to the
	// kernel, that host's queries would hang, and its locks be held, for up to two hours.
	silenceLimit = probeAfter + probes*probeEvery
	probeAfter   = 10 * time.Second
	probeEvery   = 5 * time.Second
	probes       = 3
)

// OpenPostgres opens the database at a postgres:// URL.
func OpenPostgres(ctx context.Context, address string, options ...Option) (*DB, error) {
	if !strings.HasPrefix(address, "postgres://") && !strings.HasPrefix(address, "postgresql://") {
		return nil, errors.New("the database URL must start with postgres://; leave it out to use SQLite")
	}
	config, err := pgx.ParseConfig(address)
	if err != nil {
		return nil, fmt.Errorf("connecting to the database: %w", err)
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	config.DialFunc = (&net.Dialer{
		Timeout: config.ConnectTimeout, Control: limitSilence,
		KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: probeAfter, Interval: probeEvery, Count: probes},
	}).DialContext
	opened := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(askForProbes))
	opened.SetMaxOpenConns(postgresConnections)
	opened.SetMaxIdleConns(postgresConnections)
	// Unsafe only skips unknown columns, which a newer server adds during a rolling upgrade.
	both := &pool{DB: sqlx.NewDb(opened, "pgx").Unsafe()}
	d := &DB{reader: both, writer: both, postgres: true, relay: newRelay(config)}
	d.clock.steady()
	return start(ctx, d, options)
}

func askForProbes(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, fmt.Sprintf(`SET tcp_keepalives_idle = %.0f; SET tcp_keepalives_interval = %.0f; SET tcp_keepalives_count = %d`,
		probeAfter.Seconds(), probeEvery.Seconds(), probes))
	return err
}

// SetClock makes Now follow PostgreSQL's clock, so that servers whose own clocks
// differ agree on leases and on the order of rows.
func (d *DB) SetClock(ctx context.Context) error {
	if !d.postgres {
		return nil
	}
	asked := d.clock.host()
	told, err := Get[Time](ctx, d, `SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint`)
	if err == nil {
		d.clock.set(told, asked, d.clock.host())
	}
	return err
}
