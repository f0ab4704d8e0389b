package bench_test

import (
	"bytes"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/headland-iac/headland/e2e/lab"
)

// BenchmarkSize times the same requests in an organization of 1,000 workspaces and
// 20,000 runs, and in one ten times the size.
func BenchmarkSize(b *testing.B) {
	eachDatabase(b, func(b *testing.B, postgres bool) {
		small, large := newEstate(b, postgres, 1000), newEstate(b, postgres, 10000)
		const page = "workspaces?page[size]=100"
		b.Run("page-against-one", func(b *testing.B) {
			one := func() { small.Server.Request(http.MethodGet, "workspaces/"+small.original.ID, nil).OK() }
			sideBySide(b, "one", one, "page", small.call(page, `"total-count":1000`))
			b.ReportMetric(statements(b, small.Server, small.call(page, "")), "statements")
		})
		for _, c := range []struct {
			name    string
			request func(estate) func()
		}{
			{"list", func(e estate) func() { return e.call(page, `"next-page":2`) }},
			{"search", func(e estate) func() { return e.call(page+"&search[name]=tion-0004", `"total-count":10`) }},
			{"unindexed-search", func(e estate) func() { return e.call(page+"&search[name]=zz", `"total-count":0`) }},
			{"broad-search", func(e estate) func() { return e.call(page+"&search[name]=production", `"next-page":2`) }},
			{"list-page", func(e estate) func() { return e.visit("/workspaces", "service-0-production") }},
			{"search-page", func(e estate) func() { return e.visit("/workspaces?q=tion-0004", "production-00049") }},
			{"home-page", func(e estate) func() { return e.visit("", "Recently finished") }},
			{"runs-page", func(e estate) func() { return e.visit("/runs", "production-00001") }},
		} {
			b.Run(c.name, func(b *testing.B) { sideBySide(b, "small", c.request(small), "large", c.request(large)) })
		}
		b.Run("idle", func(b *testing.B) { once(b, idleCPU(b, large.Server, 5*time.Second), "large-cpu-%") })
	})
}

func eachDatabase(b *testing.B, benchmark func(b *testing.B, postgres bool)) {
	b.Run("sqlite", func(b *testing.B) { benchmark(b, false) })
	b.Run("postgres", func(b *testing.B) { benchmark(b, true) })
}

// call returns a request to the API, whose answer must have a phrase.
func (e estate) call(path, phrase string) func() {
	return func() { e.check(e.Server.Request(http.MethodGet, e.Path(path), nil).OK().Body, phrase) }
}

// visit is call for a page.
func (e estate) visit(path, phrase string) func() {
	header := http.Header{"Cookie": {e.cookie}}
	return func() { e.check(e.Server.Fetch("/app/"+e.Name+path, header).OK().Body, phrase) }
}

// check is not lab.Text, whose tidying would take longer than the request.
func (e estate) check(body []byte, phrase string) {
	if !bytes.Contains(body, []byte(phrase)) {
		e.b.Errorf("no %q in the answer:\n%.2000s", phrase, body)
	}
}

// once reports one measurement of a benchmark that is too long to repeat.
func once(b *testing.B, value float64, unit string) {
	for b.Loop() { // without a loop, the benchmark would be run again
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(value, unit)
}

// sideBySide reports the medians of two short tasks that take turns, and their ratio.
func sideBySide(b *testing.B, baseName string, base func(), name string, task func()) {
	timed := func(work func()) time.Duration {
		start := time.Now()
		work()
		return time.Since(start)
	}
	var bases, tasks []time.Duration
	for b.Loop() {
		for range 4 {
			bases, tasks = append(bases, timed(base)), append(tasks, timed(task))
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(medianMillis(bases), baseName+"-ms")
	b.ReportMetric(medianMillis(tasks), name+"-ms")
	b.ReportMetric(medianMillis(tasks)/medianMillis(bases), "ratio")
}

// statements counts a request's queries. The least of several tries leaves out periodic work.
func statements(b *testing.B, server *lab.Server, request func()) float64 {
	reads := func() float64 { return metric(b, server, "headland_database_reads_total") }
	cost := func(work func()) float64 {
		least := 1e9
		for range 5 {
			before := reads()
			work()
			least = min(least, reads()-before)
		}
		return least
	}
	return cost(request) - cost(func() {})
}

func metric(b *testing.B, server *lab.Server, name string) float64 {
	found := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindSubmatch(server.Request(http.MethodGet, "/metrics", nil).OK().Body)
	if found == nil {
		b.Fatalf("the server has no metric %s", name)
	}
	value, err := strconv.ParseFloat(string(found[1]), 64)
	lab.Check(b, err)
	return value
}

// idleCPU is the percentage of a core that a server uses over some time.
func idleCPU(b *testing.B, server *lab.Server, period time.Duration) float64 {
	before := metric(b, server, "process_cpu_seconds_total")
	time.Sleep(period)
	return (metric(b, server, "process_cpu_seconds_total") - before) / period.Seconds() * 100
}

// BenchmarkState sends a state of 100 MB up and down in each of the two ways, and
// reports how far that raised the server's peak memory. It needs Linux.
func BenchmarkState(b *testing.B) {
	for _, upload := range []lab.Upload{lab.Inline, lab.TwoStep} {
		b.Run(string(upload), func(b *testing.B) {
			server := lab.StartServer(b, lab.ServerConfig{})
			ws := server.NewOrg().NewWorkspace("large", nil)
			ws.Action("lock").OK()
			state := largeState(100 << 20)

			before := server.Memory("VmRSS")
			ws.WriteState(lab.StateWrite{State: state, Upload: upload}).OK()
			if !bytes.Equal(ws.State().Raw, state.Raw) {
				b.Fatal("the state came back changed")
			}
			once(b, float64(server.Memory("VmHWM")-before)/(1<<20), "growth-MB")
		})
	}
}

func largeState(size int) lab.State {
	raw := []byte(`{"version": 4, "terraform_version": "1.9.0", "serial": 1, "lineage": "large", "outputs": {}, "resources": [`)
	for i := 0; len(raw) < size; i++ {
		raw = fmt.Appendf(raw, `{"mode": "managed", "type": "terraform_data", "name": "item_%d", "provider": "provider[\"terraform.io/builtin/terraform\"]",
			"instances": [{"schema_version": 0, "attributes": {"id": "%[1]d", "input": %q}}]},`, i, strings.Repeat("text ", 400))
	}
	return lab.State{Raw: append(bytes.TrimSuffix(raw, []byte(",")), "]}"...), Serial: 1, Lineage: "large"}
}
