package tfeapi

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
)

func TestAPageOfWorkspacesIsCheapAndInOrder(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newSite(t, database).newWorld()
		const list = "GET organizations/$org/workspaces?"
		for _, name := range []string{"b", "C", "d"} {
			w.create(name, "organizations/$org/workspaces", attrs(fmt.Sprintf(`"name": %q, "tag-names": ["t"]`, name), "project", "$project"))
		}
		expect := func(query string, total int, names ...any) {
			t.Helper()
			answer := w.do(list+query, "")
			var document struct {
				Meta struct {
					Pagination struct {
						Count int `json:"total-count"`
					}
				}
			}
			must.Do(json.Unmarshal(answer.Body.Bytes(), &document))
			w.equal(query, []any{document.Meta.Pagination.Count, answer.each("name")}, []any{total, append([]any{}, names...)})
		}

		expect("page[size]=2", 5, "d", "C")
		expect("page[size]=2&page[number]=3", 5, "app")
		expect("page[size]=2&page[number]=4", 5)
		expect("sort=-name", 5, "hidden", "d", "C", "b", "app")
		w.do("POST workspaces/$b/actions/lock", "")
		w.do("POST workspaces/$b/state-versions", stateBody(1))
		expect("page[size]=2", 5, "b", "d")

		expect("sort=project", 5, "hidden", "app", "b", "C", "d")
		w.do("PATCH projects/$project", attrs(`"name": "Ahead"`))
		expect("sort=project", 5, "app", "b", "C", "d", "hidden")

		member := w.newUser(w.ids["org"], "bystanders", true)
		for _, token := range []string{w.admin, member} {
			before := database.Reads()
			w.equal("the page's length", len(w.expect(http.StatusOK, token, list+"page[size]=3", "").each("name")), 3)
			if statements := database.Reads() - before; statements > 8 {
				t.Errorf("a page took %d statements, want 8 or fewer", statements)
			}
		}
	})
}
