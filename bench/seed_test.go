package bench_test

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-tfe"

	"github.com/headland-iac/headland/e2e/lab"
	"github.com/headland-iac/headland/internal/platform/db"
)

const runsPerWorkspace = 20

// An estate is a server with one large organization.
type estate struct {
	b *testing.B
	*lab.Org
	// original is the workspace that all the others are copies of.
	original *lab.Workspace
	cookie   string
}

// newEstate makes one workspace and one run through the API, and copies their rows, since
// the API would take an hour. Each workspace has 20 runs, a state, three variables and
// two tags, and one in fifty has failed. Their names end in -00001 and so on.
func newEstate(b *testing.B, postgres bool, workspaces int) estate {
	server := lab.StartServer(b, lab.ServerConfig{Postgres: postgres})
	e := estate{b: b, Org: server.NewOrg()}
	e.original = e.NewWorkspace("original", lab.Attrs{"tag-names": []string{"production", "europe"}})
	for _, key := range []string{"ONE", "TWO", "THREE"} {
		_, err := e.API.Variables.Create(b.Context(), e.original.ID, tfe.VariableCreateOptions{Key: &key, Category: new(tfe.CategoryEnv)})
		lab.Check(b, err)
	}
	e.original.StartApply(tenResources).Await(tfe.RunApplied)
	server.Stop()

	database := openDatabase(b, server, postgres)
	lab.Check(b, database.Write(b.Context(), func(tx *db.Tx) error {
		c := copier{b, tx, postgres}
		const workspace, own = `'ws-' || digits`, `id || digits`
		c.copy("workspaces", workspaces-1, map[string]string{
			"id": workspace, "name": `'service-' || (n * 7919 % 97) || '-production-' || substr(digits, 4)`, "changed_at": `changed_at - n * 7919 % 10007`,
			"current_run_id": `'run-' || digits`, "current_state_id": `current_state_id || digits`,
			"current_run_outcome": `CASE n % 50 WHEN 0 THEN 'errored' ELSE 'applied' END`,
		})
		lab.Check(b, tx.Exec(b.Context(), `WITH RECURSIVE tails (tail, id) AS (
			SELECT name, id FROM workspaces WHERE name <> 'original' UNION ALL SELECT substr(tail, 2), id FROM tails WHERE length(tail) > 3)
			INSERT INTO name_grams SELECT DISTINCT substr(tail, 1, 3), id FROM tails`))
		c.copy("workspace_tags", workspaces-1, map[string]string{"workspace_id": workspace})
		for _, table := range []string{"variables", "configuration_versions", "state_versions"} {
			c.copy(table, workspaces-1, map[string]string{"id": own, "workspace_id": workspace})
		}
		// The first run of each workspace is its newest.
		owner := fmt.Sprintf(`substr(CAST(100000001 + (n - 1) %% %d AS TEXT), 2)`, workspaces-1)
		c.copy("runs", workspaces*runsPerWorkspace-1, map[string]string{
			"id": `'run-' || digits`, "workspace_id": `'ws-' || ` + owner, "configuration_version_id": `configuration_version_id || ` + owner,
			"created_at": `created_at - n`, "finished_at": `finished_at - n`, "status": `CASE n % 50 WHEN 0 THEN 'errored' ELSE 'applied' END`,
		})
		if postgres {
			return tx.Exec(b.Context(), `ANALYZE`) // as autovacuum would have done
		}
		return nil
	}))
	lab.Check(b, database.Close())
	server.Start()
	e.cookie = server.Browser().Cookie()
	return e
}

func openDatabase(b *testing.B, server *lab.Server, postgres bool) *db.DB {
	open, address := db.OpenSQLite, filepath.Join(server.DataDir, "headland.db")
	if args := server.Command().Args; postgres {
		open, address = db.OpenPostgres, args[slices.Index(args, "--database-url")+1]
	}
	database, err := open(b.Context(), address)
	lab.Check(b, err)
	return database
}

type copier struct {
	b        *testing.B
	tx       *db.Tx
	postgres bool
}

// copy adds copies of each row of a table. changes has expressions for some columns,
// in which n is the number of the copy, and digits the same in eight digits.
func (c copier) copy(table string, copies int, changes map[string]string) {
	query := `SELECT name FROM pragma_table_info($1)`
	if c.postgres {
		query = `SELECT column_name FROM information_schema.columns WHERE table_name = $1`
	}
	columns, err := db.Select[string](c.b.Context(), c.tx, query, table)
	lab.Check(c.b, err)
	var values []string
	for _, column := range columns {
		values = append(values, cmp.Or(changes[column], "original."+column))
	}
	statement := fmt.Sprintf(`WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < %d)
		INSERT INTO %s (%s) SELECT %s FROM %[2]s original
		CROSS JOIN (SELECT n, substr(CAST(100000000 + n AS TEXT), 2) AS digits FROM numbers) copies`,
		copies, table, strings.Join(columns, ", "), strings.Join(values, ", "))
	lab.Check(c.b, c.tx.Exec(c.b.Context(), statement))
}
