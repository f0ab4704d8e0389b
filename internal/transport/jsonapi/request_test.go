package jsonapi_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

// FuzzRead holds every failure to be a refusal: any other is a 500, which the CLIs repeat for minutes.
func FuzzRead(f *testing.F) {
	type attributes struct {
		Name  *string   `json:"name"`
		Count int       `json:"count"`
		Paths *[]string `json:"paths"`
		At    *db.Time  `json:"at" null:"clears"`
		Inner struct {
			On bool `json:"on"`
		} `json:"inner"`
	}
	f.Add([]byte(`{"data": {"attributes": {"name": "a", "count": 1, "paths": ["b"], "at": "2030-01-02T03:04:05Z", "inner": {"on": true}, "other": false},
		"relationships": {"project": {"data": {"id": "prj-1"}}, "tags": {"data": []}}}}`))
	f.Add([]byte(`{"data": [{"id": "ws-1", "attributes": {"key": "k"}}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		plain, _, err := jsonapi.Read[attributes](bytes.NewReader(body), "project")
		_, listErr := jsonapi.ReadList(bytes.NewReader(body))
		for _, err := range []error{err, listErr} {
			if _, refusal := errors.AsType[*errs.Error](err); err != nil && !refusal {
				t.Errorf("%v is no refusal", err)
			}
		}
		const mark = "\uFEFF"
		if err != nil || bytes.HasPrefix(body, []byte(mark)) {
			return
		}
		saved, _, err := jsonapi.Read[attributes](bytes.NewReader([]byte(mark+string(body)+"\r\n")), "project")
		if diff := cmp.Diff(plain, saved); diff != "" || err != nil {
			t.Errorf("as Windows saves it, it reads otherwise: %v\n%s", err, diff)
		}
	})
}
