-- +goose Up
ALTER TABLE organizations ADD COLUMN assessments_enforced BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE workspaces ADD COLUMN assessments_enabled BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE workspaces ADD COLUMN assessment_interval BIGINT NOT NULL DEFAULT 0;

CREATE INDEX runs_by_end ON runs (workspace_id, finished_at);

-- When each workspace is next checked, and the interval by which that was worked out.
CREATE TABLE assessment_turns (
    workspace_id TEXT PRIMARY KEY REFERENCES workspaces ON DELETE CASCADE,
    booked_interval BIGINT NOT NULL,
    due_at BIGINT NOT NULL
);
CREATE INDEX assessment_turns_by_time ON assessment_turns (due_at);

CREATE TABLE assessments (
    id TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    run_id TEXT NOT NULL,
    state_id TEXT NOT NULL,
    status TEXT NOT NULL,
    reason TEXT NOT NULL,
    counts TEXT NOT NULL,
    drift_digest TEXT NOT NULL,
    checks_digest TEXT NOT NULL,
    is_current BOOLEAN NOT NULL,
    troubled BOOLEAN NOT NULL,
    created_at BIGINT NOT NULL,
    finished_at BIGINT NOT NULL
);
CREATE INDEX assessments_by_workspace ON assessments (workspace_id, created_at);
CREATE UNIQUE INDEX assessments_unfinished ON assessments (workspace_id) WHERE finished_at = 0;
CREATE UNIQUE INDEX assessments_current ON assessments (workspace_id) WHERE is_current;
CREATE INDEX assessments_troubled ON assessments (workspace_id) WHERE is_current AND troubled;

-- Apart from assessments, so that lists do not read it.
CREATE TABLE assessment_details (
    assessment_id TEXT PRIMARY KEY REFERENCES assessments ON DELETE CASCADE,
    sealed_details BYTEA NOT NULL
);
