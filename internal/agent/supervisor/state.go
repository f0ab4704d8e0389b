package supervisor

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/platform/jsonstream"
	"github.com/headland-iac/headland/internal/statefile"
)

const (
	// A state marks whole objects, so its shorter strings are mostly regions and user
	// names, which a log needs.
	minStateSecret = 12
	maxStateSecret = 16 << 10

	// The masker takes a few hundred bytes for each byte of a secret. Long and short
	// ones have a budget each, so that certificates cannot crowd out passwords.
	longSecret   = 256
	secretBudget = 64 << 10
)

// fetchState downloads the state that the job starts from, and masks its secrets.
// The engine prints them wherever a provider has copied them to an unmarked attribute.
func (j *job) fetchState(ctx context.Context) error {
	name := j.spool.Path(baseStateFile)
	if err := j.server.Download(ctx, agentproto.RouteState, name); err != nil {
		return err
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	providers := map[string]bool{}
	secrets, err := readStateSecrets(file, providers)
	j.stateProviders = slices.Sorted(maps.Keys(providers))
	if err != nil {
		// Whether the state will do is for the engine to say.
		j.log.Warn("not all the state's secrets are masked", "error", err)
	}
	j.masker.Add(secrets...)
	return nil
}

// readStateSecrets returns the strings that a state marks as sensitive, and notes its
// providers on the way. An error means that there may be more.
func readStateSecrets(state io.Reader, providers map[string]bool) ([]string, error) {
	s := stateSecrets{found: map[string]bool{}}
	err := statefile.Visitor{Values: true, Output: s.addOutput, Instance: func(instance statefile.Instance) error {
		providers[instance.Provider] = true
		return s.addInstance(instance)
	}}.Read(state)
	if err == nil && s.incomplete {
		err = errors.New("they are too many or too long")
	}
	return slices.Collect(maps.Keys(s.found)), err
}

type stateSecrets struct {
	found       map[string]bool
	short, long int // bytes found
	incomplete  bool
}

// everything is the mark of a value that is sensitive as a whole.
const everything = "true"

func (s *stateSecrets) addOutput(output statefile.Output) error {
	if !output.Sensitive {
		return nil
	}
	return s.addValue(output.Value, json.RawMessage(everything))
}

func (s *stateSecrets) addInstance(instance statefile.Instance) error {
	if !instance.Marked(nil) {
		return nil
	}
	return s.addValue(instance.Values(nil))
}

func (s *stateSecrets) addValue(value, marks json.RawMessage) error {
	if value == nil {
		s.incomplete = true
		return nil
	}
	return s.walk(jsonstream.NewReader(bytes.NewReader(value)), marks)
}

// walk adds the strings of a value that marks, which has its shape, says are sensitive.
func (s *stateSecrets) walk(r *jsonstream.Reader, marks json.RawMessage) error {
	kind, err := r.Peek()
	if err != nil {
		return err
	}
	var members map[string]json.RawMessage
	var elements []json.RawMessage
	switch whole := string(marks) == everything; {
	case whole && kind == jsonstream.KindString:
		return r.String(s.add)
	case whole && kind == jsonstream.KindObject:
		return r.Object(func(string) error { return s.walk(r, marks) })
	case whole:
		return r.Elements(func() error { return s.walk(r, marks) })
	case kind == jsonstream.KindObject && json.Unmarshal(marks, &members) == nil:
		return r.Object(func(key string) error { return s.walk(r, members[key]) })
	case kind == jsonstream.KindArray && json.Unmarshal(marks, &elements) == nil:
		return r.Array(func() error {
			if len(elements) == 0 {
				return nil
			}
			next := elements[0]
			elements = elements[1:]
			return s.walk(r, next)
		})
	}
	return nil
}

func (s *stateSecrets) add(text io.Reader) error {
	secret, err := io.ReadAll(io.LimitReader(text, maxStateSecret+1))
	if err != nil || len(bytes.TrimSpace(secret)) < minStateSecret || s.found[string(secret)] {
		return err
	}
	spent := &s.short
	if len(secret) > longSecret {
		spent = &s.long
	}
	if len(secret) > maxStateSecret || *spent+len(secret) > secretBudget {
		s.incomplete = true
		return nil
	}
	*spent += len(secret)
	s.found[string(secret)] = true
	return nil
}
