package jsonapi

import (
	"net/http"
	"net/url"
	"strconv"

	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

const (
	defaultPageSize = 20
	// maxPageSize caps a page and is no error, since some clients ask for 500.
	maxPageSize = 100
)

// ReadPage returns the page that a query asks for.
func ReadPage(query url.Values) (db.Page, error) {
	page := db.Page{Number: 1, Size: defaultPageSize}
	for name, target := range map[string]*int{"page[number]": &page.Number, "page[size]": &page.Size} {
		if text := query.Get(name); text != "" {
			n, err := strconv.ParseUint(text, 10, 31)
			if err != nil {
				return page, errs.New(errs.Malformed, "%s must be a positive number, not %.40q", name, text)
			}
			if n > 0 {
				*target = int(n)
			}
		}
	}
	page.Size = min(page.Size, maxPageSize)
	return page, nil
}

// WriteAll answers with a list that is whole unless the query asks for a page.
// The CLIs read only the first page of variables and outputs.
func WriteAll(w http.ResponseWriter, query url.Values, resources []Resource, included ...Resource) error {
	page, total := db.Page{Number: 1, Size: max(len(resources), defaultPageSize)}, len(resources)
	asked, err := ReadPage(query)
	if err != nil {
		return err
	}
	if size, _ := strconv.Atoi(query.Get("page[size]")); query.Has("page[number]") || size > 0 && size <= maxPageSize {
		page = asked
		from := min((page.Number-1)*page.Size, total)
		resources = resources[from:min(from+page.Size, total)]
	}
	return WritePage(w, page, total, resources, included...)
}

// Pagination says where a page lies in its list.
type Pagination struct {
	Current  int  `json:"current-page"`
	Size     int  `json:"page-size"`
	Previous *int `json:"prev-page"`
	Next     *int `json:"next-page"`
	Pages    int  `json:"total-pages"`
	Count    int  `json:"total-count"`
}

// Paginate places a page in a list of total items.
func Paginate(page db.Page, total int) Pagination {
	p := Pagination{Current: page.Number, Size: page.Size, Pages: max((total+page.Size-1)/page.Size, 1), Count: total}
	if p.Current > 1 {
		p.Previous = new(p.Current - 1)
	}
	if p.Current < p.Pages {
		p.Next = new(p.Current + 1)
	}
	return p
}

// WritePage answers with one page of a list.
func WritePage(w http.ResponseWriter, page db.Page, total int, resources []Resource, included ...Resource) error {
	type meta struct {
		Pagination Pagination `json:"pagination"`
	}
	return Write(w, http.StatusOK, struct {
		Data     []Resource `json:"data"`
		Included []Resource `json:"included,omitempty"`
		Meta     meta       `json:"meta"`
	}{resources, included, meta{Paginate(page, total)}})
}
