package workspace

import (
	"cmp"
	"time"

	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

const (
	minAssessmentInterval = time.Minute
	maxAssessmentInterval = 366 * 24 * time.Hour
)

// Assessments is whether and how often a workspace is checked for drift.
type Assessments struct {
	// AssessmentsEnabled does not matter in an organization that enforces them.
	AssessmentsEnabled bool `db:"assessments_enabled" audit:"assessments-enabled"`
	// AssessmentInterval is zero for the server's.
	AssessmentInterval time.Duration `db:"assessment_interval" audit:"assessment-interval"`
}

func (s Settings) applyAssessments(a *Assessments) error {
	db.Set(&a.AssessmentsEnabled, s.AssessmentsEnabled)
	if s.AssessmentInterval == nil {
		return nil
	}
	interval, err := time.ParseDuration(cmp.Or(*s.AssessmentInterval, "0"))
	if err != nil || interval != 0 && (interval < minAssessmentInterval || interval > maxAssessmentInterval) {
		return errs.Field("assessment-interval", `must be a duration from a minute to a year, such as "6h", or "" for the server's default, not %.60q`, *s.AssessmentInterval)
	}
	a.AssessmentInterval = interval
	return nil
}
