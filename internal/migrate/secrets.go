package migrate

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/headland-iac/headland/internal/varfile"
)

// The parts of a key in a file of secrets.
const (
	workspaceHolder = "workspaces/"
	setHolder       = "variable-sets/"
	sshKeyHolder    = "ssh-keys/"
	gitHolder       = "git-connections/"
	planValueSuffix = "/plan-value"
)

const sshKeyWanted = "the private key"

func (v Variable) secretKey(holder string) string { return holder + "/" + v.Category + "/" + v.Key }

// Secrets are the values that a source does not reveal. The zero value has none.
type Secrets struct {
	values map[string]string
	used   sync.Map
}

var yamlLine = regexp.MustCompile(`^yaml: line (\d+):`)

// ParseSecrets reads a mapping in YAML or JSON. An error gives a line, and quotes no value.
func ParseSecrets(name string, content []byte) (*Secrets, error) {
	text, err := varfile.Decode(name, content)
	if err != nil {
		return nil, err
	}
	s, decoder := &Secrets{values: map[string]string{}}, yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return s, nil
		} else if err != nil {
			if line := yamlLine.FindStringSubmatch(err.Error()); line != nil {
				name += ":" + line[1]
			}
			return nil, fmt.Errorf("%s: this is not valid YAML or JSON: write KEY: 'VALUE' on each line", name)
		}
		if line, err := s.add(document.Content[0]); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, line, err)
		}
	}
}

func (s *Secrets) add(mapping *yaml.Node) (line int, err error) {
	if mapping.Kind != yaml.MappingNode && mapping.Tag != "!!null" {
		return mapping.Line, errors.New("expected KEY: 'VALUE', as --secrets-template writes it")
	}
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := pair[0].Value, pair[1]
		_, twice := s.values[key]
		switch holder, _, _ := strings.Cut(key, "/"); {
		case !slices.Contains([]string{workspaceHolder, setHolder, sshKeyHolder, gitHolder}, holder+"/"):
			return pair[0].Line, fmt.Errorf("a key begins with %s, %s, %s or %s", workspaceHolder, setHolder, sshKeyHolder, gitHolder)
		case twice:
			return pair[0].Line, fmt.Errorf("%s is given twice", key)
		// YAML would drop a part of a password such as "!a b", "&a b" or "a #b".
		case value.Kind != yaml.ScalarNode || value.Anchor != "" || value.Style&yaml.TaggedStyle != 0 || value.Style == 0 && value.Value != "" && value.LineComment != "":
			return value.Line, fmt.Errorf("put the value of %s in single quotes", key)
		case value.Tag != "!!null":
			s.values[key] = value.Value
		}
	}
	return 0, nil
}

func (s *Secrets) take(key string) (value string, ok bool) {
	s.used.Store(key, true)
	value, ok = s.values[key]
	return value, ok
}

// unused returns the keys that nothing asked for.
func (s *Secrets) unused() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.values)), func(key string) bool {
		_, used := s.used.Load(key)
		return used
	})
}

// Template returns a file of secrets with the values left to fill in.
func Template(needs []Need) []byte {
	text := []byte("# Put each value in single quotes. One that is left blank is asked for again.\n")
	for _, need := range needs {
		text = fmt.Appendf(text, "\n# %s\n%s:\n", strings.Join(strings.Fields(need.What), " "), encode(need.Key))
	}
	return text
}
