//go:build linux

package faults_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestApplyThatIsCutShortListsWhatItMade(t *testing.T) {
	t.Parallel()
	type cut struct {
		kill   func(*scene)
		reason string
	}
	lab.Cases(t, map[string]cut{
		"engine":     {func(s *scene) { s.agent.Host.Find("apply").Signal(os.Kill) }, "engine was killed"},
		"supervisor": {func(s *scene) { s.agent.Host.Find("supervise").Signal(os.Kill) }, "was killed"},
		"host":       {func(s *scene) { s.agent.Host.Kill(); s.restartAgent() }, "host restarted"},
	}, func(t *testing.T, c cut) {
		s := newScene(t, lab.SharedServer(t)).startAgent()
		gate := s.reachApply()
		c.kill(s)
		s.run.Await(tfe.RunErrored).Reason().Has(c.reason, "unrecorded-resources")
		gate.AwaitDeparture()
		s.run.Apply.Log().Has(first+": Creation complete", c.reason)
		s.listsTheFirstTwo()
		s.audit()
	})
}

// listsTheFirstTwo checks the aftermath of an apply that ended at its gate.
func (s *scene) listsTheFirstTwo() {
	s.t.Helper()
	lab.Equal(s.t, "unrecorded resources", s.aftermath().resources, []unrecorded{
		{Address: first, Action: "create", Status: "created", ID: s.made()[first]},
		{Address: second, Action: "create", Status: "in_flight"},
	})
}

func TestImportBlocksBringBackWhatALostApplyMade(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Engines(), func(t *testing.T, engine lab.Engine) {
		s := newScene(t, lab.StartServer(t, lab.ServerConfig{Postgres: engine == lab.Tofu, Args: []string{"--lease", shortLease.String()}})).startAgent()
		s.ws.Patch(lab.Attrs{"engine": engine}).OK()
		gate := s.server.NewGate()
		files := scripted(gate.Command())
		files["ids.tf"] = `
resource "random_id" "made" {
  for_each    = toset(["plain", "with \"quotes\""])
  byte_length = 8
}
output "ids" { value = [for r in random_id.made : r.id] }`
		s.run = s.ws.StartApply(files)
		var ids []any
		lab.Eventually(t, "the ledger to have both IDs", func() bool {
			created := slices.DeleteFunc(s.aftermath().resources, func(u unrecorded) bool { return u.Status != "created" })
			slices.SortFunc(created, func(a, b unrecorded) int { return strings.Compare(a.Address, b.Address) })
			if len(created) == 2 {
				ids = []any{created[0].ID, created[1].ID}
			}
			return ids != nil
		})
		s.agent.Host.Kill()
		s.awaitLoss()

		gate.Open()
		files["imports.tf"] = s.aftermath().importBlocks
		s.run.Action("acknowledge").OK()
		s.startAgent()
		s.ws.Apply(files).Plan.Log().Has("2 to import, 1 to add, 0 to change, 0 to destroy")
		lab.Equal[any](t, "IDs in the state", s.ws.State().Outputs["ids"].Value, ids)
	})
}

func TestUnrecordedResourcesCoverEveryKindOfChange(t *testing.T) {
	t.Parallel()
	s := newScene(t, lab.SharedServer(t)).startAgent()
	s.ws.Apply(lab.Config(`
resource "terraform_data" "untouched" {}
resource "terraform_data" "changed" { input = 1 }
resource "terraform_data" "destroyed" {}`))
	files := scripted(s.server.NewGate().Command())
	files["more.tf"] = `
resource "terraform_data" "untouched" {}
resource "terraform_data" "changed" { input = 2 }
resource "terraform_data" "created" {}`
	s.run = s.ws.StartApply(files)
	want := map[string]string{
		"terraform_data.changed": "changed", "terraform_data.destroyed": "destroyed",
		"terraform_data.created": "created", "terraform_data.script": "in_flight",
	}
	statuses := func() map[string]string {
		got := map[string]string{}
		for _, u := range s.aftermath().resources {
			got[u.Address] = u.Status
		}
		return got
	}
	lab.Eventually(t, "the ledger to have every change", func() bool { return maps.Equal(statuses(), want) })

	s.agent.Host.Find("apply").Signal(os.Kill)
	s.run.Await(tfe.RunErrored)
	lab.Equal(t, "unrecorded resources", statuses(), want)
	for _, u := range s.aftermath().resources {
		if u.ID == "" && u.Status != "in_flight" {
			t.Errorf("%s is listed without its ID", u.Address)
		}
	}
}

// snapshotInterval is the least time between the states that an engine saves during an apply.
const snapshotInterval = 20 * time.Second

func TestWhatAnInterimStateHoldsIsNotListed(t *testing.T) {
	t.Parallel()
	lab.Each(t, lab.Engines(), func(t *testing.T, engine lab.Engine) {
		s := newScene(t, lab.SharedServer(t)).startAgent()
		s.ws.Patch(lab.Attrs{"engine": engine}).OK()
		slow, last := s.server.NewGate(), s.server.NewGate()
		files := s.files(holds{apply: slow})
		files["last.tf"] = fmt.Sprintf(`resource "terraform_data" "last" {
  depends_on = [terraform_data.third]
  provisioner "local-exec" { command = %q }
}`, last.Command())
		s.run = s.ws.StartApply(files)
		slow.AwaitArrival()
		time.Sleep(snapshotInterval)
		slow.Open()
		last.AwaitArrival()
		lab.Eventually(t, "the interim state", s.ws.HasState)

		s.agent.Host.Find("apply").Signal(os.Kill)
		s.run.Await(tfe.RunErrored)
		lab.Equal(t, "resources in the state", s.ws.State().Addresses(), []string{first, second})
		lab.Equal(t, "unrecorded resources", s.aftermath().resources, []unrecorded{
			{Address: third, Action: "create", Status: "created", ID: s.made()[third]},
			{Address: "terraform_data.last", Action: "create", Status: "in_flight"},
		})
		s.audit()
	})
}
