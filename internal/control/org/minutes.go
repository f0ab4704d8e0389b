package org

import "github.com/headland-iac/headland/internal/platform/errs"

// Minutes is a limit on how long a member's browser stays signed in. Zero sets none.
type Minutes int

const (
	// A browser's use is noted only once a minute, and a member must have time to sign in and undo a mistake.
	minMinutes Minutes = 5
	maxMinutes Minutes = 365 * 24 * 60
)

func (m Minutes) check(field string) error {
	if m != 0 && (m < minMinutes || m > maxMinutes) {
		return errs.Field(field, "must be from %d to %d minutes, or null for no limit, not %d", minMinutes, maxMinutes, m)
	}
	return nil
}
