-- +goose Up
-- A project or workspace that inherits a setting holds a copy of it, which the
-- transaction that changes the original rewrites.
ALTER TABLE organizations ADD COLUMN execution_mode TEXT NOT NULL DEFAULT 'remote';
ALTER TABLE organizations ADD COLUMN agent_pool_id TEXT REFERENCES agent_pools DEFERRABLE INITIALLY DEFERRED;
ALTER TABLE organizations ADD COLUMN aggregate_statuses BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE organizations ADD COLUMN pass_untriggered BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE organizations ADD COLUMN cancel_outdated_plans BOOLEAN NOT NULL DEFAULT TRUE;

ALTER TABLE projects ADD COLUMN execution_mode TEXT NOT NULL DEFAULT 'remote';
ALTER TABLE projects ADD COLUMN agent_pool_id TEXT REFERENCES agent_pools DEFERRABLE INITIALLY DEFERRED;
ALTER TABLE projects ADD COLUMN own_execution BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE projects ADD COLUMN auto_destroy_idle TEXT NOT NULL DEFAULT '';

CREATE TABLE project_tags (
    project_id TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    id TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (project_id, key)
);

ALTER TABLE workspaces ADD COLUMN own_execution BOOLEAN NOT NULL DEFAULT TRUE;
ALTER TABLE workspaces ADD COLUMN source TEXT NOT NULL DEFAULT 'tfe-api';
ALTER TABLE workspaces ADD COLUMN trigger_prefixes TEXT NOT NULL DEFAULT '[]';
ALTER TABLE workspaces ADD COLUMN trigger_patterns TEXT NOT NULL DEFAULT '[]';
ALTER TABLE workspaces ADD COLUMN auto_destroy_inherited BOOLEAN NOT NULL DEFAULT TRUE;
ALTER TABLE workspaces ADD COLUMN auto_destroy_idle TEXT NOT NULL DEFAULT '';
ALTER TABLE workspaces ADD COLUMN auto_destroy_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE workspaces ADD COLUMN auto_destroy_armed BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE workspaces ADD COLUMN auto_destroy_outcome TEXT NOT NULL DEFAULT '';
CREATE INDEX workspaces_to_destroy ON workspaces (auto_destroy_at) WHERE auto_destroy_armed;

-- Such a token of an organization's can only read its audit trail.
ALTER TABLE tokens ADD COLUMN audit_only BOOLEAN NOT NULL DEFAULT FALSE;
