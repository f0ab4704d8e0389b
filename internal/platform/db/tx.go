package db

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jmoiron/sqlx"

	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/events"
)

// Tx is a transaction that may write.
type Tx struct {
	// Now is fixed for the whole transaction.
	Now Time

	tx       *sqlx.Tx
	postgres bool
	topics   []events.Topic
	pool     *pool
	onCommit []func()
	// unprepared lists the queries that the pool had no statement for.
	unprepared []string
}

// Write runs work in a transaction, and commits it if work succeeds.
func (d *DB) Write(ctx context.Context, work func(*Tx) error) error {
	defer d.transactions.add(time.Now())
	var begun *sqlx.Tx
	err := persist(func() (err error) {
		begun, err = d.writer.BeginTxx(ctx, nil)
		return err
	})
	if err != nil {
		return fmt.Errorf("beginning a transaction: %w", err)
	}
	defer func() { _ = begun.Rollback() }()
	tx := &Tx{Now: d.Now(), tx: begun, pool: d.writer, postgres: d.postgres}
	if err := work(tx); err != nil {
		return raced(err)
	}
	if err := begun.Commit(); err != nil {
		return raced(fmt.Errorf("committing: %w", outageOr(err, unconfirmed)))
	}
	d.Events.Publish(tx.topics...)
	d.relay.post(tx.topics)
	for _, then := range tx.onCommit {
		then()
	}
	for _, query := range tx.unprepared {
		d.writer.prepare(ctx, query)
	}
	return nil
}

// ErrDeadlock means that PostgreSQL undid a transaction to let another go on. It is
// no refusal, which an agent would take as final. Write does not try again, since
// work may have changed what it closes over.
var ErrDeadlock = errors.New("the request collided with another in the database, and changed nothing: send it again")

// raced explains what comes of a transaction beside this one, which only PostgreSQL
// has. Work checks what it refers to, so that includes the breach of a foreign key.
func raced(err error) error {
	switch e, ok := errors.AsType[*pgconn.PgError](err); {
	case ok && e.Code == "40P01":
		return fmt.Errorf("%w: %w", ErrDeadlock, err)
	case ok && e.Code == "23503":
		return errs.New(errs.Conflict, "another request deleted or took into use what this one refers to (in %s): read it again", e.TableName)
	}
	return err
}

// Change is Write for work that has a result.
func Change[T any](ctx context.Context, d *DB, work func(*Tx) (T, error)) (T, error) {
	var result T
	err := d.Write(ctx, func(tx *Tx) (err error) {
		result, err = work(tx)
		return err
	})
	return result, err
}

// Announce wakes the topic's waiters, on every server, if the transaction commits.
func (tx *Tx) Announce(topic events.Topic) {
	tx.topics = append(tx.topics, topic)
}

// OnCommit calls then if the transaction commits. It is for what may be lost in a crash, such as a count.
func (tx *Tx) OnCommit(then func()) { tx.onCommit = append(tx.onCommit, then) }

// Lock keeps other transactions that lock the same row waiting until this one
// ends. SQLite has one writer at a time, so there it has nothing to do.
func (tx *Tx) Lock(ctx context.Context, table, id string) error {
	if !tx.postgres || !errs.Storable(id) {
		return nil
	}
	return tx.Exec(ctx, `SELECT 1 FROM `+table+` WHERE id = $1 FOR NO KEY UPDATE`, id)
}

// LockName is Lock for something that has no row yet.
func (tx *Tx) LockName(ctx context.Context, name string) error {
	if !tx.postgres {
		return nil
	}
	return tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtextextended($1, 0))`, name)
}

// Exec runs a statement that returns no rows.
func (tx *Tx) Exec(ctx context.Context, query string, args ...any) error {
	if err := checkText(args); err != nil {
		return err
	}
	_, err := tx.session(ctx, query).ExecContext(ctx, query, args...)
	return outage(err)
}

// Table names the columns of a row type, so that whole rows are written
// without long lists of arguments. Each column is a `db` tag of Row.
type Table[Row any] struct {
	name    string
	columns []string
}

// NewTable describes a table by its columns, separated by white space. The
// first is the key.
func NewTable[Row any](name, columns string) Table[Row] {
	return Table[Row]{name: name, columns: strings.Fields(columns)}
}

// Insert adds a row.
func (t Table[Row]) Insert(ctx context.Context, tx *Tx, row *Row) error {
	return execNamed(ctx, tx, row, fmt.Sprintf(`INSERT INTO %s (%s) VALUES (:%s)`,
		t.name, strings.Join(t.columns, ", "), strings.Join(t.columns, ", :")))
}

// Update overwrites the row that has the same key.
func (t Table[Row]) Update(ctx context.Context, tx *Tx, row *Row) error {
	pairs := make([]string, len(t.columns))
	for i, column := range t.columns {
		pairs[i] = column + " = :" + column
	}
	return execNamed(ctx, tx, row, fmt.Sprintf(`UPDATE %s SET %s WHERE %s`, t.name, strings.Join(pairs[1:], ", "), pairs[0]))
}

func execNamed[Row any](ctx context.Context, tx *Tx, row *Row, query string) error {
	query, args, err := tx.tx.BindNamed(query, row)
	if err != nil {
		return err
	}
	return tx.Exec(ctx, query, args...)
}
