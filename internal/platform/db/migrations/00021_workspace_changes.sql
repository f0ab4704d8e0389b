-- +goose Up
-- The change feed. A row outlives its workspace, to tell of the deletion.
CREATE TABLE workspace_changes (
    organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
    project_id TEXT NOT NULL,
    workspace_id TEXT NOT NULL,
    name TEXT NOT NULL,
    -- 0 until a reader of the feed has put the change in line.
    place BIGINT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX workspace_changes_place ON workspace_changes (organization_id, place);
