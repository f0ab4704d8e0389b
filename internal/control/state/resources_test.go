package state

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headland-iac/headland/internal/statefile"
)

func TestGraphHasOnlyDirectDependencies(t *testing.T) {
	var b graphBuilder
	add := func(module, name string, needs ...string) {
		b.add(statefile.Instance{Resource: statefile.Resource{Module: module, Type: "t", Name: name}, Dependencies: needs})
	}
	add("", "app", "t.net", "module.m.t.db", "t.gone", "t.dns")
	add(`module.m["a]"]`, "db", "t.net")
	add(`module.m["b"]`, "db", "t.net")
	add("", "net")
	add("", "dns")
	var got []string
	for _, node := range b.finish().Nodes {
		got = append(got, fmt.Sprint(node.Address(), " ", node.Instances, node.Needs))
	}
	if diff := cmp.Diff([]string{"t.app 1 [1 3]", "module.m.t.db 2 [2]", "t.net 1 []", "t.dns 1 []"}, got); diff != "" {
		t.Error(diff)
	}
}
