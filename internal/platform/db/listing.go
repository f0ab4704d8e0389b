package db

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/headland-iac/headland/internal/platform/errs"
)

// Listing is Paged for a table that grows large. Only the table itself is filtered,
// sorted and counted, which its indexes can do, and only the page is joined to the rest.
type Listing[T any] struct {
	// Table has its alias, and Key names its primary key through that.
	Table, Key string
	KeyOf      func(*T) string
	// Select reads whole rows, up to its WHERE, with the same alias.
	Select string
}

// Items returns one page.
func (l Listing[T]) Items(ctx context.Context, d *DB, f *Filter, order string, page Page) ([]T, error) {
	keys, err := l.keys(ctx, d, f, order, page)
	if err != nil {
		return nil, err
	}
	return l.rows(ctx, d, keys)
}

// Page is Items with the length of the whole list. While those two are read, each of
// besides can read something more about the page's keys.
func (l Listing[T]) Page(ctx context.Context, d *DB, f *Filter, order string, page Page, besides ...func(keys []string) error) (List[T], error) {
	keys, err := l.keys(ctx, d, f, order, page)
	if err != nil {
		return List[T]{}, err
	}
	list := List[T]{Total: page.offset() + len(keys)}
	var reads errgroup.Group
	for _, read := range besides {
		reads.Go(func() error { return read(keys) })
	}
	if last := len(keys) < page.Size && (len(keys) > 0 || page.Number == 1); !last {
		reads.Go(func() (err error) {
			list.Total, err = Get[int](ctx, d, numbered(`SELECT count(*) FROM `+l.Table+f.clause()), f.args...)
			return err
		})
	}
	list.Items, err = l.rows(ctx, d, keys)
	err = errs.First(err, reads.Wait())
	return list, err
}

func (l Listing[T]) keys(ctx context.Context, d *DB, f *Filter, order string, page Page) ([]string, error) {
	query := `SELECT ` + l.Key + ` FROM ` + l.Table + f.clause() + ` ORDER BY ` + order + ` LIMIT ? OFFSET ?`
	return Select[string](ctx, d, numbered(query), append(slices.Clone(f.args), page.Size, page.offset())...)
}

// rows keeps the order of keys, and leaves out what has been deleted since they were read.
func (l Listing[T]) rows(ctx context.Context, d *DB, keys []string) ([]T, error) {
	f := In(new(Filter), l.Key, keys)
	found, err := Select[*T](ctx, d, numbered(l.Select+f.clause()), f.args...)
	byKey, _ := Index(found, l.KeyOf)
	rows := make([]T, 0, len(found))
	for _, key := range keys {
		if row := byKey[key]; row != nil {
			rows = append(rows, *row)
		}
	}
	return rows, err
}

func (p Page) offset() int { return (p.Number - 1) * p.Size }
