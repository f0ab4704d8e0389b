// Package db runs the same SQL on SQLite and PostgreSQL, and hides the few
// places where they differ.
package db

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/jmoiron/sqlx"
	_ "modernc.org/sqlite" // registers "sqlite"

	"github.com/headland-iac/headland/internal/platform/events"
)

// DB is an open, migrated database.
type DB struct {
	// Events receives the topics that a transaction announced, once it commits.
	Events events.Bus

	reader, writer *pool
	postgres       bool
	clock          clock
	transactions   transactionCount
	// relay is nil on SQLite.
	relay *relay
}

// OpenSQLite opens the database in the file at path, creating it if need be.
func OpenSQLite(ctx context.Context, path string, options ...Option) (*DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// SQLite would create the file readable by all, and its journal likewise.
	file, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := file.Close(); err != nil {
		return nil, err
	}
	dsn := (&url.URL{Scheme: "file", Path: path}).String() +
		"?_pragma=busy_timeout(10000)&_pragma=foreign_keys(1)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"
	// One connection writes, so writers queue here and not in SQLite's busy loop.
	writer, err := openSQLitePool(dsn+"&_txlock=immediate", 1)
	if err != nil {
		return nil, err
	}
	reader, err := openSQLitePool(dsn+"&_pragma=query_only(1)", 4)
	if err != nil {
		return nil, errors.Join(err, writer.Close())
	}
	return start(ctx, &DB{reader: reader, writer: writer}, options)
}

func openSQLitePool(dsn string, connections int) (*pool, error) {
	opened, err := sqlx.Open("sqlite", dsn)
	if err != nil {
		return nil, err
	}
	opened.SetMaxOpenConns(connections)
	opened.SetMaxIdleConns(connections)
	return &pool{DB: opened, statements: map[string]*sqlx.Stmt{}}, nil
}

func start(ctx context.Context, d *DB, options []Option) (*DB, error) {
	if err := d.writer.PingContext(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("connecting to the database: %w", err), d.Close())
	}
	if err := d.refuseNewer(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("opening the database: %w", err), d.Close())
	}
	if err := d.SetClock(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("reading the database's clock: %w", err), d.Close())
	}
	if slices.Contains(options, Unmigrated) {
		return d, nil
	}
	if err := d.Migrate(ctx, Latest()); err != nil {
		return nil, errors.Join(fmt.Errorf("migrating the database: %w", err), d.Close())
	}
	return d, nil
}

// Ping reports whether the database answers queries.
func (d *DB) Ping(ctx context.Context) error {
	_, err := Get[int](ctx, d, `SELECT count(*) FROM keysets`)
	return err
}

// Close ends every connection.
func (d *DB) Close() error {
	return errors.Join(d.reader.Close(), d.writer.Close())
}

// Now returns a time later than any that this DB has returned before.
func (d *DB) Now() Time { return d.clock.now() }
