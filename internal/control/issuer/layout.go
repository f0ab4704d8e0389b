package issuer

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
)

// bareToken is the variable that holds a token which is for no provider in particular.
const bareToken = "TFC_WORKLOAD_IDENTITY_TOKEN"

// setUp lays out one configuration, and returns its object in the provider's input variable.
type setUp func(*layout) attributes

type attributes map[string]string

// dynamicCredentials is the value of a variable such as tfc_aws_dynamic_credentials.
type dynamicCredentials struct {
	Default attributes            `json:"default"`
	Aliases map[string]attributes `json:"aliases"`
}

// layout is one configuration's part of a job's access.
type layout struct {
	access       *agentproto.Access
	dir          string
	token, runID string
	// alone means that the environment may point to it. With several configurations
	// it must not, because providers mix what it says with what their blocks say.
	alone bool
}

func lay(access agentproto.Access, all []*request, runID string) agentproto.Access {
	inputs := map[string]*dynamicCredentials{}
	for _, r := range all {
		access.Tokens = append(access.Tokens, r.token)
		if r.provider == nil {
			access.Environment = append(access.Environment, agentproto.Setting{Key: r.tagged(bareToken), Value: r.token})
			continue
		}
		name := strings.ToLower(r.provider.word())
		if inputs[name] == nil {
			inputs[name] = &dynamicCredentials{Aliases: map[string]attributes{}}
		}
		l := &layout{access: &access, dir: path.Join(".identity", r.tagged(name)), token: r.token, runID: runID, alone: alone(r, all)}
		access.Unset = append(access.Unset, r.provider.rivals(l.alone)...)
		if object := r.setUp(l); r.tag == "" {
			inputs[name].Default = object
		} else {
			inputs[name].Aliases[r.tag] = object
		}
	}
	// From the environment, a variable that is not declared brings no warning. It is read as HCL.
	literal := strings.NewReplacer("${", "$${", "%{", "%%{")
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		access.Environment = append(access.Environment, agentproto.Setting{
			Key: "TF_VAR_tfc_" + name + "_dynamic_credentials", Value: literal.Replace(toJSON(inputs[name])), NamesHome: true,
		})
	}
	return access
}

// write adds a file, and returns its absolute path.
func (l *layout) write(name, content string) string {
	l.access.Files = append(l.access.Files, agentproto.HomeFile{Path: path.Join(l.dir, name), Content: content, NamesHome: true})
	return l.absolute(name)
}

func (l *layout) absolute(name string) string { return path.Join(agentproto.HomeMark, l.dir, name) }

// offer sets a variable with which an empty provider block works.
func (l *layout) offer(key, value string) {
	if l.alone && value != "" {
		l.access.Environment = append(l.access.Environment, agentproto.Setting{Key: key, Value: value, NamesHome: true})
	}
}

// toJSON takes this package's own types, none of which can fail to marshal.
func toJSON[T any](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}
