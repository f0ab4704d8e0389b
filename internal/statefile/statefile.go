// Package statefile reads the resources and outputs of a state in format 4. It
// streams, and holds one of them in memory at a time. Parts of an unexpected
// shape are passed over.
package statefile

import (
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/jsonstream"
)

// MaxValue bounds the attributes of one instance, and the value of one output.
const MaxValue = 16 << 20

// Resource is a block of the configuration, in one instance of its module.
type Resource struct {
	// Module is a path such as module.a["x"].module.b, or empty for the root.
	Module     string
	Type, Name string
	// Data means that it is only read, not managed.
	Data bool
	// Provider is a source address, such as registry.opentofu.org/hashicorp/aws.
	Provider string
}

// Address returns the address that all the resource's instances start with.
func (r Resource) Address() string {
	address := r.Type + "." + r.Name
	if r.Data {
		address = "data." + address
	}
	if r.Module != "" {
		address = r.Module + "." + address
	}
	return address
}

// Instance is one object of a resource.
type Instance struct {
	Resource
	// Index is a number or a quoted string, if the resource has count or for_each.
	Index string
	// Deposed identifies an object that was replaced and is yet to be destroyed.
	Deposed string
	Tainted bool
	// ID is the provider's identifier, if it has one.
	ID string
	// Dependencies are addresses of resources, with no keys or indexes. The engines
	// record indirect ones too.
	Dependencies []string

	// attributes is nil if they were not asked for, or are larger than MaxValue.
	attributes json.RawMessage
	large      bool
	sensitive  *paths
}

// Address returns the instance's address as the engines print it.
func (i Instance) Address() string {
	if i.Index == "" {
		return i.Resource.Address()
	}
	return i.Resource.Address() + "[" + i.Index + "]"
}

// Output is a root output.
type Output struct {
	Name      string
	Sensitive bool
	// Value is nil if it is larger than MaxValue.
	Value json.RawMessage
	large bool
}

// Visitor receives the parts of a state. Either function may be nil.
type Visitor struct {
	Instance func(Instance) error
	Output   func(Output) error
	// Values asks for what Instance.Values returns, in place of Instance.ID.
	Values bool
}

// Read visits a whole state.
func (v Visitor) Read(file io.Reader) error {
	r := jsonstream.NewReader(file)
	return r.Object(func(key string) error {
		switch {
		case key == "resources" && v.Instance != nil:
			return v.ReadResources(r)
		case key == "outputs" && v.Output != nil:
			return r.Members(func(name string) error { return v.readOutput(r, name) })
		}
		return nil
	})
}

func (v Visitor) readOutput(r *jsonstream.Reader, name string) error {
	output := Output{Name: errs.Scrub(name)}
	err := r.Members(func(key string) (err error) {
		switch key {
		case "sensitive":
			output.Sensitive, err = jsonstream.Small[bool](r)
		case "value":
			output.Value, err = bounded(r)
			output.large = output.Value == nil
		}
		return err
	})
	if err != nil {
		return err
	}
	return v.Output(output)
}

// ReadResources visits the list that is a state's "resources".
func (v Visitor) ReadResources(r *jsonstream.Reader) error {
	return r.Elements(func() error { return v.readResource(r) })
}

func (v Visitor) readResource(r *jsonstream.Reader) error {
	var resource Resource
	// The engines put the instances last. In a file with sorted keys they have to wait.
	var early []Instance
	err := r.Members(func(key string) (err error) {
		var word string
		switch key {
		case "module":
			resource.Module, err = jsonstream.Text(r)
		case "mode":
			word, err = jsonstream.Text(r)
			resource.Data = word == "data"
		case "type":
			resource.Type, err = jsonstream.Text(r)
		case "name":
			resource.Name, err = jsonstream.Text(r)
		case "provider":
			word, err = jsonstream.Text(r)
			resource.Provider = providerSource(word)
		case "instances":
			err = r.Elements(func() error {
				instance, err := v.readInstance(r, resource)
				if err != nil || resource.Type == "" || resource.Name == "" || resource.Provider == "" {
					early = append(early, instance)
					return err
				}
				return v.Instance(instance)
			})
		}
		return err
	})
	for i := 0; i < len(early) && err == nil; i++ {
		early[i].Resource = resource
		err = v.Instance(early[i])
	}
	return err
}

// providerSource takes the source out of module.m.provider["SOURCE"].alias.
func providerSource(configuration string) string {
	_, rest, found := strings.Cut(configuration, `provider["`)
	if !found {
		return strings.TrimPrefix(configuration, "provider.") // as Terraform 0.12 wrote it
	}
	source, _, _ := strings.Cut(rest, `"`)
	return source
}

func (v Visitor) readInstance(r *jsonstream.Reader, resource Resource) (Instance, error) {
	instance := Instance{Resource: resource}
	err := r.Members(func(key string) (err error) {
		var word string
		switch key {
		case "index_key":
			instance.Index, err = readIndex(r)
		case "deposed":
			instance.Deposed, err = jsonstream.Text(r)
		case "status":
			word, err = jsonstream.Text(r)
			instance.Tainted = word == "tainted"
		case "dependencies":
			err = r.Elements(func() error {
				address, err := jsonstream.Text(r)
				instance.Dependencies = append(instance.Dependencies, address)
				return err
			})
		case "sensitive_attributes":
			var raw json.RawMessage
			raw, err = bounded(r)
			instance.sensitive = recordedPaths(raw)
		case "attributes", "attributes_flat":
			if v.Values {
				instance.attributes, err = bounded(r)
				instance.large = instance.attributes == nil
			} else {
				instance.ID, err = readID(r)
			}
		}
		return err
	})
	return instance, err
}

func readID(r *jsonstream.Reader) (id string, err error) {
	err = r.Members(func(key string) (err error) {
		if key == "id" {
			id, err = jsonstream.Text(r)
		}
		return err
	})
	return id, err
}

func readIndex(r *jsonstream.Reader) (string, error) {
	raw, err := jsonstream.Small[json.RawMessage](r)
	var key *string
	if json.Unmarshal(raw, &key) != nil {
		return errs.Scrub(string(raw)), err
	}
	if key == nil {
		return "", err
	}
	return string(hclwrite.TokensForValue(cty.StringVal(*key)).Bytes()), err
}

func bounded(r *jsonstream.Reader) (json.RawMessage, error) {
	raw, err := r.Raw(MaxValue)
	if errors.Is(err, jsonstream.ErrTooLarge) {
		return nil, nil
	}
	return raw, err
}
