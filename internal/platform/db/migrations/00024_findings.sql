-- +goose Up
ALTER TABLE runs ADD COLUMN withheld TEXT NOT NULL DEFAULT '';

CREATE TABLE job_findings (
    job_id TEXT PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    sealed_findings BYTEA NOT NULL
);

-- What the workspace's last good run was made with.
CREATE TABLE good_versions (
    workspace_id TEXT PRIMARY KEY REFERENCES workspaces ON DELETE CASCADE,
    sealed_baseline BYTEA NOT NULL
);
