package run_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
)

func TestASearchFindsExactlyTheNamesThatMatch(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		w := newWorld(t, database)
		create := func(name string) string {
			return must.Get(w.Workspaces.Create(w.ctx, w.admin, "org", workspace.Settings{Name: &name})).ID
		}
		must.Get(w.Workspaces.Update(w.ctx, w.admin, create("former"), workspace.Settings{Name: new("Renamed_EU")}))
		must.Do(w.Workspaces.Delete(w.ctx, w.admin, create("deleted")))
		create("db")
		create("aaaaaa")
		names := []string{w.workspace().Name, "Renamed_EU", "db", "aaaaaa"}
		// So many share a word that it is of no use to the index.
		for i := range 220 {
			names = append(names, fmt.Sprintf("App-%d-production", i))
			create(names[len(names)-1])
		}

		search := func(pattern string) {
			matches := regexp.MustCompile("(?i)^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString
			want := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !matches(name) })
			var got []string
			for _, found := range must.Get(w.Workspaces.List(w.ctx, w.admin, "org", workspace.Filter{Name: pattern}, db.Page{Number: 1, Size: 250})).Items {
				got = append(got, found.Name)
			}
			slices.Sort(got)
			if slices.Sort(want); !slices.Equal(got, want) {
				t.Errorf("%q finds %v, want %v", pattern, got, want)
			}
		}
		for _, pattern := range strings.Fields(`* db *b *former* *deleted* *NAMED_eu* renamed_eu *aaaaa *production* app-*7-prod* *p_17* *p-1%* *prödüction*`) {
			search(pattern)
		}
		rapid.Check(t, func(t *rapid.T) {
			name := rapid.SampledFrom(names).Draw(t, "name")
			from := rapid.IntRange(0, len(name)).Draw(t, "from")
			search("*" + strings.ToUpper(name[from:rapid.IntRange(from, len(name)).Draw(t, "to")]) + "*")
		})
	})
}
