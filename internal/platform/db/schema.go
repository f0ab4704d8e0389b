package db

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"strings"
)

// Layout describes a table.
type Layout struct {
	Name    string
	Columns []Column
}

// Column has one of the types TEXT, BYTEA, BOOLEAN, INTEGER and BIGINT.
type Column struct {
	Name string `db:"name"`
	Type string `db:"type"`
}

// Schema returns the tables of a version. It runs the migrations in memory, so it
// misses none of Headland's, and has none of another program's that shares a database.
func Schema(ctx context.Context, version int64) ([]Layout, error) {
	memory, err := openSQLitePool(":memory:", 1)
	if err != nil {
		return nil, err
	}
	defer memory.Close()
	d := &DB{reader: memory, writer: memory}
	if err := d.Migrate(ctx, version); err != nil {
		return nil, err
	}
	names, err := Select[string](ctx, d, `SELECT name FROM sqlite_schema
		WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name <> 'goose_db_version' ORDER BY rowid`)
	if err != nil {
		return nil, err
	}
	tables := make([]Layout, len(names))
	for i, name := range names {
		tables[i].Name = name
		if tables[i].Columns, err = Select[Column](ctx, d, `SELECT name, type FROM pragma_table_info($1) ORDER BY cid`, name); err != nil {
			return nil, err
		}
	}
	return tables, nil
}

// Names returns those of the columns.
func (l Layout) Names() []string {
	names := make([]string, len(l.Columns))
	for i, c := range l.Columns {
		names[i] = c.Name
	}
	return names
}

func (l Layout) list() string { return `"` + strings.Join(l.Names(), `", "`) + `"` }

// Row has a pointer for each column of a table. It reads and writes JSON as an array,
// the same whichever database it came from.
type Row []any

// NewRow returns a row of NULLs.
func (l Layout) NewRow() (Row, error) {
	row := make(Row, len(l.Columns))
	for i, c := range l.Columns {
		switch c.Type {
		case "TEXT":
			row[i] = new(cell[string])
		case "BYTEA":
			row[i] = new(cell[[]byte])
		case "BOOLEAN":
			row[i] = new(cell[bool])
		case "INTEGER", "BIGINT":
			row[i] = new(cell[int64])
		default:
			return nil, fmt.Errorf("%s.%s has the type %s, which cannot be copied", l.Name, c.Name, c.Type)
		}
	}
	return row, nil
}

type cell[T any] struct{ sql.Null[T] }

// Scan keeps no bytes apart from NULL, which SQLite's driver does not.
func (c *cell[T]) Scan(src any) error {
	if data, ok := src.([]byte); ok && data == nil {
		src = []byte{}
	}
	return c.Null.Scan(src)
}

func (c *cell[T]) MarshalJSON() ([]byte, error) {
	if !c.Valid {
		return []byte("null"), nil
	}
	return json.Marshal(c.V)
}

func (c *cell[T]) UnmarshalJSON(data []byte) error {
	c.Valid = string(data) != "null"
	return json.Unmarshal(data, &c.V)
}
