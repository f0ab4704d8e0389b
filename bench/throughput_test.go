package bench_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/hashicorp/go-tfe"
	"golang.org/x/sync/errgroup"

	"github.com/headland-iac/headland/e2e/lab"
)

const (
	floodRuns = 40
	// bareAtOnce is how many directories the bare engine works in at a time.
	bareAtOnce = 2
)

// BenchmarkThroughput queues forty runs in as many workspaces of a server with default
// settings. The bare engine does half of its forty before that and half after, so that
// a change in the machine's load falls on both alike.
func BenchmarkThroughput(b *testing.B) {
	for _, engine := range lab.Engines() {
		b.Run(string(engine), func(b *testing.B) {
			server := lab.StartServer(b, lab.ServerConfig{})
			timeBare(b, engine, tenResources)
			timeServer(b, server.NewOrg(), engine, tenResources, "warm-up")

			var bare, served time.Duration
			for b.Loop() {
				bare += floodBare(b, engine, floodRuns/2)
				served += floodServer(b, server.NewOrg(), engine)
				bare += floodBare(b, engine, floodRuns/2)
			}

			runs := float64(floodRuns * b.N)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(runs/bare.Seconds(), "bare-runs/s")
			b.ReportMetric(runs/served.Seconds(), "headland-runs/s")
			b.ReportMetric(bare.Seconds()/served.Seconds(), "ratio")
		})
	}
}

func floodBare(b *testing.B, engine lab.Engine, count int) time.Duration {
	runs := make([]func() error, count)
	for i := range runs {
		runs[i] = prepareBare(b, engine, tenResources)
	}
	var group errgroup.Group
	group.SetLimit(bareAtOnce)

	start := time.Now()
	for _, run := range runs {
		group.Go(run)
	}
	lab.Check(b, group.Wait())
	return time.Since(start)
}

// floodServer returns the time from the first POST runs until the last run is seen applied.
func floodServer(b *testing.B, org *lab.Org, engine lab.Engine) time.Duration {
	workspaces, versions := make([]*lab.Workspace, floodRuns), make([]*tfe.ConfigurationVersion, floodRuns)
	for i := range workspaces {
		workspaces[i] = org.NewWorkspace(fmt.Sprint("app-", i), lab.Attrs{"engine": engine})
		versions[i] = workspaces[i].Upload(tenResources)
	}

	start := time.Now()
	var runs []*lab.Run
	for i, ws := range workspaces {
		runs = append(runs, ws.CreateRun(tfe.RunCreateOptions{ConfigurationVersion: versions[i], AutoApply: new(true)}))
	}
	for _, run := range runs {
		run.Await(tfe.RunApplied)
	}
	elapsed := time.Since(start)

	for _, run := range runs {
		run.Apply.Log().Has("Resources: 10 added")
	}
	return elapsed
}
