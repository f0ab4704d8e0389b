package client

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
)

// resource is the wire form of something with attributes of type A.
type resource[A any] struct {
	ID            string        `json:"id,omitempty"`
	Attributes    A             `json:"attributes"`
	Relationships relationships `json:"relationships,omitempty"`
}

type document[D any] struct {
	Data D `json:"data"`
}

type relationships map[string]document[related]

// related is the identifier in a relationship to one resource.
type related struct {
	ID string `json:"id"`
}

// UnmarshalJSON passes over a relationship to many, which no command reads.
func (r *related) UnmarshalJSON(text []byte) error {
	if bytes.HasPrefix(text, []byte("[")) {
		return nil
	}
	type plain related
	return json.Unmarshal(text, (*plain)(r))
}

func relate(id string) document[related] { return document[related]{related{id}} }

func (r relationships) id(name string) string { return r[name].Data.ID }

// A record is a resource made flat, as commands print it: its attributes are
// decoded into it, and it then takes what it needs of the rest.
type record[T any] interface {
	*T
	link(id string, r relationships)
}

// Identity is the identifier of a record.
type Identity struct {
	ID string `json:"id"`
}

func (i *Identity) link(id string, _ relationships) { i.ID = id }

func flatten[T any, P record[T]](r resource[T]) T {
	P(&r.Attributes).link(r.ID, r.Relationships)
	return r.Attributes
}

func parse[T any](answer []byte, err error) (value T, _ error) {
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(answer, &value); err != nil {
		return value, fmt.Errorf("the server's answer is not what Headland's API gives: %w", err)
	}
	return value, nil
}

func one[T any, P record[T]](answer []byte, err error) (T, error) {
	d, err := parse[document[resource[T]]](answer, err)
	return flatten[T, P](d.Data), err
}

func get[T any, P record[T]](ctx context.Context, c *Client, path string) (T, error) {
	return one[T, P](c.insist(ctx, http.MethodGet, path, nil))
}

const pageSize = 100

// list reads page after page, until it has limit records or, if that is 0, all.
func list[T any, P record[T]](ctx context.Context, c *Client, path string, filter url.Values, limit int) ([]T, error) {
	type page struct {
		Data []resource[T]
		Meta struct {
			Pagination struct {
				Next int `json:"next-page"`
			}
		}
	}
	query := url.Values{"page[size]": {strconv.Itoa(pageSize)}}
	maps.Copy(query, filter)
	records, seen := []T{}, map[string]bool{}
	for number := 1; ; number++ {
		query.Set("page[number]", strconv.Itoa(number))
		p, err := parse[page](c.insist(ctx, http.MethodGet, path+"?"+query.Encode(), nil))
		if err != nil {
			return nil, err
		}
		for _, r := range p.Data {
			// What is added meanwhile pushes the end of one page onto the next.
			if !seen[r.ID] {
				seen[r.ID], records = true, append(records, flatten[T, P](r))
			}
		}
		if limit > 0 && len(records) >= limit {
			return records[:limit], nil
		}
		if p.Meta.Pagination.Next == 0 {
			return records, nil
		}
	}
}

// find returns the record that matches, or a refusal that says what is missing.
func find[T any](records []T, matches func(T) bool, missing string) (found T, _ error) {
	for _, r := range records {
		if matches(r) {
			return r, nil
		}
	}
	return found, &Refusal{http.StatusNotFound, missing}
}

// encode takes this package's own types, none of which can fail to marshal.
func encode[T any](value T) *io.SectionReader {
	text, _ := json.Marshal(value)
	return io.NewSectionReader(bytes.NewReader(text), 0, int64(len(text)))
}

func body[A any](attributes A, r relationships) *io.SectionReader {
	return encode(document[resource[A]]{resource[A]{Attributes: attributes, Relationships: r}})
}

func (c *Client) remove(ctx context.Context, path string) error {
	_, err := c.send(ctx, http.MethodDelete, path, nil)
	return err
}
