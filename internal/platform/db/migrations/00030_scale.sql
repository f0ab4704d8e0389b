-- +goose Up
-- Lists sort and filter by copies of what other tables hold, so that an index can
-- give a page without a look at every workspace or run.
ALTER TABLE workspaces ADD COLUMN changed_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE workspaces ADD COLUMN project_name TEXT NOT NULL DEFAULT '';
ALTER TABLE workspaces ADD COLUMN current_run_outcome TEXT NOT NULL DEFAULT '';
UPDATE workspaces SET
    changed_at = coalesce((SELECT s.created_at FROM state_versions s WHERE s.id = workspaces.current_state_id AND s.created_at > workspaces.updated_at), updated_at),
    project_name = (SELECT p.name FROM projects p WHERE p.id = workspaces.project_id),
    current_run_outcome = coalesce((SELECT r.status FROM runs r WHERE r.id = workspaces.current_run_id AND r.finished_at > 0), '');
CREATE INDEX workspaces_by_change ON workspaces (organization_id, changed_at DESC, lower(name), name, id);
CREATE INDEX workspaces_by_project_name ON workspaces (organization_id, lower(project_name), lower(name), name, project_name, id);
CREATE INDEX workspaces_by_outcome ON workspaces (organization_id, current_run_outcome, current_run_id);

-- These hold all that a list shows of their rows.
CREATE INDEX variables_by_workspace ON variables (workspace_id, created_at, id);
CREATE INDEX configuration_versions_lasting ON configuration_versions (workspace_id, status, created_at, id) WHERE NOT speculative AND NOT provisional;

ALTER TABLE runs ADD COLUMN organization_id TEXT NOT NULL DEFAULT '';
UPDATE runs SET organization_id = (SELECT w.organization_id FROM workspaces w WHERE w.id = runs.workspace_id);
CREATE INDEX runs_by_organization ON runs (organization_id, created_at, source, workspace_id);
CREATE INDEX runs_unfinished_by_organization ON runs (organization_id, created_at) WHERE finished_at = 0;
DROP INDEX runs_by_workspace;
CREATE INDEX runs_by_workspace ON runs (workspace_id, created_at, source);

-- When each last had a job claimed. An organization's turn is at the built-in agents,
-- which are all that it shares with others.
CREATE TABLE organization_turns (
    organization_id TEXT PRIMARY KEY REFERENCES organizations ON DELETE CASCADE,
    served_at BIGINT NOT NULL
);
CREATE TABLE workspace_turns (
    workspace_id TEXT PRIMARY KEY REFERENCES workspaces ON DELETE CASCADE,
    served_at BIGINT NOT NULL
);
