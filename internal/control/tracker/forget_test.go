package tracker

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/testpg"
)

func TestMain(m *testing.M) { os.Exit(testpg.Main(m)) }

// Each commit is named after the state of its request or rollout.
const commitsInPlay = `
INSERT INTO organizations (id, name, email, default_engine, default_project_id, created_at) VALUES ('org', 'org', '', '', '', 0);
INSERT INTO vcs_connections VALUES ('vcs', 'org', '', '', '', '', '', TRUE, '', 0, '', '', FALSE, 0, 0, '', 0, '', '', 0, 0, 0);
INSERT INTO repositories VALUES ('repo', 'vcs', '', '', '', '', '', '', '', '', 0, 0, 0, 0, 0, '', '');
INSERT INTO merge_requests VALUES
	('mr-1', 'repo', 1, '', '', 'open', 'open', '', '', '', '', FALSE, '', '', '', '', '', '', 0, 0, 0, ''),
	('mr-2', 'repo', 2, '', '', 'merged', 'merged', '', '', '', '', FALSE, '', '', '', '', '', '', 0, 0, 0, '');
INSERT INTO rollouts VALUES
	('ro-1', 'org', 'repo', 'apply', 'running', 'running', '', '', '', FALSE, '', '', 0, 0),
	('ro-2', 'org', 'repo', 'apply', 'succeeded', 'succeeded', '', '', '', FALSE, '', '', 0, 1);
INSERT INTO commit_statuses (repository_id, commit_id, context, digest, posted_at) VALUES
	('repo', 'open', '', '', 1), ('repo', 'merged', '', '', 1), ('repo', 'running', '', '', 1), ('repo', 'succeeded', '', '', 1)`

func TestOldStatusesAreForgottenUnlessTheirCommitIsInPlay(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		ctx, s := t.Context(), Service{Dependencies: Dependencies{DB: database}}
		err := database.Write(ctx, func(tx *db.Tx) error {
			for statement := range strings.SplitSeq(commitsInPlay, ";") {
				if err := tx.Exec(ctx, statement); err != nil {
					return err
				}
			}
			return tx.Exec(ctx, `INSERT INTO commit_statuses VALUES ('repo', 'recent', '', '', $1)`, tx.Now)
		})
		if err := errs.First(err, s.Forget(ctx, time.Now())); err != nil {
			t.Fatal(err)
		}
		kept, err := db.Select[string](ctx, database, `SELECT commit_id FROM commit_statuses ORDER BY commit_id`)
		if err != nil || !slices.Equal(kept, []string{"open", "recent", "running"}) {
			t.Errorf("kept %v: %v", kept, err)
		}
	})
}
