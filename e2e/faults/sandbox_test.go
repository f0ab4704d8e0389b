//go:build linux

package faults_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

// probes are shell functions that take a label and a path, and print "LABEL:
// allowed" or "LABEL: denied". Any other failure, such as a wrong path, is
// printed as it is. They change no file's content.
const probes = `
try() {
  label=$1; shift
  if error=$("$@" 2>&1 >/dev/null); then error=allowed; fi
  case $error in *"Permission denied"*|*"not permitted"*) error=denied; esac
  echo "$label: $error"
}
reads() { try "$1" head -c1 "$2"; }
lists() { try "$1" ls "$2"; }
writes() { try "$1" sh -c ': >>"$1"' sh "$2"; }
`

// denies applies a script of probes, and checks that each was denied.
func denies(ws *lab.Workspace, byLabel map[string]string) {
	script := probes + "reads own main.tf\nwrites home $HOME/file\n"
	want := []string{"own: allowed", "home: allowed"}
	for label, probe := range byLabel {
		verb, path, _ := strings.Cut(probe, " ")
		script += fmt.Sprintf("%s %q %s\n", verb, label, path)
		want = append(want, label+": denied")
	}
	ws.Apply(scripted(script)).Apply.Log().Has(want...)
}

// outsideTmp returns a directory for data that does not cost runs the use of /tmp.
func outsideTmp(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("/var/tmp", "lab-")
	lab.Check(t, err)
	t.Cleanup(func() { lab.Check(t, os.RemoveAll(dir)) })
	return dir
}

func TestRunCannotReadItsServersData(t *testing.T) {
	t.Parallel()
	server := ownServer(t)
	ws := server.NewOrg().NewWorkspace("app", nil)
	databases, err := filepath.Glob(filepath.Join(server.DataDir, "*.db"))
	lab.Check(t, err)
	denies(ws, map[string]string{
		"directory":   "lists " + server.DataDir,
		"master key":  "reads " + filepath.Join(server.DataDir, "master.key"),
		"database":    "reads " + databases[0],
		"blobs":       "lists " + filepath.Join(server.DataDir, "blobs", ws.ID),
		"TLS files":   "lists " + filepath.Join(server.DataDir, "tls"),
		"new file":    "writes " + filepath.Join(server.DataDir, "planted"),
		"environment": fmt.Sprintf("reads /proc/%d/environ", server.Family().Members()[0].PID),
	})
}

func TestRunCannotReadItsAgentsDataOrAnotherRuns(t *testing.T) {
	t.Parallel()
	lab.Cases(t, map[string]func(*testing.T) string{
		"beside the tests": func(t *testing.T) string { return lab.TempDir(t) },
		"outside tmp":      outsideTmp,
	}, func(t *testing.T, newDir func(*testing.T) string) {
		data := newDir(t)
		s := newScene(t, lab.SharedServer(t)).startAgentWith(lab.AgentConfig{DataDir: data, Args: []string{"--slots", "2"}})
		gate := s.reachApply()
		agent, supervisor, engine := s.agent.Host.Members()[0], s.agent.Host.Find("supervise"), s.agent.Host.Find("apply")
		tickets, err := filepath.Glob(filepath.Join(data, "jobs", "*", "ticket.json"))
		lab.Check(t, err)
		other := filepath.Join(data, "runs", s.run.ID, "config", "main.tf")

		denies(s.pool.NewWorkspace("curious", nil), map[string]string{
			"data directory":             "lists " + data,
			"runs":                       "lists ../..",
			"new hook":                   "writes " + filepath.Join(data, "hooks"),
			"spool":                      "reads " + tickets[0],
			"reading another run":        "reads " + other,
			"writing another run":        "writes " + other,
			"another run by its process": fmt.Sprintf("reads /proc/%d/cwd/main.tf", engine.PID),
			"agent's environment":        fmt.Sprintf("reads /proc/%d/environ", agent.PID),
			"supervisor's environment":   fmt.Sprintf("reads /proc/%d/environ", supervisor.PID),
			"another run's environment":  fmt.Sprintf("reads /proc/%d/environ", engine.PID),
		})
		gate.Open()
		s.endsWell()
	})
}

// The mirror and the engine are copies, so that a failure harms no other test.
func TestRunCannotAlterTheProvidersOrTheEngine(t *testing.T) {
	t.Parallel()
	pool, dir := newPool(t), lab.TempDir(t)
	provider := filepath.Join(dir, "mirror", "registry.opentofu.org", "example", "unused", "1.0.0", "linux_amd64")
	lab.Files{"terraform-provider-unused": "a stand-in"}.Write(t, provider)
	lab.Files{"cli.tfrc": fmt.Sprintf("provider_installation {\n  filesystem_mirror { path = %q }\n}\n", filepath.Join(dir, "mirror"))}.Write(t, dir)
	lab.WriteScript(t, filepath.Join(dir, "bin", "tofu"), fmt.Sprintf(`exec %s "$@"`, lab.Tofu.Path(t)))
	pool.StartAgent(lab.AgentConfig{Env: []string{
		"TF_CLI_CONFIG_FILE=" + filepath.Join(dir, "cli.tfrc"),
		fmt.Sprintf("PATH=%s/bin:%s:/usr/bin:/bin", dir, filepath.Dir(lab.Tofu.Path(t))),
	}})

	pool.NewWorkspace("app", nil).Apply(scripted(probes+fmt.Sprintf(`
reads  'reading a provider' %[1]s/terraform-provider-unused
writes 'changing a provider' %[1]s/terraform-provider-unused
writes 'adding a provider' %[1]s/planted
try    'removing a provider' rm %[1]s/terraform-provider-unused
writes 'changing the engine' %[2]s/bin/tofu
try    'moving the engine' mv %[2]s/bin/tofu %[2]s/bin/moved
`, provider, dir))).Apply.Log().Has("reading a provider: allowed", "changing a provider: denied", "adding a provider: denied",
		"removing a provider: denied", "changing the engine: denied", "moving the engine: denied")
}

func TestOrdinaryScriptsWorkInTheSandbox(t *testing.T) {
	t.Parallel()
	pool := newPool(t)
	pool.StartAgent(lab.AgentConfig{DataDir: outsideTmp(t)})
	pool.NewWorkspace("app", nil).Apply(scripted(`
shared=$(mktemp /tmp/lab-XXXXXX); echo in tmp >"$shared"; cat "$shared"; rm "$shared"
own=$(mktemp -d); echo moved between directories >"$own/file"; mv "$own/file" "$HOME/file"; ln "$HOME/file" linked; cat linked
printf '#!/bin/sh\necho a new program\n' >program; chmod +x program; ./program
echo to stderr >/dev/stderr; head -c1 /dev/urandom >/dev/null
sleep 60 & kill $!; echo "signalled as $(id -un)"
`)).Apply.Log().Has("in tmp", "moved between directories", "a new program", "to stderr", "signalled as")
}

func TestTmpIsWithheldWhenTheDataDirectoryIsBeneathIt(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("/tmp", "lab-")
	lab.Check(t, err)
	t.Cleanup(func() { lab.Check(t, os.RemoveAll(dir)) })
	pool := newPool(t)
	pool.StartAgent(lab.AgentConfig{DataDir: filepath.Join(dir, "data")})
	denies(pool.NewWorkspace("app", nil), map[string]string{"beside the data": "writes " + filepath.Join(dir, "file")})
}

func TestOnlyChosenVariablesAndPathsArePassed(t *testing.T) {
	t.Parallel()
	pool, dir := newPool(t), lab.TempDir(t)
	lab.Files{"shared/file": "x", "read-only/file": "x", "private/file": "x"}.Write(t, dir)
	pool.StartAgent(lab.AgentConfig{
		Args: []string{"--pass-env", "REGION,CLOUD_*,TFC_*", "--allow-path", dir + "/shared", "--allow-path", dir + "/read-only:ro"},
		Env:  []string{"REGION=north", "CLOUD_PROFILE=staging", "CLOUD_SECRET=marker-of-the-host", "UNCHOSEN=withheld"},
	})
	pool.NewWorkspace("app", nil).Apply(scripted(probes+fmt.Sprintf(`
env
writes shared %[1]s/shared/new
reads  'reading read-only' %[1]s/read-only/file
writes 'writing read-only' %[1]s/read-only/file
reads  private %[1]s/private/file
`, dir))).Apply.Log().
		Has("REGION=north", "CLOUD_PROFILE=staging", "CLOUD_SECRET=***").
		Has("shared: allowed", "reading read-only: allowed", "writing read-only: denied", "private: denied").
		Lacks("UNCHOSEN", "TFC_AGENT_TOKEN", pool.Token.Token)
}

func TestJobLeavesNoProcessAndNoDirectory(t *testing.T) {
	t.Parallel()
	lab.Cases(t, map[string]func(*scene, *lab.Gate){
		"success": func(s *scene, gate *lab.Gate) { gate.Open(); s.run.Await(tfe.RunApplied) },
		"cancel":  func(s *scene, _ *lab.Gate) { s.run.Action("cancel").OK(); s.run.Await(tfe.RunCanceled) },
		"killed supervisor": func(s *scene, _ *lab.Gate) {
			s.agent.Host.Find("supervise").Signal(os.Kill)
			s.run.Await(tfe.RunErrored)
		},
	}, func(t *testing.T, end func(*scene, *lab.Gate)) {
		// Without this capability even root is stopped by a read-only directory.
		s := newScene(t, lab.SharedServer(t))
		s.startAgentWith(lab.AgentConfig{Wrapper: append(unshare(t), "setpriv", "--bounding-set=-dac_override,-dac_read_search")})
		background, session, bare, last := s.server.NewGate(), s.server.NewGate(), s.server.NewGate(), s.server.NewGate()
		s.run = s.ws.StartApply(scripted(fmt.Sprintf(`
for dir in cache "$HOME/cache" "$TMPDIR/cache"; do
  mkdir -p "$dir/read-only/closed"; touch "$dir/read-only/closed/file"
  chmod 0 "$dir/read-only/closed"; chmod 555 "$dir/read-only"
done
%s >/dev/null 2>&1 &
(setsid %s >/dev/null 2>&1 &)
(setsid env -i %s >/dev/null 2>&1 &)
%s`, background.Command(), session.Command(), bare.Command(), last.Command())))
		for _, gate := range []*lab.Gate{background, session, bare, last} {
			gate.AwaitArrival()
		}

		end(s, last)
		lab.Eventually(t, "the agent to be alone", func() bool {
			return !slices.ContainsFunc(s.agent.Host.Members()[1:], func(m lab.Member) bool { return m.Running() && !m.Spare() })
		})
		awaitTidy(t, s.agent.DataDir)
	})
}

func TestAgentWithoutLandlockSaysSoOrRefuses(t *testing.T) {
	t.Parallel()
	self, err := os.Executable()
	lab.Check(t, err)
	pool, wrapper := newPool(t), []string{self, withoutLandlock}
	refusesInOneLine(t, pool.LaunchAgent(lab.AgentConfig{Wrapper: wrapper, Args: []string{"--require-sandbox"}})).Has("no Landlock", "--require-sandbox")
	lab.Equal(t, "agents", pool.Agents(), nil)

	agent := pool.StartAgent(lab.AgentConfig{Wrapper: wrapper})
	agent.Output().Has("not sandboxed")
	lab.Equal(t, "sandbox", pool.AwaitAgent(agent.Name, "idle").Sandbox, "none")
	pool.NewWorkspace("app", nil).Apply(trivial())
	pool.StartAgent(lab.AgentConfig{Args: []string{"--require-sandbox"}})
}
