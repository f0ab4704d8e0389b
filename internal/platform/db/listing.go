package db

import (
	"context"
	"slices"
)

// Listing is Paged for a table that grows large. Only the table itself is filtered,
// sorted and counted, which its indexes can do, and only the page is joined to the rest.
type Listing[T any] struct {
	// Table has its alias, and Key names its primary key through that.
	Table, Key string
	// Select reads whole rows, up to its WHERE, with the same alias.
	Select string
}

// Items returns one page.
func (l Listing[T]) Items(ctx context.Context, r Reader, f *Filter, order string, page Page) ([]T, error) {
	keys := `SELECT ` + l.Key + ` FROM ` + l.Table + f.clause() + ` ORDER BY ` + order + ` LIMIT ? OFFSET ?`
	return All[T](ctx, r, l.Select, new(Filter).Where(l.Key+` IN (`+keys+`)`, append(slices.Clone(f.args), page.Size, page.offset())...), order)
}

// Page is Items with the length of the whole list, which the last page gives away.
func (l Listing[T]) Page(ctx context.Context, r Reader, f *Filter, order string, page Page) (List[T], error) {
	items, err := l.Items(ctx, r, f, order, page)
	if last := len(items) < page.Size && (len(items) > 0 || page.Number == 1); last || err != nil {
		return List[T]{Items: items, Total: page.offset() + len(items)}, err
	}
	total, err := Get[int](ctx, r, numbered(`SELECT count(*) FROM `+l.Table+f.clause()), f.args...)
	return List[T]{Items: items, Total: total}, err
}

func (p Page) offset() int { return (p.Number - 1) * p.Size }
