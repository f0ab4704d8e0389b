-- +goose Up
CREATE TABLE run_triggers (
    id TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    source_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    created_at BIGINT NOT NULL,
    UNIQUE (source_id, workspace_id)
);
CREATE INDEX run_triggers_by_workspace ON run_triggers (workspace_id);

ALTER TABLE workspaces ADD COLUMN auto_apply_triggered BOOLEAN NOT NULL DEFAULT FALSE;
