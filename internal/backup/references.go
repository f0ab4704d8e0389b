package backup

import (
	"cmp"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"slices"

	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
)

// blobColumn is a column that holds keys of blobs.
type blobColumn struct {
	table, name string
	// row is an expression that tells a person which row it is.
	row string
	// md5, sha256 and size are the columns that describe the content, where there are any.
	md5, sha256, size string
	// shared means that many rows may name one blob.
	shared bool
}

// blobColumns must be complete: what it does not lead to is left out of backups, and
// collected as an orphan. Tests hold it against the schema and against the code's row types.
func blobColumns() []blobColumn {
	return []blobColumn{
		{table: "state_versions", name: "state_blob", row: "id || ' of ' || workspace_id", md5: "md5", size: "size"},
		{table: "state_versions", name: "json_blob", row: "id || ' of ' || workspace_id", md5: "json_md5"},
		{table: "commit_archives", name: "archive_blob", row: "commit_id", sha256: "archive_sha256", shared: true},
		{table: "configuration_versions", name: "archive_blob", row: "id", sha256: "archive_sha256", shared: true},
		{table: "job_artifacts", name: "content_blob", row: "name || ' of ' || job_id"},
		{table: "log_chunks", name: "content_blob", row: "phase || ' of ' || run_id", size: "size"},
		{table: "mirror_artifacts", name: "archive", row: "name || ' ' || version", sha256: "sha256", size: "size"},
		{table: "module_versions", name: "archive_blob", row: "id", sha256: "archive_sha256"},
		{table: "provider_platforms", name: "archive_blob", row: "id", sha256: "sha256"},
	}
}

// blobColumnsIn returns those that a schema, which may be an older one, has.
func blobColumnsIn(tables []db.Layout) []blobColumn {
	return slices.DeleteFunc(blobColumns(), func(c blobColumn) bool { return !hasColumn(tables, c.table, c.name) })
}

func hasColumn(tables []db.Layout, table, name string) bool {
	return slices.ContainsFunc(tables, func(l db.Layout) bool { return l.Name == table && slices.Contains(l.Names(), name) })
}

// reference is what one row says of one blob.
type reference struct {
	column   blobColumn
	key      blob.Key
	row, sum string
	// size is negative if the row does not say.
	size int64
}

func (c blobColumn) each(ctx context.Context, snapshot *db.Snapshot, visit func(reference) error) error {
	r := reference{column: c}
	query := fmt.Sprintf(`SELECT %s, %s, %s, %s FROM %s WHERE %[1]s <> ''`, c.name, c.row, cmp.Or(c.md5, c.sha256, "''"), cmp.Or(c.size, "-1"), c.table)
	return snapshot.Each(ctx, query, db.Row{&r.key, &r.row, &r.sum, &r.size}, func() error { return visit(r) })
}

func (r reference) problem(fault string) Problem {
	return Problem{Table: r.column.table, Row: r.row, Blob: r.key, Fault: fault}
}

// examine reads a ciphertext, and returns what is wrong with it, if anything.
func (r reference) examine(store *blob.Store, sealed io.Reader) (fault string) {
	digest := sha256.New()
	if r.column.md5 != "" {
		digest = md5.New()
	}
	var size int64
	plain, err := store.Unseal(r.key, sealed)
	if err == nil {
		size, err = io.Copy(digest, plain)
	}
	switch sum := hex.EncodeToString(digest.Sum(nil)); {
	case err != nil:
		return "is damaged: it cannot be decrypted"
	case r.size >= 0 && size != r.size:
		return fmt.Sprintf("has %d bytes, and its row says %d", size, r.size)
	case r.sum != "" && sum != r.sum:
		return fmt.Sprintf("has the checksum %s, and its row says %s", sum, r.sum)
	}
	return ""
}
