package db

import (
	"database/sql"
	"sync/atomic"
	"time"
)

// Stats are one server's use of the database, counted from its start.
type Stats struct {
	// Pools are "reader" and "writer" on SQLite, and "shared" on PostgreSQL.
	Pools        map[string]sql.DBStats
	Transactions int64
	// TransactionTime includes the wait for a connection.
	TransactionTime time.Duration
}

type transactionCount struct{ count, nanoseconds atomic.Int64 }

func (c *transactionCount) add(began time.Time) {
	c.count.Add(1)
	c.nanoseconds.Add(int64(time.Since(began)))
}

// Stats asks nothing of the database.
func (d *DB) Stats() Stats {
	pools := map[string]sql.DBStats{"reader": d.reader.Stats(), "writer": d.writer.Stats()}
	if d.reader == d.writer {
		pools = map[string]sql.DBStats{"shared": pools["reader"]}
	}
	return Stats{Pools: pools, Transactions: d.transactions.count.Load(), TransactionTime: time.Duration(d.transactions.nanoseconds.Load())}
}
