package edge_test

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/testpg"
	"github.com/headland-iac/headland/internal/transport/edge"
)

func TestMain(m *testing.M) { os.Exit(testpg.Main(m)) }

func TestDeadlockIsExplainedAndMayBeSentAgain(t *testing.T) {
	database, err := db.OpenPostgres(t.Context(), testpg.URL(t))
	if err != nil {
		t.Fatal(err)
	}
	defer database.Close()
	var holding sync.WaitGroup
	holding.Add(2)
	results := make(chan error)
	for i := range 2 {
		go func() {
			results <- database.Write(t.Context(), func(tx *db.Tx) error {
				const lock = `SELECT pg_advisory_xact_lock($1)`
				err := tx.Exec(t.Context(), lock, i)
				holding.Done()
				holding.Wait()
				return errors.Join(err, tx.Exec(t.Context(), lock, 1-i))
			})
		}()
	}
	failure := edge.Explain(slog.New(slog.DiscardHandler), httptest.NewRequest(http.MethodPost, "/", nil), errors.Join(<-results, <-results))
	if failure.Status != http.StatusServiceUnavailable || !strings.Contains(failure.Message, "send it again") {
		t.Errorf("got %+v", failure)
	}
}
