package state

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/jsonstream"
)

// maxScalar bounds the small values that are read out of a state file.
const maxScalar = 4096

// contents is what one pass over a state file finds. The file's bytes are what
// counts, so parts of an unexpected shape are passed over and not refused.
type contents struct {
	Summary
	lineage string
	outputs []Output
}

func inspect(file io.Reader) (contents, error) {
	var found contents
	r := jsonstream.NewReader(file)
	err := document(r, func(key string) (err error) {
		switch key {
		case "version":
			found.FormatVersion, err = scalar[int](r)
		case "terraform_version":
			found.EngineVersion, err = text(r)
		case "lineage":
			found.lineage, err = text(r)
		case "encrypted_data":
			found.Encrypted = true
		case "outputs":
			found.outputs, err = readOutputs(r)
		case "resources":
			err = eachInstance(r, func(Instance) { found.ResourceCount++ })
		}
		return err
	})
	// Before format 4 resources lie elsewhere, and a file with no format may be anything.
	if found.Encrypted || found.FormatVersion < 4 && found.ResourceCount == 0 {
		found.ResourceCount = workspace.UnknownCount
	}
	return found, err
}

// document reads a whole file that must be one JSON object.
func document(r *jsonstream.Reader, member func(key string) error) error {
	if kind, err := r.Peek(); err != nil {
		return err
	} else if kind != jsonstream.KindObject {
		return &jsonstream.SyntaxError{Reason: "expected an object"}
	}
	if err := r.Object(member); err != nil {
		return err
	}
	return r.End()
}

func notJSON(field string, err error) error {
	if fault, ok := errors.AsType[*jsonstream.SyntaxError](err); ok {
		return errs.Field(field, "is not a complete JSON object (%v): send the whole file again", fault)
	}
	return err
}

// Instance is a managed object that a state knows.
type Instance struct {
	Address, ID string
}

// Instances returns the objects in a version, which must not be encrypted.
func (s *Service) Instances(ctx context.Context, v *Version) ([]Instance, error) {
	file, err := s.blobs.Open(ctx, v.Blob)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var instances []Instance
	r := jsonstream.NewReader(file)
	err = r.Object(func(key string) error {
		if key != "resources" {
			return nil
		}
		return eachInstance(r, func(i Instance) { instances = append(instances, i) })
	})
	return instances, err
}

func eachInstance(r *jsonstream.Reader, visit func(Instance)) error {
	return elements(r, func() error {
		var module, mode, kind, name string
		var instances []Instance
		err := members(r, func(key string) (err error) {
			switch key {
			case "module":
				module, err = text(r)
			case "mode":
				mode, err = text(r)
			case "type":
				kind, err = text(r)
			case "name":
				name, err = text(r)
			case "instances":
				err = elements(r, func() error {
					instance, err := readInstance(r)
					instances = append(instances, instance)
					return err
				})
			}
			return err
		})
		if err != nil || mode == "data" {
			return err
		}
		if module != "" {
			module += "."
		}
		for _, instance := range instances {
			visit(Instance{Address: module + kind + "." + name + instance.Address, ID: instance.ID})
		}
		return nil
	})
}

// readInstance returns an instance whose address is only its index, if it has one.
func readInstance(r *jsonstream.Reader) (instance Instance, err error) {
	err = members(r, func(key string) error {
		switch key {
		case "index_key":
			index, err := scalar[json.RawMessage](r)
			instance.Address = "[" + string(index) + "]"
			return err
		case "attributes":
			return members(r, func(key string) (err error) {
				if key == "id" {
					instance.ID, err = text(r)
				}
				return err
			})
		}
		return nil
	})
	return instance, err
}

func members(r *jsonstream.Reader, member func(key string) error) error {
	if kind, err := r.Peek(); err != nil || kind != jsonstream.KindObject {
		return err
	}
	return r.Object(member)
}

func elements(r *jsonstream.Reader, element func() error) error {
	if kind, err := r.Peek(); err != nil || kind != jsonstream.KindArray {
		return err
	}
	return r.Array(element)
}

// scalar reads a small value, or the zero value if what is there is no T.
func scalar[T any](r *jsonstream.Reader) (value T, err error) {
	raw, err := r.Raw(maxScalar)
	if errors.Is(err, jsonstream.ErrTooLarge) {
		return value, nil
	}
	_ = json.Unmarshal(raw, &value)
	return value, err
}

func text(r *jsonstream.Reader) (string, error) {
	value, err := scalar[string](r)
	return errs.Scrub(value), err
}
