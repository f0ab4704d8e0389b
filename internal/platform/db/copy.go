package db

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/jmoiron/sqlx"
)

// unhurried lifts the limits that suit a server's short transactions.
const unhurried = `SELECT set_config('statement_timeout', '0', true), set_config('idle_in_transaction_session_timeout', '0', true)`

// Snapshot reads the database as it was at one moment, while others write.
type Snapshot struct {
	tx       *sqlx.Tx
	postgres bool
}

func (s *Snapshot) session(context.Context, string) session { return s.tx }

// Read gives work a snapshot.
func (d *DB) Read(ctx context.Context, work func(*Snapshot) error) error {
	// The first statement fixes the moment.
	options, first := &sql.TxOptions{ReadOnly: true}, `SELECT count(*) FROM sqlite_schema`
	if d.postgres {
		options.Isolation, first = sql.LevelRepeatableRead, unhurried
	}
	tx, err := d.reader.BeginTxx(ctx, options)
	if err != nil {
		return fmt.Errorf("beginning a snapshot: %w", err)
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.ExecContext(ctx, first); err != nil {
		return err
	}
	return work(&Snapshot{tx: tx, postgres: d.postgres})
}

// Each scans every row of a query into row, and calls visit, which must not use the snapshot.
func (s *Snapshot) Each(ctx context.Context, query string, row Row, visit func() error) error {
	rows, err := s.tx.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(row...); err != nil {
			return err
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Dump visits every row of a table. The row is valid only during the call.
func (s *Snapshot) Dump(ctx context.Context, table Layout, visit func(Row) error) error {
	row, err := table.NewRow()
	if err != nil {
		return err
	}
	return s.Each(ctx, `SELECT `+table.list()+` FROM `+table.Name, row, func() error { return visit(row) })
}

// Damage returns what SQLite finds wrong with its file. PostgreSQL has no such check.
func (s *Snapshot) Damage(ctx context.Context) ([]string, error) {
	if s.postgres {
		return nil, nil
	}
	return Select[string](ctx, s, `SELECT integrity_check FROM pragma_integrity_check WHERE integrity_check <> 'ok'
		UNION SELECT 'a row of ' || "table" || ' refers to a missing one of ' || parent FROM pragma_foreign_key_check`)
}

// Refill empties tables, and lets fill load them in any order. Foreign keys are checked afterwards.
func (tx *Tx) Refill(ctx context.Context, tables []Layout, fill func() error) error {
	before, after := []string{`PRAGMA defer_foreign_keys = ON`}, []string(nil)
	if tx.postgres {
		keys, err := Select[foreignKey](ctx, tx, `SELECT c.relname AS owner, quote_ident(k.conname) AS name, pg_get_constraintdef(k.oid) AS definition
			FROM pg_constraint k JOIN pg_class c ON c.oid = k.conrelid WHERE k.contype = 'f' AND pg_table_is_visible(c.oid) ORDER BY k.oid`)
		if err != nil {
			return err
		}
		before = []string{unhurried}
		for _, k := range keys {
			if slices.ContainsFunc(tables, func(l Layout) bool { return l.Name == k.Owner }) {
				before = append(before, `ALTER TABLE `+k.Owner+` DROP CONSTRAINT `+k.Name)
				after = append(after, `ALTER TABLE `+k.Owner+` ADD CONSTRAINT `+k.Name+` `+k.Definition)
			}
		}
	}
	for _, table := range tables {
		before = append(before, `DELETE FROM `+table.Name)
	}
	if _, err := tx.tx.ExecContext(ctx, strings.Join(before, ";")); err != nil {
		return err
	}
	if err := fill(); err != nil || after == nil {
		return err
	}
	_, err := tx.tx.ExecContext(ctx, strings.Join(after, ";"))
	return err
}

type foreignKey struct {
	Owner      string `db:"owner"`
	Name       string `db:"name"`
	Definition string `db:"definition"`
}

// loadValues is how many go in one statement. SQLite's driver binds them in quadratic time.
const loadValues = 500

// Load adds rows to a table.
func (tx *Tx) Load(ctx context.Context, table Layout, rows []Row) error {
	tuple := ", (?" + strings.Repeat(", ?", len(table.Columns)-1) + ")"
	for batch := range slices.Chunk(rows, max(1, loadValues/len(table.Columns))) {
		query := numbered(`INSERT INTO ` + table.Name + ` (` + table.list() + `) VALUES` + strings.Repeat(tuple, len(batch))[1:])
		if _, err := tx.tx.ExecContext(ctx, query, slices.Concat(batch...)...); err != nil {
			return fmt.Errorf("loading %s: %w", table.Name, err)
		}
	}
	return nil
}
