package db

import (
	"context"
	"database/sql"
	"sync"
	"sync/atomic"

	"github.com/jmoiron/sqlx"
)

// maxStatements bounds a pool's cache, since lists of values make endless queries.
const maxStatements = 400

// pool is a set of connections. On SQLite it keeps their prepared statements,
// because parsing a query there costs more than running it. PostgreSQL's driver
// has a cache of its own.
type pool struct {
	*sqlx.DB
	// reads counts the queries outside transactions.
	reads atomic.Int64

	mu sync.Mutex
	// statements is nil if nothing is cached.
	statements map[string]*sqlx.Stmt
}

func (p *pool) cached(query string) *sqlx.Stmt {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.statements[query]
}

// prepare adds a query to the cache if it can. It needs a connection, so it must
// not be called while a transaction holds the only one.
func (p *pool) prepare(ctx context.Context, query string) {
	p.mu.Lock()
	_, known := p.statements[query]
	wanted := p.statements != nil && !known && len(p.statements) < maxStatements
	if wanted {
		p.statements[query] = nil
	}
	p.mu.Unlock()
	if !wanted {
		return
	}
	//nolint:sqlclosecheck // it lasts as long as the pool
	statement, _ := p.PreparexContext(context.WithoutCancel(ctx), query) // without it, the query runs unprepared
	p.mu.Lock()
	defer p.mu.Unlock()
	p.statements[query] = statement
}

// session runs queries on a pool or in a transaction.
type session interface {
	sqlx.QueryerContext
	sqlx.ExecerContext
}

// prepared is a session that runs one statement, whatever query it is given.
type prepared struct{ *sqlx.Stmt }

func (p prepared) QueryContext(ctx context.Context, _ string, args ...any) (*sql.Rows, error) {
	return p.Stmt.QueryContext(ctx, args...)
}

func (p prepared) QueryxContext(ctx context.Context, _ string, args ...any) (*sqlx.Rows, error) {
	return p.Stmt.QueryxContext(ctx, args...)
}

func (p prepared) QueryRowxContext(ctx context.Context, _ string, args ...any) *sqlx.Row {
	return p.Stmt.QueryRowxContext(ctx, args...)
}

func (p prepared) ExecContext(ctx context.Context, _ string, args ...any) (sql.Result, error) {
	return p.Stmt.ExecContext(ctx, args...)
}

// Reads is how many queries have run outside transactions.
func (d *DB) Reads() int64 { return d.reader.reads.Load() }

func (d *DB) session(ctx context.Context, query string) session {
	d.reader.reads.Add(1)
	d.reader.prepare(ctx, query)
	if statement := d.reader.cached(query); statement != nil {
		return prepared{statement}
	}
	return d.reader
}

func (tx *Tx) session(ctx context.Context, query string) session {
	if statement := tx.pool.cached(query); statement != nil {
		return prepared{tx.tx.StmtxContext(ctx, statement)}
	}
	tx.unprepared = append(tx.unprepared, query)
	return tx.tx
}
