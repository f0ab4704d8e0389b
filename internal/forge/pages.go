package forge

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

const (
	pageSize = 100
	maxPages = 100
)

var errTooLong = fmt.Errorf("the forge's list goes on for more than %d pages", maxPages)

// list reads all of a list that comes as arrays.
func list[T any](ctx context.Context, e endpoint) ([]T, error) {
	return listWithin(ctx, e, func(page []T) []T { return page })
}

// listWithin reads all of a list whose pages wrap their items.
func listWithin[Page, T any](ctx context.Context, e endpoint, items func(Page) []T) (all []T, err error) {
	err = walk(ctx, e, items, func(item T) bool {
		all = append(all, item)
		return true
	})
	return all, err
}

// walk visits a list's items until visit has had enough. It counts the pages
// itself, since the links in an answer could lead anywhere.
func walk[Page, T any](ctx context.Context, e endpoint, items func(Page) []T, visit func(T) (more bool)) error {
	e = e.with(e.api.sizeParameter, strconv.Itoa(pageSize))
	seen := 0
	for number := 1; number <= maxPages; number++ {
		var page Page
		header, err := e.with("page", strconv.Itoa(number)).call(ctx, http.MethodGet, nil, &page)
		if err != nil {
			return err
		}
		found := items(page)
		for _, item := range found {
			if !visit(item) {
				return nil
			}
		}
		if seen += len(found); !continues(header, len(found), seen) {
			return nil
		}
	}
	return errTooLong
}

func continues(header http.Header, onPage, seen int) bool {
	if strings.Contains(header.Get("Link"), `rel="next"`) || header.Get("X-Next-Page") != "" {
		return true
	}
	// Gitea's pages are as small as its administrator likes, and not all have links.
	if total, err := strconv.Atoi(header.Get("X-Total-Count")); err == nil {
		return onPage > 0 && seen < total
	}
	// A full page keeps its ETag when another comes after it, so its remembered links prove nothing.
	return onPage == pageSize
}
