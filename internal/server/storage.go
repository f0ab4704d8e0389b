package server

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/filelock"
)

// LockFile is in every data directory.
const LockFile = "agent/" + lockName

const (
	lockName = "server.lock"
	// postgresMark is in a data directory whose rows are in PostgreSQL.
	postgresMark = "uses-postgresql"
)

// claimDirectory makes the data directory and takes a directory in it for this
// process's own agent. On PostgreSQL several servers may share one, so each
// takes the first that is free.
func (s Storage) claimDirectory() (agentDir string, lock *os.File, err error) {
	for n := 1; ; n++ {
		if agentDir = filepath.Join(s.DataDir, "agent"); n > 1 {
			agentDir = fmt.Sprintf("%s-%d", agentDir, n)
		}
		if err := os.MkdirAll(agentDir, 0o700); err != nil {
			return "", nil, fmt.Errorf("making the data directory: %w", err)
		}
		lock, err = filelock.Try(filepath.Join(agentDir, lockName))
		if !errors.Is(err, filelock.ErrHeld) {
			return agentDir, lock, err
		}
		if s.DatabaseURL == "" {
			return "", nil, fmt.Errorf("the data directory %s is already in use by another Headland server: stop that one, or pass another --data-dir", s.DataDir)
		}
	}
}

func (s Storage) openDatabase(ctx context.Context, options ...db.Option) (*db.DB, error) {
	mark := filepath.Join(s.DataDir, postgresMark)
	if s.DatabaseURL != "" {
		database, err := db.OpenPostgres(ctx, s.DatabaseURL, options...)
		if err == nil && !exists(s.sqlitePath()) {
			_ = os.WriteFile(mark, nil, 0o600) // it only guards against a slip
		}
		return database, err
	}
	if exists(mark) {
		return nil, fmt.Errorf("the data in %s belongs to a PostgreSQL database, and would look lost without it: pass --database-url", s.DataDir)
	}
	return db.OpenSQLite(ctx, s.sqlitePath(), options...)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
