//go:build linux

package conformance_test

import (
	"flag"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/headland-iac/headland/e2e/lab"
)

var (
	update  = flag.Bool("update", false, "add the tests that pass to the lists in testdata")
	explain = flag.Bool("explain", false, "show the output of the tests that are known to fail or skip")
	beta    = flag.Bool("beta", true, "run a second round with ENABLE_BETA, without which the tests of tags, auto-destroy and more skip themselves")
)

// promised is how many of the core tests must pass without ENABLE_BETA.
const promised = 135

// groups are the files of go-tfe that are run, less their suffix _test.go.
var groups = map[string][]string{
	"core": {
		"organization_integration", "projects_integration", "workspace_integration", "variable_integration", "variable_set", "variable_set_variable",
		"configuration_version_integration", "run_integration", "plan_integration", "apply_integration",
		"state_version_integration", "state_version_output_integration", "team_integration",
		"agent_pool_integration", "agent_token_integration", "run_trigger_integration", "notification_configuration_integration",
	},
	"access": {
		"team_access_integration", "team_project_access_integration", "team_member_integration", "organization_membership_integration",
		"organization_token_integration", "team_token_integration", "user_token_integration", "ssh_key_integration",
	},
	"registry": {
		"registry_module_integration", "registry_module", "registry_provider_integration", "registry_provider_version_integration",
		"registry_provider_platform_integration", "gpg_key_integration",
	},
}

// alone looks for its organizations on the first page of all that there are.
const alone = "TestOrganizationsList"

// limit is short for a test that need not pass, since some wait for what never comes.
func limit(required bool) time.Duration {
	if required {
		return 110 * time.Second
	}
	return 40 * time.Second
}

// TestGoTFE runs go-tfe's tests as they are by default, and again with its beta tests.
func TestGoTFE(t *testing.T) {
	tests := buildUpstream(t)
	t.Run("default", func(t *testing.T) {
		t.Parallel()
		r := round{passingFile: "testdata/passing.txt"}
		required := r.required(t)
		guarded := slices.DeleteFunc(tests.tests(t, groups["core"]), func(name string) bool { return !slices.Contains(required, name) })
		if len(guarded) < promised {
			t.Errorf("%s names %d core tests, and at least %d must pass", r.passingFile, len(guarded), promised)
		}
		r.run(t, tests)
	})
	t.Run("beta", func(t *testing.T) {
		if !*beta {
			t.Skip("-beta=false")
		}
		t.Parallel()
		round{passingFile: "testdata/passing-beta.txt", env: []string{"ENABLE_BETA=1"}}.run(t, tests)
	})
}

// round is one run of all the tests, against a server of its own.
type round struct {
	// passingFile names the tests that must go on passing, one on a line.
	passingFile string
	env         []string
}

func (r round) required(t *testing.T) []string {
	t.Helper()
	return strings.Fields(lab.ReadFile(t, r.passingFile))
}

// run fails for a required test that does not pass. It runs the others too, to
// count them, and reports those that do not pass as skipped.
func (r round) run(t *testing.T, tests upstream) {
	site, required := newSite(t, r.env), r.required(t)
	score := &scoreboard{results: map[string]map[verdict][]string{}}
	t.Cleanup(func() { score.report(t, r.passingFile, required) })

	var known []string
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		for _, name := range tests.tests(t, groups[group]) {
			known = append(known, name)
			t.Run(name, func(t *testing.T) {
				if name != alone {
					t.Parallel()
				}
				must := slices.Contains(required, name)
				result, output := tests.run(t, site, name, limit(must))
				score.add(group, name, result)
				switch {
				case result == passed && !must:
					t.Logf("this passes, and is not in %s: add it with -update", r.passingFile)
				case result == passed:
				case must:
					t.Errorf("this is in %s, but ended in %s:\n%s", r.passingFile, result, output)
				case *explain:
					t.Skipf("known to end in %s:\n%s", result, output)
				default:
					t.Skipf("known to end in %s", result)
				}
			})
		}
	}
	for _, name := range required {
		if !slices.Contains(known, name) {
			t.Errorf("%s names %s, which is in none of the files that are run", r.passingFile, name)
		}
	}
}

// scoreboard collects the names of tests by group and verdict.
type scoreboard struct {
	mu      sync.Mutex
	results map[string]map[verdict][]string
}

func (s *scoreboard) add(group, name string, result verdict) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.results[group] == nil {
		s.results[group] = map[verdict][]string{}
	}
	s.results[group][result] = append(s.results[group][result], name)
}

func (s *scoreboard) report(t *testing.T, passingFile string, passing []string) {
	for _, group := range slices.Sorted(maps.Keys(s.results)) {
		tests := s.results[group]
		slices.Sort(tests[failed])
		t.Logf("%s: %d pass, %d skip themselves, %d fail: %s", group, len(tests[passed]), len(tests[skipped]), len(tests[failed]), strings.Join(tests[failed], " "))
		passing = slices.Concat(passing, tests[passed])
	}
	if *update {
		slices.Sort(passing)
		lab.Check(t, os.WriteFile(passingFile, []byte(strings.Join(slices.Compact(passing), "\n")+"\n"), 0o644))
	}
}
