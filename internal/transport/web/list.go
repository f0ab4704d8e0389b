package web

import (
	"maps"
	"strconv"

	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/transport/web/ui"
)

const pageSize = 50

// everything is the page for a list that is short in practice.
var everything = db.Page{Number: 1, Size: 1000}

func items[T any](list db.List[T], err error) ([]T, error) { return list.Items, err }

// page is the one that the query asks for.
func (v *visit) page() db.Page {
	number, _ := strconv.ParseUint(v.query.Get("page"), 10, 20)
	return db.Page{Number: max(int(number), 1), Size: pageSize}
}

// pages leads to the other pages of the list at path, with the same filters.
func (v *visit) pages(path string, total int) ui.Pages {
	url := func(number int) string { return v.withQuery(path, "page", strconv.Itoa(number)) }
	if last := max((total+pageSize-1)/pageSize, 1); v.page().Number > last {
		v.lastPage = url(last)
	}
	return ui.Pages{Number: v.page().Number, Size: pageSize, Total: total, URL: url}
}

// withQuery returns path with the request's query, in which one value is changed.
func (v *visit) withQuery(path, name, value string) string {
	query := maps.Clone(v.query)
	if query.Del("page"); value == "" {
		query.Del(name)
	} else {
		query.Set(name, value)
	}
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

// search is the field that narrows a list by text.
func (v *visit) search(label string) ui.Field {
	return ui.Field{Name: "q", Label: label, Type: "search", Value: v.query.Get("q")}
}

func options[T any](list []T, option func(*T) ui.Option) []ui.Option {
	all := make([]ui.Option, len(list))
	for i := range list {
		all[i] = option(&list[i])
	}
	return all
}

// orAny starts options with one that stands for none of them.
func orAny(label string, list []ui.Option) []ui.Option {
	return append([]ui.Option{{Label: label}}, list...)
}

// labelOf names a value, or returns it as it is.
func labelOf(list []ui.Option, value string) string {
	for _, option := range list {
		if option.Value == value {
			return option.Label
		}
	}
	return value
}

func texts[T ~string](values []T) []string {
	all := make([]string, len(values))
	for i, value := range values {
		all[i] = string(value)
	}
	return all
}
