//go:build linux

package conformance_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/headland-iac/headland/e2e/lab"
)

// module is pinned apart from go.mod, so that the counts stay comparable.
const module = "github.com/hashicorp/go-tfe@v1.109.0"

// upstream is a copy of go-tfe, with its tests compiled.
type upstream struct {
	dir, binary string
}

func buildUpstream(t *testing.T) upstream {
	t.Helper()
	u := upstream{dir: lab.TempDir(t), binary: filepath.Join(lab.TempDir(t), "go-tfe.test")}
	var downloaded struct{ Dir string }
	lab.Check(t, json.Unmarshal(u.goCommand(t, "mod", "download", "-json", module), &downloaded))
	// The module cache is read-only, and the tests write beside their fixtures.
	lab.Check(t, os.CopyFS(u.dir, os.DirFS(downloaded.Dir)))
	u.goCommand(t, "test", "-c", "-trimpath", "-vet=off", "-o", u.binary, ".")
	return u
}

func (u upstream) goCommand(t *testing.T, args ...string) []byte {
	t.Helper()
	command := exec.Command("go", args...)
	command.Dir, command.Stderr = u.dir, t.Output()
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
	return output
}

var testFunction = regexp.MustCompile(`(?m)^func (Test\w+)\(t \*testing\.T\)`)

// tests returns the top-level tests in files.
func (u upstream) tests(t *testing.T, files []string) []string {
	t.Helper()
	var names []string
	for _, file := range files {
		for _, match := range testFunction.FindAllStringSubmatch(lab.ReadFile(t, filepath.Join(u.dir, file+"_test.go")), -1) {
			names = append(names, match[1])
		}
	}
	return names
}

// verdict is how go test says that a test ended.
type verdict string

const (
	passed  verdict = "PASS"
	skipped verdict = "SKIP"
	failed  verdict = "FAIL"
)

// run gives a test a process of its own, since a panic in one would end them all.
func (u upstream) run(t *testing.T, s *site, name string, limit time.Duration) (verdict, string) {
	t.Helper()
	command := lab.Command{Path: u.binary, Dir: u.dir, Args: []string{"-test.v", "-test.timeout=" + limit.String(), "-test.run=^" + name + "$"}, Env: s.environment(t)}
	var process *lab.Process
	s.network.Do(func() { process = command.Start(t) })
	result := process.Wait()
	output := result.Stdout + result.Stderr
	ending := regexp.MustCompile(`(?m)^--- (PASS|SKIP): ` + name + ` `).FindStringSubmatch(output)
	if result.Code != 0 || ending == nil {
		return failed, output
	}
	return verdict(ending[1]), output
}
