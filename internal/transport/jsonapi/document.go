// Package jsonapi reads and writes JSON:API documents as HCP Terraform's
// clients use them.
package jsonapi

import (
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/headland-iac/headland/internal/transport/edge"
)

// MediaType is the content type of a document.
const MediaType = "application/vnd.api+json"

// Identifier names a resource.
type Identifier struct {
	Type string `json:"type"`
	ID   string `json:"id"`
}

// Resource is one object of a document.
type Resource struct {
	Identifier
	Attributes    member            `json:"attributes"`
	Relationships Relationships     `json:"relationships,omitempty"`
	Links         map[string]string `json:"links,omitempty"`
}

// New returns a resource whose attributes are the fields of a struct.
func New[A any](kind, id string, attributes A, relationships Relationships) Resource {
	return Resource{Identifier: Identifier{kind, id}, Attributes: attributes, Relationships: relationships}
}

// member is a value that this package has put in a document. It is no json.Marshaler,
// since the encoder would parse the output of each again.
type member any

// Relationships are a resource's relationships by name.
type Relationships map[string]Relationship

// Relationship points to one resource, to none or to several.
type Relationship struct {
	Data member `json:"data"`
}

// ToOne points to a resource, or to none if id is empty.
func ToOne[ID ~string](kind string, id ID) Relationship {
	if id == "" {
		return Relationship{}
	}
	return Relationship{Identifier{kind, string(id)}}
}

// ToMany points to several resources of one kind.
func ToMany(kind string, ids []string) Relationship {
	identifiers := make([]Identifier, len(ids))
	for i, id := range ids {
		identifiers[i] = Identifier{kind, id}
	}
	return Relationship{identifiers}
}

// Include relates r to resources that the document will include, and returns them.
func (r Resource) Include(name string, related []Resource) []Resource {
	identifiers := make([]Identifier, len(related))
	for i, resource := range related {
		identifiers[i] = resource.Identifier
	}
	r.Relationships[name] = Relationship{identifiers}
	return related
}

// Map renders each item.
func Map[T any](items []T, render func(*T) Resource) []Resource {
	resources := make([]Resource, len(items))
	for i := range items {
		resources[i] = render(&items[i])
	}
	return resources
}

// WriteOne answers with one resource.
func WriteOne(w http.ResponseWriter, status int, resource Resource, included ...Resource) error {
	return Write(w, status, struct {
		Data     Resource   `json:"data"`
		Included []Resource `json:"included,omitempty"`
	}{resource, included})
}

// Write answers with a document of any shape.
func Write[D any](w http.ResponseWriter, status int, document D) error {
	body, err := json.Marshal(document)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", MediaType)
	w.WriteHeader(status)
	_, err = w.Write(body)
	return err
}

// WriteFailure answers with an error document.
func WriteFailure(w http.ResponseWriter, failure edge.Failure) {
	type source struct {
		Pointer string `json:"pointer"`
	}
	type problem struct {
		Status string  `json:"status"`
		Title  string  `json:"title"`
		Detail string  `json:"detail"`
		Source *source `json:"source,omitempty"`
	}
	p := problem{Status: strconv.Itoa(failure.Status), Title: http.StatusText(failure.Status), Detail: failure.Message}
	if failure.Field != "" {
		p.Title, p.Source = "invalid attribute", &source{"/data/attributes/" + failure.Field}
	}
	_ = Write(w, failure.Status, struct { // the client is gone if this fails
		Errors []problem `json:"errors"`
	}{[]problem{p}})
}
