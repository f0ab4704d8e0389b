-- +goose Up
CREATE TABLE policies (
    id TEXT PRIMARY KEY,
    organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
    name TEXT NOT NULL,
    description TEXT NOT NULL,
    query TEXT NOT NULL,
    level TEXT NOT NULL,
    sealed_code BYTEA,
    updated_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX policies_by_name ON policies (organization_id, lower(name));

CREATE TABLE policy_sets (
    id TEXT PRIMARY KEY,
    organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
    name TEXT NOT NULL,
    description TEXT NOT NULL,
    global BOOLEAN NOT NULL,
    overridable BOOLEAN NOT NULL,
    policies_path TEXT NOT NULL,
    repository_id TEXT REFERENCES repositories,
    branch TEXT NOT NULL,
    submodules BOOLEAN NOT NULL,
    synced_commit TEXT NOT NULL,
    current_version_id TEXT NOT NULL,
    newest_version_id TEXT NOT NULL,
    -- The content of the current version. That of earlier ones is not kept.
    sealed_bundle BYTEA,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX policy_sets_by_name ON policy_sets (organization_id, lower(name));
CREATE INDEX policy_sets_by_repository ON policy_sets (repository_id);

-- A row names one policy, workspace or project.
CREATE TABLE policy_set_members (
    set_id TEXT NOT NULL REFERENCES policy_sets ON DELETE CASCADE,
    relation TEXT NOT NULL,
    policy_id TEXT REFERENCES policies ON DELETE CASCADE,
    workspace_id TEXT REFERENCES workspaces ON DELETE CASCADE,
    project_id TEXT REFERENCES projects ON DELETE CASCADE,
    UNIQUE (policy_id, set_id),
    UNIQUE (workspace_id, set_id, relation),
    UNIQUE (project_id, set_id, relation)
);
CREATE INDEX policy_set_members_by_set ON policy_set_members (set_id, relation);

CREATE TABLE policy_set_versions (
    id TEXT PRIMARY KEY,
    set_id TEXT NOT NULL REFERENCES policy_sets ON DELETE CASCADE,
    status TEXT NOT NULL,
    failure TEXT NOT NULL,
    commit_id TEXT NOT NULL,
    digest TEXT NOT NULL,
    policy_count INTEGER NOT NULL,
    created_by_id TEXT NOT NULL,
    created_by_name TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);
CREATE INDEX policy_set_versions_by_set ON policy_set_versions (set_id, created_at);

ALTER TABLE repositories ADD COLUMN policy_trouble TEXT NOT NULL DEFAULT '';
