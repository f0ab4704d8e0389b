package supervisor

import (
	"crypto/rand"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headland-iac/headland/internal/mask"
)

const resourceStart = `{"mode": "managed", "type": "example_thing", "name": "a", "provider": "provider[\"example\"]", "instances": [`

func TestStateSecretsAreTheMarkedStrings(t *testing.T) {
	got, err := readStateSecrets(strings.NewReader(`{"outputs": {
		"open": {"value": "an open output"},
		"closed": {"sensitive": true, "value": {"a key that is long": ["a secret\noutput", "eu-west-1", 1234567890123456, null]}}
	}, "resources": [`+resourceStart+`{
		"attributes": {"id": "an open attribute", "users": [{"key": "an open element"}, {"key": "a secret element", "name": "an open sibling"}]},
		"sensitive_attributes": [[{"type": "get_attr", "value": "users"}, {"type": "index", "value": {"value": 1, "type": "number"}}, {"type": "get_attr", "value": "key"}]]
	}]}]}`), map[string]bool{})
	slices.Sort(got)
	if diff := cmp.Diff([]string{"a secret\noutput", "a secret element"}, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

// stateOfKeys streams a state of many long secrets, and then one password.
func stateOfKeys(count int) io.Reader {
	const instance = `{"attributes": {"key": %q}, "sensitive_attributes": [[{"type": "get_attr", "value": "key"}]]}`
	r, w := io.Pipe()
	go func() {
		defer w.Close()
		fmt.Fprint(w, `{"resources": [`+resourceStart)
		for range count {
			fmt.Fprintf(w, instance+",", strings.Repeat(rand.Text(), 128))
		}
		fmt.Fprintf(w, instance+"]}]}", "the last password")
	}()
	return r
}

func TestStateSecretsAreBounded(t *testing.T) {
	got, err := readStateSecrets(stateOfKeys(100), map[string]bool{})
	if size := len(strings.Join(got, "")); err == nil || size > 2*secretBudget || !slices.Contains(got, "the last password") {
		t.Errorf("got %d bytes and the error %v; want a bounded part that has the password, and an error", size, err)
	}
}

func BenchmarkMasking100MBOfSecrets(b *testing.B) {
	for b.Loop() {
		secrets, _ := readStateSecrets(stateOfKeys(30_000), map[string]bool{})
		mask.New(secrets...).String("")
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.HeapSys>>20), "peak-heap-MB")
}
