package db

import (
	"context"
	"database/sql"
	"errors"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jmoiron/sqlx"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/headland-iac/headland/internal/platform/errs"
)

// Reader is a *DB or a *Tx.
type Reader interface {
	session(ctx context.Context, query string) session
}

// Get returns the one row of a query, or sql.ErrNoRows.
func Get[T any](ctx context.Context, r Reader, query string, args ...any) (T, error) {
	var row T
	if err := checkText(args); err != nil {
		return row, err
	}
	err := read(r, func() error { return sqlx.GetContext(ctx, r.session(ctx, query), &row, query, args...) })
	return row, err
}

// Find returns the one row of a query, or nil if there is none.
func Find[T any](ctx context.Context, r Reader, query string, args ...any) (*T, error) {
	row, err := Get[T](ctx, r, query, args...)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return nil, nil
	case err != nil:
		return nil, err
	}
	return &row, nil
}

// Need returns the row that a query finds for key, its only argument, or tells
// the user that there is no such noun.
func Need[T any](ctx context.Context, r Reader, noun, query, key string) (*T, error) {
	row, err := Find[T](ctx, r, query, key)
	if row == nil && err == nil || !errs.Storable(key) {
		return nil, errs.Missing(noun, key)
	}
	return row, err
}

// Select returns every row of a query.
func Select[T any](ctx context.Context, r Reader, query string, args ...any) ([]T, error) {
	if err := checkText(args); err != nil {
		return nil, err
	}
	var rows []T
	err := read(r, func() error { return sqlx.SelectContext(ctx, r.session(ctx, query), &rows, query, args...) })
	return rows, err
}

// checkText refuses on both databases what only PostgreSQL would fail on.
func checkText(args []any) error {
	for _, arg := range args {
		if text, ok := arg.(string); ok && !errs.Storable(text) {
			return errs.New(errs.Invalid, "%.60q must be UTF-8 text with no NUL character", text)
		}
	}
	return nil
}

// IsDuplicate reports whether err is the breach of a unique constraint.
func IsDuplicate(err error) bool {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code == "23505"
	}
	e, ok := errors.AsType[*sqlite.Error](err)
	return ok && (e.Code() == sqlite3.SQLITE_CONSTRAINT_UNIQUE || e.Code() == sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY)
}

// Taken turns the breach of a unique constraint into the refusal of a field.
func Taken(err error, field, value string) error {
	if IsDuplicate(err) {
		return errs.Field(field, "has already been taken: %q exists", value)
	}
	return err
}

// Filter collects the conditions of a query, and their arguments.
type Filter struct {
	conditions []string
	args       []any
}

// Where adds a condition, in which each ? stands for the next of args.
func (f *Filter) Where(condition string, args ...any) *Filter {
	f.conditions, f.args = append(f.conditions, condition), append(f.args, args...)
	return f
}

// Exists adds the condition that query, a SELECT up to its WHERE, has a row that passes inner.
func (f *Filter) Exists(query string, inner *Filter) *Filter {
	return f.Where("EXISTS ("+query+inner.clause()+")", inner.args...)
}

// Among adds the condition that column is in the rows of query, a SELECT up to its WHERE, that pass inner.
func (f *Filter) Among(column, query string, inner *Filter) *Filter {
	return f.Where(column+" IN ("+query+inner.clause()+")", inner.args...)
}

// Either adds the condition that a row passes a or b.
func (f *Filter) Either(a, b *Filter) *Filter {
	return f.Where(a.condition()+" OR "+b.condition(), slices.Concat(a.args, b.args)...)
}

// StartFrom is Where for a condition that leaves few rows. It keeps the earlier ones
// from using an index, which SQLite, having no statistics, might prefer.
func (f *Filter) StartFrom(condition string, args ...any) *Filter {
	for i, earlier := range f.conditions {
		f.conditions[i] = "(" + earlier + ") IS TRUE"
	}
	return f.Where(condition, args...)
}

// maxPadded is the longest list that In pads.
const maxPadded = 256

// In adds the condition that column is one of values.
func In[T ~string](f *Filter, column string, values []T) *Filter {
	if len(values) == 0 {
		return f.Where("1 = 0")
	}
	// Padding leaves few lengths, and so few statements to prepare and keep.
	length := len(values)
	if length <= maxPadded {
		length = 1 << bits.Len(uint(length-1))
	}
	args := make([]any, length)
	for i := range args {
		args[i] = string(values[min(i, len(values)-1)])
	}
	return f.Where(column+" IN (?"+strings.Repeat(", ?", length-1)+")", args...)
}

// Match adds the condition that column matches pattern, whatever the case.
// Only * is special in pattern.
func (f *Filter) Match(column, pattern string) *Filter {
	like := strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`, `*`, `%`).Replace(pattern)
	return f.Where(`lower(`+column+`) LIKE lower(?) ESCAPE '\'`, like)
}

func (f *Filter) clause() string {
	if len(f.conditions) == 0 {
		return ""
	}
	return " WHERE " + f.condition()
}

func (f *Filter) condition() string { return "(" + strings.Join(f.conditions, ") AND (") + ")" }

// numbered gives the placeholders of a query the form that both databases know.
func numbered(query string) string {
	var text strings.Builder
	for i, piece := range strings.Split(query, "?") {
		if i > 0 {
			text.WriteString("$" + strconv.Itoa(i))
		}
		text.WriteString(piece)
	}
	return text.String()
}

// All returns the rows of query, a SELECT up to its WHERE, that pass f.
func All[T any](ctx context.Context, r Reader, query string, f *Filter, order string) ([]T, error) {
	return Select[T](ctx, r, numbered(query+f.clause()+" ORDER BY "+order), f.args...)
}

// With returns the rows of query, in which name is the rows of source, a SELECT up to its WHERE, that pass f.
func With[T any](ctx context.Context, r Reader, name, source string, f *Filter, query string) ([]T, error) {
	return Select[T](ctx, r, numbered("WITH "+name+" AS ("+source+f.clause()+") "+query), f.args...)
}

// ExecWhere runs a statement, given up to its WHERE with ? for each of args, on the rows that pass f.
func (tx *Tx) ExecWhere(ctx context.Context, statement string, f *Filter, args ...any) error {
	return tx.Exec(ctx, numbered(statement+f.clause()), slices.Concat(args, f.args)...)
}

// Page asks for one part of a list. Number starts at 1.
type Page struct {
	Number, Size int
}

// List is one page of a list, and the length of the whole.
type List[T any] struct {
	Items []T
	Total int
}

// Pointers returns the items, for filling in what a second query finds.
func (l List[T]) Pointers() []*T {
	pointers := make([]*T, len(l.Items))
	for i := range l.Items {
		pointers[i] = &l.Items[i]
	}
	return pointers
}

// Index returns rows by their keys, and the keys in order.
func Index[T any](rows []*T, key func(*T) string) (map[string]*T, []string) {
	byKey, keys := make(map[string]*T, len(rows)), make([]string, len(rows))
	for i, row := range rows {
		keys[i] = key(row)
		byKey[keys[i]] = row
	}
	return byKey, keys
}

// Paged is All for one page, in two statements.
func Paged[T any](ctx context.Context, r Reader, query string, f *Filter, order string, page Page) (List[T], error) {
	total, err := Get[int](ctx, r, numbered(`SELECT count(*) FROM (`+query+f.clause()+`) AS matches`), f.args...)
	if err != nil {
		return List[T]{}, err
	}
	query = numbered(query + f.clause() + " ORDER BY " + order + " LIMIT ? OFFSET ?")
	items, err := Select[T](ctx, r, query, append(slices.Clone(f.args), page.Size, page.offset())...)
	return List[T]{Items: items, Total: total}, err
}
