-- +goose Up
-- A set belongs to its project if it has one, and else to its organization.
CREATE TABLE variable_sets (
    id TEXT PRIMARY KEY,
    organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
    project_id TEXT REFERENCES projects ON DELETE CASCADE,
    name TEXT NOT NULL,
    description TEXT NOT NULL,
    global BOOLEAN NOT NULL,
    priority BOOLEAN NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX variable_sets_by_name ON variable_sets (organization_id, lower(name));

-- Each row names one workspace or one project.
CREATE TABLE variable_set_targets (
    set_id TEXT NOT NULL REFERENCES variable_sets ON DELETE CASCADE,
    workspace_id TEXT REFERENCES workspaces ON DELETE CASCADE,
    project_id TEXT REFERENCES projects ON DELETE CASCADE,
    UNIQUE (workspace_id, set_id),
    UNIQUE (project_id, set_id)
);
CREATE INDEX variable_set_targets_by_set ON variable_set_targets (set_id);

ALTER TABLE variables ADD COLUMN set_id TEXT REFERENCES variable_sets ON DELETE CASCADE;
CREATE UNIQUE INDEX variables_by_set ON variables (set_id, category, key);
