package tfeapi

import (
	"encoding/base64"
	"errors"
	"io"

	"github.com/headland-iac/headland/internal/control/state"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/jsonstream"
	"github.com/headland-iac/headland/internal/transport/edge"
	"github.com/headland-iac/headland/internal/transport/jsonapi"
)

// maxClaim bounds the attributes of a state version other than its files.
const maxClaim = 64 << 10

// readStateVersion streams a request whose attributes may hold whole states in
// base64, so that none of them is ever in memory.
func (c *call) readStateVersion(upload *state.Upload) (state.Claim, error) {
	files := map[string]func(io.Reader) error{
		"state":              func(r io.Reader) error { return upload.ReadState(c.ctx, r) },
		"json-state":         func(r io.Reader) error { return upload.ReadJSON(c.ctx, r) },
		"json-state-outputs": upload.ReadOutputs,
	}
	// Room for all three files at their own limits, in base64.
	r := jsonstream.NewReader(edge.LimitedBody(c.r, 8*c.api.MaxState+c.api.MaxRequest, "a request that holds a state"))
	members, room := jsonapi.Members{}, maxClaim
	attribute := func(name string) (err error) {
		if read, ok := files[name]; ok {
			return readBase64(r, name, read)
		}
		members[name], err = r.Raw(max(room, 0))
		if room -= len(name) + len(members[name]); errors.Is(err, jsonstream.ErrTooLarge) {
			return errs.New(errs.TooLarge, "%.100s is past the limit of 64 KB on a state version's attributes", name)
		}
		return err
	}
	err := r.Object(within(r, "data", within(r, "attributes", attribute)))
	if err == nil {
		err = r.End()
	}
	if fault, ok := errors.AsType[*jsonstream.SyntaxError](err); ok {
		return state.Claim{}, errs.New(errs.Malformed, "the body is not valid JSON: %v", fault)
	} else if err != nil {
		return state.Claim{}, err
	}
	return jsonapi.Attributes[state.Claim](members)
}

// within returns a reader of an object's members that descends into one of them.
func within(r *jsonstream.Reader, name string, member func(string) error) func(string) error {
	return func(key string) error {
		if key != name {
			return nil
		}
		if kind, err := r.Peek(); err == nil && kind != jsonstream.KindObject {
			return errs.New(errs.Invalid, "the body's %s must be an object", name)
		}
		return r.Object(member)
	}
}

func readBase64(r *jsonstream.Reader, field string, read func(io.Reader) error) error {
	if kind, err := r.Peek(); err != nil || kind == jsonstream.KindNull {
		return err
	} else if kind != jsonstream.KindString {
		return errs.Field(field, "must be a string in base64")
	}
	err := r.String(func(text io.Reader) error { return read(base64.NewDecoder(base64.StdEncoding, text)) })
	if _, corrupt := errors.AsType[base64.CorruptInputError](err); corrupt || errors.Is(err, io.ErrUnexpectedEOF) {
		return errs.Field(field, "is not valid base64")
	}
	return err
}
