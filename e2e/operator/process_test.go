//go:build linux

package operator_test

import (
	"io"
	"net/http"
	"os"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
)

func fetch(address, path string) string {
	answer, err := http.Get("http://" + address + path)
	if err != nil {
		return ""
	}
	defer answer.Body.Close()
	text, _ := io.ReadAll(answer.Body)
	return string(text)
}

func TestOneOperatorLeadsAndAnotherTakesOver(t *testing.T) {
	t.Parallel()
	s := newScene(t, lab.SharedServer(t)).start()
	leader := s.operator.Await("acquired lease")
	lab.Equal(t, "the probes", fetch(s.probes, "/healthz")+fetch(s.probes, "/readyz"), "okok")
	lab.Eventually(t, "metrics", func() bool { return fetch(s.metrics, "/metrics") != "" })

	s.start("--probes-address=0", "--metrics-address=0").operator.Await("acquire leader lease").Output().Lacks("acquired lease")
	leader.Signal(os.Interrupt).Wait().Exits(0)
	s.operator.Await("acquired lease")

	lab.Command{Path: lab.OperatorBinary(t)}.Run(t).Has("--address")
}
