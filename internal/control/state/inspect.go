package state

import (
	"context"
	"errors"
	"io"

	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/jsonstream"
	"github.com/headland-iac/headland/internal/statefile"
)

// contents is what one pass over a state file finds. The file's bytes are what
// counts, so parts of an unexpected shape are passed over and not refused.
type contents struct {
	Summary
	serial  int64
	lineage string
	outputs []Output
}

func inspect(file io.Reader) (contents, error) {
	var found contents
	r := jsonstream.NewReader(file)
	err := document(r, func(key string) (err error) {
		switch key {
		case "version":
			found.FormatVersion, err = jsonstream.Small[int](r)
		case "terraform_version":
			found.EngineVersion, err = jsonstream.Text(r)
		case "serial":
			found.serial, err = jsonstream.Small[int64](r)
		case "lineage":
			found.lineage, err = jsonstream.Text(r)
		case "encrypted_data":
			found.Encrypted = true
		case "outputs":
			found.outputs, err = readOutputs(r)
		case "resources":
			err = statefile.Visitor{Instance: func(i statefile.Instance) error {
				if !i.Data {
					found.ResourceCount++
				}
				return nil
			}}.ReadResources(r)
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
func (s *Service) Instances(ctx context.Context, v *Version) (instances []Instance, err error) {
	err = s.visit(ctx, v, statefile.Visitor{Instance: func(i statefile.Instance) error {
		if !i.Data {
			instances = append(instances, Instance{Address: i.Address(), ID: i.ID})
		}
		return nil
	}})
	return instances, err
}

// visit streams a version through a visitor. A nil version is an empty state.
func (s *Service) visit(ctx context.Context, v *Version, visitor statefile.Visitor) error {
	if err := ctx.Err(); err != nil || v == nil {
		return err
	}
	file, err := s.blobs.Open(ctx, v.Blob)
	if err != nil {
		return err
	}
	defer file.Close()
	return visitor.Read(file)
}

// checkReadable refuses a version whose resources Headland cannot see.
func (v *Version) checkReadable() error {
	switch {
	case v.Blob == "":
		return errs.New(errs.Conflict, "state version %s is %s, and has no content", v.ID, v.Status)
	case v.Encrypted:
		return errs.New(errs.Conflict, "state version %s is encrypted by OpenTofu with a key that Headland lacks: read it with `tofu show` or `tofu state list`", v.ID)
	case v.ResourceCount == workspace.UnknownCount:
		return errs.New(errs.Conflict, "state version %s is in format %d, and Headland reads only format 4: the next apply will upgrade it", v.ID, v.FormatVersion)
	}
	return nil
}
