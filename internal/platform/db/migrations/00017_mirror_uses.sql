-- +goose Up
CREATE TABLE mirror_uses (
    artifact_id TEXT NOT NULL REFERENCES mirror_artifacts ON DELETE CASCADE,
    workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    used_at BIGINT NOT NULL,
    PRIMARY KEY (artifact_id, workspace_id)
);
CREATE INDEX mirror_uses_workspace ON mirror_uses (workspace_id);
