package db

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Option changes how a database is opened.
type Option int

// Unmigrated leaves the schema as it is, for whoever copies a database under an older server.
const Unmigrated Option = iota

// Latest returns the newest version of the schema that this binary knows.
func Latest() int64 {
	files, _ := migrations.ReadDir("migrations") // they are embedded, and come sorted
	number, _, _ := strings.Cut(files[len(files)-1].Name(), "_")
	version, _ := strconv.ParseInt(number, 10, 64)
	return version
}

// Version returns that of the schema, which is 0 in a new database. It writes nothing.
func (d *DB) Version(ctx context.Context) (version int64, err error) {
	begun := `SELECT count(*) > 0 FROM sqlite_schema WHERE name = 'goose_db_version'`
	if d.postgres {
		begun = `SELECT to_regclass('goose_db_version') IS NOT NULL`
	}
	var found bool
	if err := d.writer.GetContext(ctx, &found, begun); err != nil || !found {
		return 0, err
	}
	err = d.writer.GetContext(ctx, &version, `SELECT coalesce(max(version_id), 0) FROM goose_db_version`)
	return version, err
}

func (d *DB) refuseNewer(ctx context.Context) error {
	stored, err := d.Version(ctx)
	if err == nil && stored > Latest() {
		return fmt.Errorf("its schema is version %d and this Headland knows only %d: run the newer Headland that wrote it, "+
			"or restore a backup from before the upgrade", stored, Latest())
	}
	return err
}

// Migrate brings the schema up to a version.
func (d *DB) Migrate(ctx context.Context, version int64) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	dialect, options := goose.DialectSQLite3, []goose.ProviderOption(nil)
	if d.postgres {
		locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
		if err != nil {
			return err
		}
		dialect, options = goose.DialectPostgres, append(options, goose.WithSessionLocker(locker))
	}
	provider, err := goose.NewProvider(dialect, d.writer.DB.DB, files, options...)
	if err != nil {
		return err
	}
	if _, err := provider.UpTo(ctx, version); err != nil {
		return err
	}
	return d.refuseNewer(ctx) // a newer server may have had the lock first
}
