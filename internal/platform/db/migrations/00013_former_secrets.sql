-- +goose Up
-- The sensitive values that a workspace's applies were given, which its states may still hold.
CREATE TABLE applied_secrets (
    workspace_id TEXT PRIMARY KEY REFERENCES workspaces ON DELETE CASCADE,
    sealed_values BYTEA NOT NULL
);
