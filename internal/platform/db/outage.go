package db

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/headland-iac/headland/internal/platform/errs"
)

const (
	unreachable = "the server cannot reach its database"
	// unconfirmed is for a commit with no answer, which alone may have taken effect.
	unconfirmed = "the server lost its database while saving this change, which may or may not have been made"
)

// outage marks an error of the driver that is the database's trouble and not the query's.
func outage(err error) error { return outageOr(err, unreachable) }

// outageOr is outage with other words for a connection that is lost.
func outageOr(err error, lost string) error {
	if err == nil {
		return nil
	}
	o := &errs.Outage{Cause: err}
	switch state, code := sqlState(err), sqliteCode(err); {
	case state == "53100", code == sqlite3.SQLITE_FULL, code == sqlite3.SQLITE_IOERR_SHMSIZE:
		o.Message, o.Full = "the database's disk is full", true
	case code&0xff == sqlite3.SQLITE_IOERR:
		o.Message = "the database's disk is failing"
	case code&0xff == sqlite3.SQLITE_BUSY:
		o.Message = "another process has locked the database"
	case state == "53300":
		o.Message = "the database has no connection to spare"
	case state == "25006":
		o.Message = "the database is read-only, as a standby is"
	case reshaped(err):
		o.Message = "the database has just been upgraded"
	case disconnected(err):
		o.Message = lost
	default:
		return err
	}
	return o
}

func sqlState(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}

func sqliteCode(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code()
	}
	return 0
}

func disconnected(err error) bool {
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return true
	}
	if state := sqlState(err); state != "" {
		return strings.HasPrefix(state, "08") || strings.HasPrefix(state, "57P")
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return false
	}
	_, broken := errors.AsType[*net.OpError](err)
	return broken || errors.Is(err, driver.ErrBadConn) || errors.Is(err, pgconn.ErrConnClosed) || errors.Is(err, io.ErrUnexpectedEOF)
}

// reshaped reports whether a newer server's migration has added a column to the result
// of a prepared statement. That fails once on each connection, which then prepares it anew.
func reshaped(err error) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && e.Code == "0A000" && e.Routine == "RevalidateCachedQuery"
}

// stale reports whether err is that of one connection, so that another may do better.
// After PostgreSQL restarts, each that was idle fails once.
func stale(err error) bool {
	_, refused := errors.AsType[*pgconn.ConnectError](err)
	return err != nil && !refused && (reshaped(err) || disconnected(err))
}

// persist makes a call that changes nothing, and repeats it past the pool's stale connections.
func persist(call func() error) error {
	err := call()
	for tries := 0; stale(err) && tries < postgresConnections; tries++ {
		err = call()
	}
	return outage(err)
}

// read runs a query. In a transaction there is no second try.
func read(r Reader, query func() error) error {
	if _, alone := r.(*DB); alone {
		return persist(query)
	}
	return outage(query())
}
