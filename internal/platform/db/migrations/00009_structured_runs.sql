-- +goose Up
ALTER TABLE workspaces ADD COLUMN structured_output BOOLEAN NOT NULL DEFAULT FALSE;

-- The errors and warnings that a job reported with its outcome.
CREATE TABLE job_diagnostics (
    job_id TEXT PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
    sealed_diagnostics BYTEA NOT NULL
);
