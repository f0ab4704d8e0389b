package state

import (
	"context"

	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/lazyre"
)

// Claim is what a writer says of the state that it sends.
type Claim struct {
	Serial  *int64 `json:"serial"`
	MD5     string `json:"md5"`
	Lineage string `json:"lineage"`
	// Force sets aside the rules on lineage and serial, but not the lock.
	Force bool `json:"force"`
}

var md5Pattern = lazyre.New(`^[0-9a-fA-F]{32}$`)

func (c Claim) check() error {
	switch {
	case c.Serial == nil || *c.Serial < 0:
		return errs.Field("serial", "is required, and cannot be negative")
	case !md5Pattern.MatchString(c.MD5):
		return errs.Field("md5", "must be the state file's MD5 in 32 hexadecimal digits, not %.60q", c.MD5)
	}
	return errs.CheckText("lineage", c.Lineage, 255)
}

func checkHolder(w *workspace.Workspace, writerID string) error {
	switch {
	case !w.Locked():
		return errs.New(errs.Conflict, "workspace %s is not locked, and only the holder of its lock may write state: lock it first, and do not pass -lock=false", w.Slug())
	case w.HolderID != writerID:
		return errs.New(errs.Conflict, "workspace %s is locked by %s, and only the holder of its lock may write state: wait for the lock, or force-unlock it",
			w.Slug(), w.Holder())
	}
	return nil
}

// follow checks that next may succeed the workspace's state. If next only
// repeats that state, it returns the version that is repeated.
func follow(ctx context.Context, tx *db.Tx, w *workspace.Workspace, next *Version) (repeated *Version, err error) {
	if w.CurrentStateID == "" {
		return nil, nil
	}
	current, err := Load(ctx, tx, w.CurrentStateID)
	if err != nil {
		return nil, err
	}
	// A file with no lineage must not switch the check off for those after it.
	if next.Lineage == "" && next.Size > 0 {
		next.Lineage = current.Lineage
	}
	switch {
	case next.Forced && next.Lineage != current.Lineage && next.Lineage != "":
		return nil, nil
	case next.Lineage != "" && current.Lineage != "" && next.Lineage != current.Lineage:
		return nil, errs.New(errs.Conflict, "the lineage %q is not that of the workspace's state, %q, so this is the state of something else: "+
			`check the workspace, or to replace its state send "force": true or put its lineage in the file`, next.Lineage, current.Lineage)
	case next.Serial == current.Serial && next.MD5 == current.MD5:
		return current, nil
	case next.Serial <= current.Serial && !next.Forced:
		return nil, errs.New(errs.Conflict, "the serial %d is not above that of the workspace's state, %d: pull the state and make the change again, "+
			`or to overwrite it send "force": true or set the serial in the file to %d`, next.Serial, current.Serial, current.Serial+1)
	}
	return nil, nil
}
