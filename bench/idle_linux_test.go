package bench_test

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/headland-iac/headland/e2e/lab"
)

// settling is how long a server is left alone before it counts as idle. By then it has no spare supervisor.
const settling = 7 * time.Second

// BenchmarkIdleMemory weighs a server with default settings, which has its database
// and its agent inside, after ten runs.
func BenchmarkIdleMemory(b *testing.B) {
	var resident, anonymous float64
	for b.Loop() {
		server := lab.StartServer(b, lab.ServerConfig{})
		org := server.NewOrg()
		for i := range 10 {
			timeServer(b, org, lab.Tofu, tenResources, fmt.Sprint("app-", i))
		}
		time.Sleep(settling)
		resident, anonymous = megabytes(b, server, "VmRSS"), megabytes(b, server, "RssAnon")
		server.Stop()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(resident, "resident-MB")
	b.ReportMetric(anonymous, "anonymous-MB") // the rest is pages of the binary, which the kernel can drop
}

// megabytes adds up a field of /proc/PID/status over the server and all that it started.
func megabytes(b *testing.B, server *lab.Server, field string) (total float64) {
	line := regexp.MustCompile(field + `:\s+(\d+) kB`)
	for _, member := range server.Family().Members() {
		status := lab.ReadFile(b, fmt.Sprintf("/proc/%d/status", member.PID))
		kilobytes, err := strconv.ParseFloat(line.FindStringSubmatch(status)[1], 64)
		lab.Check(b, err)
		total += kilobytes / 1024
	}
	return total
}
