package install

import (
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/provider"
	"github.com/headland-iac/headland/internal/tfconfig"
)

var (
	random        = provider.Source{Host: "registry.opentofu.org", Namespace: "hashicorp", Type: "random"}
	foreignRandom = provider.Source{Host: "registry.terraform.io", Namespace: "hashicorp", Type: "random"}
)

func TestALockFileDecidesTheVersion(t *testing.T) {
	for name, c := range map[string]struct {
		constraint, version string
		lock                tfconfig.Lock
		doubtful            bool
	}{
		"none":                  {constraint: "~> 3.0"},
		"fitting":               {constraint: "~> 3.0", lock: tfconfig.Lock{random: {Version: "3.1.0"}}, version: "3.1.0"},
		"outdated":              {constraint: "~> 3.0", lock: tfconfig.Lock{random: {Version: "2.0.0"}}, version: "2.0.0", doubtful: true},
		"Terraform's":           {constraint: "~> 3.0", lock: tfconfig.Lock{foreignRandom: {Version: "3.1.0"}}, version: "3.1.0"},
		"Terraform's, outdated": {constraint: "~> 3.0", lock: tfconfig.Lock{foreignRandom: {Version: "2.0.0"}}},
		"a bad constraint":      {constraint: "newest", doubtful: true},
	} {
		needs := &tfconfig.Needs{Providers: map[provider.Source][]tfconfig.Constraint{random: {{Text: c.constraint}}}}
		if got := Wants(needs, c.lock)[0]; got.Version != c.version || got.Doubtful != c.doubtful {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAStateOfTheOtherEngineIsReadAsTheEnginesDo(t *testing.T) {
	for _, c := range []struct {
		engine     agentproto.Engine
		configured provider.Source
		inState    string
		want       []provider.Source
	}{
		{agentproto.OpenTofu, random, foreignRandom.String(), []provider.Source{random}},
		{agentproto.OpenTofu, foreignRandom, foreignRandom.String(), []provider.Source{foreignRandom}},
		{agentproto.Terraform, foreignRandom, random.String(), []provider.Source{random, foreignRandom}},
		{agentproto.OpenTofu, random, "terraform.io/builtin/terraform", []provider.Source{random}},
	} {
		needs := &tfconfig.Needs{Providers: map[provider.Source][]tfconfig.Constraint{c.configured: nil}}
		if RequireOfState(needs, c.engine, []string{c.inState, ""}); !slices.Equal(needs.Sources(), c.want) {
			t.Errorf("%+v: got %v", c, needs.Sources())
		}
	}
}

func TestTheNewestFittingPackageOfAllShelvesIsFound(t *testing.T) {
	dir, zip := random.String()+"/", "terraform-provider-random_3.2.0_"+Platform+".zip"
	first := NewShelf("/first", fstest.MapFS{dir + "3.1.0/" + Platform + "/p": {}, dir + "3.9.0/plan9_386/p": {}, dir + "4.0.0/" + Platform + "/p": {}})
	second := NewShelf("/second", fstest.MapFS{dir + zip: {}, dir + "3.2.0/" + Platform + "/p": {}})
	var paths []string
	for _, find := range Search(provider.Want{Source: random, Constraints: []string{"~> 3.0"}, Platform: Platform}, first, second) {
		paths = append(paths, strings.TrimPrefix(find.Path, "/second/"+dir))
	}
	if diff := cmp.Diff([]string{"3.2.0/" + Platform, zip}, paths); diff != "" {
		t.Error(diff)
	}
}

func TestAnOverrideGetsAVersionThatFits(t *testing.T) {
	for constraint, want := range map[string]string{
		"": "0.0.1", "1.2.3": "1.2.3", "~> 4": "4.0.1", "> 1.2.3, < 2": "1.2.4", "< 3": "0.0.1", "1.0.0-rc.1": "1.0.0-rc.1", "> 2, < 1": "",
	} {
		if got := StandInVersion(provider.Want{Constraints: strings.FieldsFunc(constraint, func(r rune) bool { return r == ',' })}); got != want {
			t.Errorf("for %q got %q, want %q", constraint, got, want)
		}
	}
}

func TestFlagsOfInit(t *testing.T) {
	for arguments, want := range map[string]Flags{
		"-no-color -lockfile=readonly": {}, "--upgrade": {Upgrade: true}, "-upgrade=false": {}, `"-plugin-dir=a b" -upgrade`: {true, true},
	} {
		if got := ParseFlags(arguments); got != want {
			t.Errorf("%s: got %+v", arguments, got)
		}
	}
}
