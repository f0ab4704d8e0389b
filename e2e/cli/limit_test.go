package cli_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
)

// limited returns a workspace on a server with one limit lowered.
func limited(t *testing.T, flag, value string) *lab.Workspace {
	t.Helper()
	return lab.StartServer(t, lab.ServerConfig{Args: []string{flag, value}}).NewOrg().NewWorkspace("app", nil)
}

var overLimit = []int{http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}

func TestOversizedStateIsRefusedWithTheLimit(t *testing.T) {
	t.Parallel()
	ws := limited(t, "--max-state-size", "16KB")
	ws.Action("lock").OK()
	large := lab.NewState("ours", 1, strings.Repeat("x", 17<<10))
	for _, upload := range []lab.Upload{lab.Inline, lab.TwoStep} {
		ws.WriteState(lab.StateWrite{State: large, Upload: upload}).Refused(http.StatusRequestEntityTooLarge).Matches("16 ?KB")
	}
	// The limit is on the state, not on the base64 that carries it.
	fits := lab.NewState("ours", 1, strings.Repeat("x", 15<<10))
	ws.WriteState(lab.StateWrite{State: fits}).OK()
	keeps(t, ws, fits)
}

func TestOversizedArchiveIsRefusedWithTheLimit(t *testing.T) {
	t.Parallel()
	var noise strings.Builder
	many := lab.Files{}
	for i := range 2000 {
		noise.WriteString(rand.Text())
		many[fmt.Sprintf("file-%d", i%30)] = ""
	}
	type limit struct {
		flag, value, says string
		files             lab.Files
	}
	lab.Cases(t, map[string]limit{
		"packed":   {"--max-archive-size", "16KB", "16 ?KB", lab.Files{"noise": noise.String()}},
		"unpacked": {"--max-unpacked-size", "1MB", "1 ?MB", lab.Files{"zeros": strings.Repeat("0", 2<<20)}},
		"files":    {"--max-archive-files", "25", `\b25\b`, many},
	}, func(t *testing.T, c limit) {
		ws := limited(t, c.flag, c.value)
		refusesArchive(t, ws, c.files.Archive(t), overLimit...).Matches(c.says)
		ws.Upload(lab.Config(pair))
	})
}

func TestOversizedVariableIsRefusedWithTheLimit(t *testing.T) {
	t.Parallel()
	ws := newWorkspace(t, nil)
	ws.AddVar(lab.Var{Key: "fits", Value: strings.Repeat("x", 256<<10)})
	ws.PostVar(lab.Var{Key: "large", Value: strings.Repeat("x", 256<<10+1)}).Refused(overLimit...).Matches("256 ?KB")

	lowered := limited(t, "--max-variable-size", "1KB")
	lowered.PostVar(lab.Var{Key: "large", Value: strings.Repeat("x", 2<<10)}).Refused(overLimit...).Matches(`\b1 ?KB`)
}

func TestOversizedRequestIsRefusedWithTheLimit(t *testing.T) {
	t.Parallel()
	ws := limited(t, "--max-request-size", "32KB")
	ws.Patch(lab.Attrs{"description": strings.Repeat("x", 33<<10)}).Refused(http.StatusRequestEntityTooLarge).Matches("32 ?KB")
}

func TestOversizedLogIsCutWithAMarkAndTheRunGoesOn(t *testing.T) {
	t.Parallel()
	ws := limited(t, "--max-log-size", "16KB")
	log := ws.Apply(provisioned("yes 'the same line again' | head -n 2000")).Apply.Log().Matches(`\bcut\b|truncated`)
	if size := len(log.String()); size > 17<<10 {
		t.Errorf("the log has %d bytes, want 16 KB and a mark", size)
	}
	manages(t, ws, "terraform_data.first", "terraform_data.second")
}

func TestPageSizeIsCapped(t *testing.T) {
	t.Parallel()
	org := newOrg(t)
	for i := range 101 {
		org.NewWorkspace(fmt.Sprintf("app-%03d", i), nil)
	}
	list, err := org.API.Workspaces.List(t.Context(), org.Name, &tfe.WorkspaceListOptions{ListOptions: tfe.ListOptions{PageSize: 1000}})
	lab.Check(t, err)
	lab.Equal(t, "workspaces on the page", len(list.Items), 100)
	lab.Equal(t, "next page", list.NextPage, 2)
}
