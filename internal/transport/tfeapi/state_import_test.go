package tfeapi

import (
	"crypto/md5"
	"fmt"
	"net/http"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
)

func TestAHistoryIsImportedInItsOwnOrder(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newSite(t, database).newWorld()
		w.create("moved", "organizations/$org/workspaces", attrs(`"name": "moved"`))
		send := func(want, position int, lineage string, serial int, day string) {
			t.Helper()
			file := fmt.Sprintf(`{"version": 4, "lineage": %q, "serial": %d}`, lineage, serial)
			request := fmt.Sprintf("POST workspaces/$moved/state-versions/import?position=%d&md5=%x&created-at=%sT00:00:00Z", position, md5.Sum([]byte(file)), day)
			if got := w.as(w.admin, request, file); got.Code != want {
				t.Errorf("%s at position %d: got %d, want %d", file, position, got.Code, want)
			}
		}
		send(http.StatusConflict, 0, "one", 7, "2020-01-02") // not locked
		w.do("POST workspaces/$moved/actions/lock", "")
		send(http.StatusCreated, 0, "one", 7, "2020-01-02")
		send(http.StatusCreated, 0, "one", 7, "2020-01-02") // a repeat
		send(http.StatusConflict, 0, "one", 8, "2020-01-03")
		send(http.StatusConflict, 2, "one", 8, "2020-01-03")
		send(http.StatusCreated, 1, "two", 1, "2020-01-01")
		send(http.StatusCreated, 2, "two", 0, "2021-01-01")

		history := w.do("GET workspaces/$moved/state-versions", "")
		if diff := cmp.Diff([]any{0.0, 1.0, 7.0}, history.each("serial")); diff != "" {
			t.Error(diff)
		}
		if got := fmt.Sprintf("%.10s", history.each("created-at")); got != "[2021-01-01 2020-01-02 2020-01-02]" {
			t.Errorf("the versions are of %s", got)
		}
	})
}
