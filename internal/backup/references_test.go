package backup

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/headland-iac/headland/internal/platform/db"
)

func TestEveryColumnThatNamesBlobsOrIsSealedIsListed(t *testing.T) {
	t.Parallel()
	for _, table := range must(db.Schema(t.Context(), db.Latest())) {
		if _, err := table.NewRow(); err != nil {
			t.Error(err)
		}
		for _, name := range table.Names() {
			if strings.Contains(name, "blob") && !slices.ContainsFunc(blobColumns(), func(c blobColumn) bool { return c.table == table.Name && c.name == name }) {
				t.Errorf("%s.%s is not in blobColumns, so its blobs would be collected as orphans", table.Name, name)
			}
			if strings.HasPrefix(name, "sealed_") && table.Name != "keysets" &&
				!slices.ContainsFunc(sealedColumns(), func(c sealedColumn) bool { return c.table == table.Name && c.name == name }) {
				t.Errorf("%s.%s is not in sealedColumns, so it would not be verified", table.Name, name)
			}
		}
	}
}

// The test above goes by names, so this one holds the code to them.
func TestColumnsThatHoldKeysAreNamedSo(t *testing.T) {
	t.Parallel()
	field, source, found := regexp.MustCompile("blob\\.Key\\S*\\s+`db:\"(\\w+)\""), os.DirFS(".."), 0
	check(fs.WalkDir(source, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") {
			return err
		}
		for _, match := range field.FindAllSubmatch(must(fs.ReadFile(source, path)), -1) {
			found++
			if column := string(match[1]); !strings.HasSuffix(column, "_blob") && path+" "+column != "control/mirror/artifact.go archive" {
				t.Errorf("%s keeps a blob's key in %s, whose name must end in _blob", path, column)
			}
		}
		return nil
	}))
	if found == 0 {
		t.Error("no row type was found")
	}
}
