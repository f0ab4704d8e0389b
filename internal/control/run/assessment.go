package run

// AssessmentSource is the Source of the plan-only runs that check for drift.
const AssessmentSource = "headland-assessment"
