// Package backup looks after an installation's data as a whole: it copies rows and
// blobs to a file and back, checks the two against each other, and collects orphans.
//
// It works on any version of the schema up to the binary's own, and the file is the
// same whichever database and blob store it came from.
package backup

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/headland-iac/headland/internal/buildinfo"
	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/seal"
)

// Installation is the three things that hold a server's data.
type Installation struct {
	DB            *db.DB
	Blobs         blob.Location
	MasterKeyFile string
}

// Report says what was gone through, and what was wrong with it.
type Report struct {
	Rows  int64 `json:"rows"`
	Blobs int64 `json:"blobs"`
	// Bytes is the size of the blobs.
	Bytes    int64     `json:"bytes"`
	Problems []Problem `json:"problems"`
}

// Problem is a fault in the data. Blob is empty if the fault is the database's own.
type Problem struct {
	Table string   `json:"table,omitzero"`
	Row   string   `json:"row,omitzero"`
	Blob  blob.Key `json:"blob,omitzero"`
	Fault string   `json:"fault"`
}

func (p Problem) String() string {
	switch {
	case p.Table == "":
		return p.Fault
	case p.Blob == "":
		return fmt.Sprintf("%s, %s: %s", p.Table, p.Row, p.Fault)
	}
	return fmt.Sprintf("%s, %s: blob %s %s", p.Table, p.Row, p.Blob, p.Fault)
}

// view is an installation at one moment.
type view struct {
	snapshot *db.Snapshot
	keys     *seal.Keys
	store    *blob.Store
	version  int64
	tables   []db.Layout
}

func (in Installation) look(ctx context.Context, work func(view) error) (err error) {
	var v view
	if v.version, err = in.DB.Version(ctx); err != nil {
		return err
	}
	if v.tables, err = db.Schema(ctx, v.version); err != nil {
		return err
	}
	return blob.Hold(ctx, in.DB, func(snapshot *db.Snapshot) error {
		if now, err := in.DB.Version(ctx); err != nil || now != v.version {
			return errs.First(err, errors.New("a server is upgrading the database: try again"))
		}
		// After the snapshot began, so that no rotation has added a key that it needs.
		if v.keys, err = seal.Load(ctx, in.DB, in.MasterKeyFile); err != nil {
			return err
		}
		v.snapshot = snapshot
		if v.store, err = blob.NewStore(in.Blobs, v.keys); err != nil {
			return err
		}
		return work(v)
	})
}

// Write streams a backup to w, while servers go on working. A blob that is damaged or
// missing is a problem in the report and no error: it must not cost the backup of the rest.
func (in Installation) Write(ctx context.Context, w io.Writer) (report Report, err error) {
	err = in.look(ctx, func(v view) error {
		if err := checkStore(ctx, v.snapshot, v.store, blobColumnsIn(v.tables)); err != nil {
			return err
		}
		file := newWriter(w)
		head := header{Format: format, Schema: v.version, Headland: buildinfo.Version(), TakenAt: time.Now().UTC(), Columns: map[string][]string{}}
		for _, table := range v.tables {
			head.Columns[table.Name] = table.Names()
		}
		if err := file.addHeader(head); err != nil {
			return err
		}
		for _, table := range v.tables {
			if err := v.dump(ctx, table, file); err != nil {
				return fmt.Errorf("copying the table %s: %w", table.Name, err)
			}
		}
		if report, err = v.audit(ctx, file); err != nil {
			return err
		}
		return file.finish()
	})
	return report, err
}

func (v view) dump(ctx context.Context, table db.Layout, file *writer) error {
	var lines bytes.Buffer
	part, encoder := 0, json.NewEncoder(&lines)
	flush := func() error {
		defer lines.Reset()
		part++
		return file.addRows(table.Name, part, lines.Bytes())
	}
	err := v.snapshot.Dump(ctx, table, func(row db.Row) error {
		if err := encoder.Encode(row); err != nil || lines.Len() < partSize {
			return err
		}
		return flush()
	})
	if err != nil || lines.Len() == 0 {
		return err
	}
	return flush()
}
