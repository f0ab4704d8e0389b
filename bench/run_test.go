// Package bench_test measures what Headland adds to the engine's own time.
// Run it with `make bench`.
package bench_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestMain(m *testing.M) { os.Exit(lab.Main(m)) }

var tenResources = lab.Config(`
resource "terraform_data" "item" {
  count = 10
  input = count.index
}
`)

// withKubernetes has every command start that provider and load its schema, and needs no cluster.
var withKubernetes = lab.Config(`
terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes" }
  }
}
provider "kubernetes" {}
resource "kubernetes_config_map_v1" "none" {
  count = 0
  metadata { name = "none" }
}
resource "terraform_data" "item" {
  count = 10
  input = provider::kubernetes::manifest_decode("{apiVersion: v1, kind: ConfigMap, metadata: {name: item-${count.index}}}")
}
`)

// BenchmarkRun times a run through a server with default settings, and the four
// commands that the run consists of. The two take turns, so that a change in the
// machine's load falls on both alike.
func BenchmarkRun(b *testing.B) {
	for _, engine := range lab.Engines() {
		b.Run(string(engine), func(b *testing.B) {
			compare(b, lab.StartServer(b, lab.ServerConfig{}).NewOrg(), engine, tenResources)
		})
	}
}

// BenchmarkProvider is BenchmarkRun with a large provider. The bare engine has it in an
// unpacked mirror, and the agent gets it from the server in the round that is not counted.
func BenchmarkProvider(b *testing.B) {
	server := lab.StartServer(b, lab.ServerConfig{Env: []string{"TF_CLI_CONFIG_FILE=" + os.DevNull}})
	server.Headland(nil).OK("mirror", "import", lab.KubernetesProviderDir())
	for _, engine := range lab.Engines() {
		b.Run(string(engine), func(b *testing.B) { compare(b, server.NewOrg(), engine, withKubernetes) })
	}
}

func compare(b *testing.B, org *lab.Org, engine lab.Engine, files lab.Files) {
	// One round warms the page cache, and whatever the server loads once.
	timeBare(b, engine, files)
	timeServer(b, org, engine, files, "warm-up")

	var bare, server []time.Duration
	for b.Loop() {
		bare = append(bare, timeBare(b, engine, files))
		server = append(server, timeServer(b, org, engine, files, fmt.Sprintf("round-%d", len(server))))
	}

	b.ReportMetric(0, "ns/op") // would count both sides, and their set-up
	b.ReportMetric(medianMillis(bare), "bare-ms")
	b.ReportMetric(medianMillis(server), "headland-ms")
	b.ReportMetric(medianMillis(server)/medianMillis(bare), "ratio")
}

// timeBare returns how long the engine takes alone, with local state.
func timeBare(b *testing.B, engine lab.Engine, files lab.Files) time.Duration {
	run := prepareBare(b, engine, files)
	start := time.Now()
	err := run()
	elapsed := time.Since(start)
	lab.Check(b, err)
	return elapsed
}

// prepareBare lays out a directory, and returns what runs the four commands in it.
func prepareBare(b *testing.B, engine lab.Engine, files lab.Files) func() error {
	dir := lab.TempDir(b)
	files.Write(b, dir)
	path, env := engine.Path(b), lab.Environment(b, lab.TempDir(b), "")
	return func() (err error) {
		var output []byte
		for _, args := range [][]string{{"init"}, {"plan", "-out=plan"}, {"show", "-json", "plan"}, {"apply", "plan"}} {
			// Not a lab.Command, whose bookkeeping would flatter the ratio.
			cmd := exec.CommandContext(b.Context(), path, args...)
			cmd.Dir, cmd.Env = dir, env
			if output, err = cmd.CombinedOutput(); err != nil {
				return fmt.Errorf("%s: %w\n%s", cmd, err, output)
			}
		}
		if !bytes.Contains(output, []byte("Resources: 10 added")) {
			return fmt.Errorf("the bare apply did not add ten resources:\n%s", output)
		}
		return nil
	}
}

// timeServer returns the time from POST runs until the run is seen applied.
func timeServer(b *testing.B, org *lab.Org, engine lab.Engine, files lab.Files, workspace string) time.Duration {
	ws := org.NewWorkspace(workspace, lab.Attrs{"engine": engine})
	version := ws.Upload(files)

	start := time.Now()
	run := ws.CreateRun(tfe.RunCreateOptions{ConfigurationVersion: version, AutoApply: new(true)}).Await(tfe.RunApplied)
	elapsed := time.Since(start)

	run.Apply.Log().Has("Resources: 10 added")
	return elapsed
}

func medianMillis(times []time.Duration) float64 {
	return slices.Sorted(slices.Values(times))[len(times)/2].Seconds() * 1000
}
