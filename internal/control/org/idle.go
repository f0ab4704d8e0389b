package org

import (
	"strconv"
	"time"

	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/lazyre"
)

// Idle is how long a workspace's state may stay unchanged before its resources
// are destroyed, such as "14d" or "8h". Empty means for ever.
type Idle string

var idlePattern = lazyre.New(`^([1-9][0-9]{0,3})([dh])$`)

// Check refuses text that is no such period.
func (i Idle) Check() error {
	if i != "" && i.Duration() == 0 {
		return errs.Worded("auto-destroy-activity-duration", "Auto destroy activity duration has an incorrect format, we expect up to 4 numeric digits "+
			`and 1 unit ('d' or 'h'): give days or hours such as "14d" or "8h", not %.60q`, i)
	}
	return nil
}

// Duration returns the period, or zero if there is none.
func (i Idle) Duration() time.Duration {
	parts := idlePattern.FindStringSubmatch(string(i))
	if parts == nil {
		return 0
	}
	hours, _ := strconv.Atoi(parts[1]) // the pattern admits only digits
	if parts[2] == "d" {
		hours *= 24
	}
	return time.Duration(hours) * time.Hour
}
