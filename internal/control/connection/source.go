package connection

import (
	"cmp"
	"io/fs"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/credential"
	"github.com/headland-iac/headland/internal/platform/bom"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// Source is a credential as a request gives it: whole, or as what people paste.
// A file that pasted text refers to is refused, and never read.
type Source struct {
	Credential *credential.Credential `json:"credential"`

	Kind credential.Kind `json:"kind"`
	// Text is a trust token, a kubeconfig, a clouds.yaml or an openrc file.
	Text        string `json:"text"`
	Address     string `json:"address"`
	Fingerprint string `json:"fingerprint"`
	Project     string `json:"project"`
	Context     string `json:"context"`
	Cloud       string `json:"cloud"`
	Username    string `json:"username"`
	Password    string `json:"password"`
	CA          string `json:"ca"`
}

// Kinds lists the kinds of connection.
var Kinds = []credential.Kind{credential.KindLXD, credential.KindKubernetes, credential.KindOpenStack, credential.KindRegistry}

// attributes are those of a Source that each kind takes.
var attributes = map[credential.Kind][]string{
	credential.KindLXD:        {"text", "address", "fingerprint", "project"},
	credential.KindKubernetes: {"text", "context"},
	credential.KindOpenStack:  {"text", "cloud", "password", "ca"},
	credential.KindRegistry:   {"address", "username", "password", "ca"},
}

// stray returns the first attribute that is set, and not among those wanted.
func (s Source) stray(wanted []string) string {
	for _, given := range [][2]string{
		{"text", s.Text},
		{"address", s.Address},
		{"fingerprint", s.Fingerprint},
		{"project", s.Project},
		{"context", s.Context},
		{"cloud", s.Cloud},
		{"username", s.Username},
		{"password", s.Password},
		{"ca", s.CA},
	} {
		if name, value := given[0], given[1]; value != "" && !slices.Contains(wanted, name) {
			return name
		}
	}
	return ""
}

func (s Source) read() (credential.Credential, error) {
	given, err := s.parse()
	if err != nil {
		return given, err
	}
	return given, given.Validate()
}

func (s Source) parse() (none credential.Credential, _ error) {
	if s.Credential != nil {
		if stray := s.stray(nil); stray != "" {
			return none, errs.Field(stray, "cannot be given with credential, which is complete in itself")
		}
		if actual := s.Credential.Kind(); s.Kind != "" && actual != "" && actual != s.Kind {
			return none, errs.Field("kind", "is %.40q, but the credential is for %s", s.Kind, actual)
		}
		return *s.Credential, nil
	}
	wanted, known := attributes[s.Kind]
	if !known {
		return none, errs.Field("kind", "must be lxd, kubernetes, openstack or registry")
	}
	if stray := s.stray(wanted); stray != "" {
		return none, errs.Field(stray, "is not for a connection of the kind %s, which takes %s", s.Kind, strings.Join(wanted, ", "))
	}
	switch s.Kind {
	case credential.KindLXD:
		given, err := credential.NewLXD(s.Text, s.Address, s.Fingerprint)
		if err == nil {
			given.LXD.Project = strings.TrimSpace(s.Project)
		}
		return given, err
	case credential.KindKubernetes:
		return credential.ReadKubeconfig([]byte(s.Text), strings.TrimSpace(s.Context), nil)
	case credential.KindOpenStack:
		return s.parseOpenStack()
	default:
		return credential.NewRegistry(s.Address, s.Username, s.Password, []byte(s.CA))
	}
}

// parseOpenStack lets CA stand for the one file that pasted text can need.
func (s Source) parseOpenStack() (credential.Credential, error) {
	var read credential.ReadFile
	if s.CA != "" {
		read = func(path string) ([]byte, error) {
			if path == "secure.yaml" {
				return nil, fs.ErrNotExist
			}
			return []byte(s.CA), nil
		}
	}
	given, err := credential.ReadOpenStack([]byte(s.Text), strings.TrimSpace(s.Cloud), s.Password, read)
	if err == nil && s.CA != "" {
		given.OpenStack.CA = bom.TrimSpace(s.CA) + "\n"
	}
	return given, err
}

// replace returns what is to take the place of a stored credential. Only an LXD
// client can be sent to a new address by itself, since its key never leaves it.
func (s Source) replace(stored credential.Credential) (credential.Credential, error) {
	if stored.LXD != nil && s == (Source{Address: s.Address}) {
		parsed, err := credential.NewLXD("", s.Address, "")
		if err != nil {
			return parsed, err
		}
		moved := *stored.LXD
		moved.Addresses = parsed.LXD.Addresses
		return credential.Credential{LXD: &moved}, nil
	}
	if s.Credential == nil {
		s.Kind = cmp.Or(s.Kind, stored.Kind())
	}
	given, err := s.read()
	if err == nil && given.Kind() != stored.Kind() {
		err = errs.Field("kind", "cannot change from %s to %s: add another connection", stored.Kind(), given.Kind())
	}
	return given, err
}
