-- +goose Up
-- A connection outlives its organization for a moment, since its credential is
-- needed to remove the webhooks.
CREATE TABLE vcs_connections (
    id TEXT PRIMARY KEY,
    organization_id TEXT REFERENCES organizations ON DELETE SET NULL,
    token_id TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL,
    provider TEXT NOT NULL,
    http_url TEXT NOT NULL,
    api_url TEXT NOT NULL,
    organization_scoped BOOLEAN NOT NULL,
    sealed_credential BYTEA NOT NULL,
    revision INTEGER NOT NULL,
    username TEXT NOT NULL,
    known_hosts TEXT NOT NULL,
    has_ssh_key BOOLEAN NOT NULL,
    app_id BIGINT NOT NULL,
    installation_id BIGINT NOT NULL,
    login TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    failure TEXT NOT NULL,
    announced TEXT NOT NULL,
    checked_at BIGINT NOT NULL,
    check_due_at BIGINT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX vcs_connections_by_organization ON vcs_connections (organization_id);

CREATE TABLE vcs_connection_projects (
    connection_id TEXT NOT NULL REFERENCES vcs_connections ON DELETE CASCADE,
    project_id TEXT NOT NULL REFERENCES projects ON DELETE CASCADE,
    PRIMARY KEY (connection_id, project_id)
);
CREATE INDEX vcs_connection_projects_by_project ON vcs_connection_projects (project_id);

CREATE TABLE repositories (
    id TEXT PRIMARY KEY,
    connection_id TEXT NOT NULL REFERENCES vcs_connections,
    identifier TEXT NOT NULL,
    clone_url TEXT NOT NULL,
    web_url TEXT NOT NULL,
    default_branch TEXT NOT NULL,
    sealed_secret BYTEA NOT NULL,
    trouble TEXT NOT NULL,
    hook_url TEXT NOT NULL,
    hook_trouble TEXT NOT NULL,
    hook_due_at BIGINT NOT NULL,
    heard_at BIGINT NOT NULL,
    poll_due_at BIGINT NOT NULL,
    throttled_until BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    UNIQUE (connection_id, identifier)
);

ALTER TABLE workspaces ADD COLUMN repository_id TEXT REFERENCES repositories;
ALTER TABLE workspaces ADD COLUMN repository_spelling TEXT NOT NULL DEFAULT '';
ALTER TABLE workspaces ADD COLUMN branch TEXT NOT NULL DEFAULT '';
ALTER TABLE workspaces ADD COLUMN tag_pattern TEXT NOT NULL DEFAULT '';
ALTER TABLE workspaces ADD COLUMN submodules BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE workspaces ADD COLUMN apply_as_reviewed BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE workspaces ADD COLUMN apply_before_merge BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE workspaces ADD COLUMN seen_commit TEXT NOT NULL DEFAULT '';
ALTER TABLE workspaces ADD COLUMN seen_tags TEXT NOT NULL DEFAULT '';
ALTER TABLE workspaces ADD COLUMN vcs_trouble TEXT NOT NULL DEFAULT '';
ALTER TABLE workspaces ADD COLUMN held_by_request TEXT;
ALTER TABLE workspaces ADD COLUMN held_by_name TEXT NOT NULL DEFAULT '';
CREATE INDEX workspaces_by_repository ON workspaces (repository_id);

-- No foreign key: an archive stays for as long as a configuration version names it.
CREATE TABLE commit_archives (
    archive_blob TEXT PRIMARY KEY,
    archive_sha256 TEXT NOT NULL,
    repository_id TEXT NOT NULL,
    commit_id TEXT NOT NULL,
    submodules BOOLEAN NOT NULL,
    wanted_at BIGINT NOT NULL,
    UNIQUE (repository_id, commit_id, submodules)
);

ALTER TABLE configuration_versions ADD COLUMN commit_id TEXT NOT NULL DEFAULT '';
ALTER TABLE configuration_versions ADD COLUMN ingress TEXT NOT NULL DEFAULT '{}';
CREATE INDEX configuration_versions_by_archive ON configuration_versions (archive_blob);
