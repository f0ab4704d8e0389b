package bench_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/e2e/lab/chrome"
)

// BenchmarkPage times the run page at its largest, in a real browser.
func BenchmarkPage(b *testing.B) {
	b.Run("plan-of-5000-resources", func(b *testing.B) {
		ws := lab.StartServer(b, lab.ServerConfig{}).NewOrg().NewWorkspace("app", nil)
		run := ws.StartPlan(lab.Config(`
resource "terraform_data" "item" {
  count = 5000
  input = { for i in range(20) : "attribute_${i}" => "the value of ${i} in resource ${count.index}" }
}`))
		awaitSlowly(b, run, tfe.RunPlanned)
		timePage(b, ws, "/runs/"+run.ID, "5,000 to add")
	})
	b.Run("log-of-50-MB", func(b *testing.B) {
		ws := lab.StartServer(b, lab.ServerConfig{}).NewOrg().NewWorkspace("app", nil)
		run := ws.StartApply(lab.Config(`
resource "terraform_data" "chatty" {
  provisioner "local-exec" { command = "seq -f '%0200g' 230000" }
}`))
		awaitSlowly(b, run, tfe.RunApplied)
		if size := len(run.Apply.Log().String()); size < 50<<20 {
			b.Fatalf("the log has only %d bytes", size)
		}
		timePage(b, ws, "/runs/"+run.ID+"/log/apply", "Apply complete!")
	})
}

// awaitSlowly is Await for a run that may take longer than any test's.
func awaitSlowly(b *testing.B, run *lab.Run, want tfe.RunStatus) {
	for began := time.Now(); time.Since(began) < 10*time.Minute; time.Sleep(time.Second) {
		if status := run.Read().Status; status == want || status == tfe.RunErrored {
			break
		}
	}
	run.Await(want)
}

// shownAfter is a script for the milliseconds until the page was loaded and painted.
const shownAfter = `new Promise((resolve) => new PerformanceObserver((paints) => {
	const painted = paints.getEntriesByName("first-contentful-paint")[0];
	if (painted) resolve(Math.max(painted.startTime, performance.getEntriesByType("navigation")[0].loadEventEnd));
}).observe({type: "paint", buffered: true}))`

func timePage(b *testing.B, ws *lab.Workspace, path, phrase string) {
	server := ws.Org.Server
	server.Restart()
	tab := chrome.SignedIn(b, server, server.Get("account/details").ID)
	visit := func() time.Duration {
		tab.Open(fmt.Sprintf("/app/%s%s", ws.Slug(), path))
		took := chrome.Eval[float64](tab, shownAfter)
		tab.See(phrase)
		return time.Duration(took * float64(time.Millisecond))
	}
	first := visit()
	var later []time.Duration
	for b.Loop() {
		later = append(later, visit())
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(first.Seconds()*1000, "first-ms")
	b.ReportMetric(medianMillis(later), "median-ms")
}
