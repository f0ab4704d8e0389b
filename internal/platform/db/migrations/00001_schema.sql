-- Times are microseconds since the Unix epoch, and 0 means never. Columns named
-- sealed_* are encrypted, and *_blob columns hold keys of the blob store.

-- +goose Up
CREATE TABLE keysets (
    id TEXT PRIMARY KEY,
    sealed_keys BYTEA NOT NULL
);

CREATE TABLE blob_trash (
    prefix TEXT PRIMARY KEY
);

-- No foreign keys: an entry outlives what it describes.
CREATE TABLE audit_events (
    id TEXT PRIMARY KEY,
    organization_id TEXT NOT NULL,
    actor_id TEXT NOT NULL,
    actor_name TEXT NOT NULL,
    address TEXT NOT NULL,
    action TEXT NOT NULL,
    resource_id TEXT NOT NULL,
    detail TEXT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX audit_events_by_organization ON audit_events (organization_id, created_at);

CREATE TABLE users (
    id TEXT PRIMARY KEY,
    username TEXT NOT NULL,
    email TEXT NOT NULL,
    site_admin BOOLEAN NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX users_by_name ON users (lower(username));

CREATE TABLE organizations (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    email TEXT NOT NULL,
    default_engine TEXT NOT NULL,
    default_project_id TEXT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX organizations_by_name ON organizations (lower(name));

CREATE TABLE projects (
    id TEXT PRIMARY KEY,
    organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
    name TEXT NOT NULL,
    description TEXT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX projects_by_name ON projects (organization_id, lower(name));

CREATE TABLE agent_pools (
    id TEXT PRIMARY KEY,
    organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
    name TEXT NOT NULL,
    organization_scoped BOOLEAN NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX agent_pools_by_name ON agent_pools (organization_id, lower(name));

-- A token belongs to a user or to an agent pool.
CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    user_id TEXT REFERENCES users ON DELETE CASCADE,
    agent_pool_id TEXT REFERENCES agent_pools ON DELETE CASCADE,
    description TEXT NOT NULL,
    created_by TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    last_used_at BIGINT NOT NULL
);
CREATE INDEX tokens_by_user ON tokens (user_id);
CREATE INDEX tokens_by_pool ON tokens (agent_pool_id);

-- An agent with no pool is a server's built-in one.
CREATE TABLE agents (
    id TEXT PRIMARY KEY,
    agent_pool_id TEXT REFERENCES agent_pools ON DELETE CASCADE,
    name TEXT NOT NULL,
    profile TEXT NOT NULL,
    address TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    last_seen_at BIGINT NOT NULL,
    exited_at BIGINT NOT NULL
);
CREATE INDEX agents_by_pool ON agents (agent_pool_id, last_seen_at);

CREATE TABLE workspaces (
    id TEXT PRIMARY KEY,
    organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
    project_id TEXT NOT NULL REFERENCES projects DEFERRABLE INITIALLY DEFERRED,
    agent_pool_id TEXT REFERENCES agent_pools DEFERRABLE INITIALLY DEFERRED,
    name TEXT NOT NULL,
    description TEXT NOT NULL,
    execution_mode TEXT NOT NULL,
    engine TEXT NOT NULL,
    engine_version TEXT NOT NULL,
    working_directory TEXT NOT NULL,
    auto_apply BOOLEAN NOT NULL,
    allow_destroy_plan BOOLEAN NOT NULL,
    speculative_enabled BOOLEAN NOT NULL,
    file_triggers_enabled BOOLEAN NOT NULL,
    queue_all_runs BOOLEAN NOT NULL,
    global_remote_state BOOLEAN NOT NULL,
    source_name TEXT NOT NULL,
    source_url TEXT NOT NULL,
    plan_timeout BIGINT NOT NULL,
    apply_timeout BIGINT NOT NULL,
    lock_holder_id TEXT NOT NULL,
    lock_holder_name TEXT NOT NULL,
    lock_reason TEXT NOT NULL,
    current_run_id TEXT NOT NULL,
    current_state_id TEXT NOT NULL,
    resource_count BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX workspaces_by_name ON workspaces (organization_id, lower(name));
CREATE INDEX workspaces_by_project ON workspaces (project_id);
CREATE INDEX workspaces_by_pool ON workspaces (agent_pool_id);

CREATE TABLE workspace_tags (
    workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    id TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (workspace_id, key)
);
CREATE INDEX workspace_tags_by_id ON workspace_tags (id);

CREATE TABLE state_consumers (
    workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    consumer_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    PRIMARY KEY (workspace_id, consumer_id)
);
CREATE INDEX state_consumers_by_consumer ON state_consumers (consumer_id);

-- Each row names one workspace or one project.
CREATE TABLE agent_pool_rules (
    agent_pool_id TEXT NOT NULL REFERENCES agent_pools ON DELETE CASCADE,
    workspace_id TEXT REFERENCES workspaces ON DELETE CASCADE,
    project_id TEXT REFERENCES projects ON DELETE CASCADE,
    allows BOOLEAN NOT NULL
);
CREATE INDEX agent_pool_rules_by_pool ON agent_pool_rules (agent_pool_id);

CREATE TABLE variables (
    id TEXT PRIMARY KEY,
    workspace_id TEXT REFERENCES workspaces ON DELETE CASCADE,
    category TEXT NOT NULL,
    key TEXT NOT NULL,
    sealed_values BYTEA NOT NULL,
    description TEXT NOT NULL,
    hcl BOOLEAN NOT NULL,
    sensitive BOOLEAN NOT NULL,
    apply_only BOOLEAN NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    UNIQUE (workspace_id, category, key)
);

CREATE TABLE configuration_versions (
    id TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    status TEXT NOT NULL,
    error_message TEXT NOT NULL,
    speculative BOOLEAN NOT NULL,
    provisional BOOLEAN NOT NULL,
    auto_queue_runs BOOLEAN NOT NULL,
    source TEXT NOT NULL,
    archive_blob TEXT NOT NULL,
    archive_sha256 TEXT NOT NULL,
    created_by_id TEXT NOT NULL,
    created_by_name TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    finished_at BIGINT NOT NULL
);
CREATE INDEX configuration_versions_by_workspace ON configuration_versions (workspace_id, created_at);

CREATE TABLE state_versions (
    id TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    status TEXT NOT NULL,
    serial BIGINT NOT NULL,
    lineage TEXT NOT NULL,
    md5 TEXT NOT NULL,
    forced BOOLEAN NOT NULL,
    size BIGINT NOT NULL,
    encrypted BOOLEAN NOT NULL,
    format_version BIGINT NOT NULL,
    engine_version TEXT NOT NULL,
    resource_count BIGINT NOT NULL,
    state_blob TEXT NOT NULL,
    json_blob TEXT NOT NULL,
    json_md5 TEXT NOT NULL,
    run_id TEXT NOT NULL,
    created_by_id TEXT NOT NULL,
    created_by_name TEXT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX state_versions_by_workspace ON state_versions (workspace_id, created_at);

CREATE TABLE state_outputs (
    id TEXT PRIMARY KEY,
    state_version_id TEXT NOT NULL REFERENCES state_versions ON DELETE CASCADE,
    name TEXT NOT NULL,
    sensitive BOOLEAN NOT NULL,
    sealed_content BYTEA NOT NULL
);
CREATE INDEX state_outputs_by_version ON state_outputs (state_version_id, name);

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    configuration_version_id TEXT NOT NULL,
    status TEXT NOT NULL,
    status_reason TEXT NOT NULL,
    status_times TEXT NOT NULL,
    message TEXT NOT NULL,
    source TEXT NOT NULL,
    options TEXT NOT NULL,
    plan_only BOOLEAN NOT NULL,
    save_plan BOOLEAN NOT NULL,
    auto_apply BOOLEAN NOT NULL,
    engine TEXT NOT NULL,
    engine_version TEXT NOT NULL,
    working_directory TEXT NOT NULL,
    base_state_id TEXT NOT NULL,
    plan_job_id TEXT NOT NULL,
    has_changes BOOLEAN NOT NULL,
    planned_changes TEXT NOT NULL,
    applied_changes TEXT NOT NULL,
    cancel_requested_at BIGINT NOT NULL,
    force_canceled_at BIGINT NOT NULL,
    created_by_id TEXT NOT NULL,
    confirmed_by_id TEXT NOT NULL,
    apply_followed BOOLEAN NOT NULL DEFAULT FALSE,
    created_at BIGINT NOT NULL,
    finished_at BIGINT NOT NULL
);
CREATE INDEX runs_by_workspace ON runs (workspace_id, created_at);
CREATE INDEX runs_unfinished ON runs (workspace_id, created_at) WHERE finished_at = 0;

-- Apart from runs, so that lists do not read it.
CREATE TABLE run_variables (
    run_id TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    sealed_workspace_values BYTEA NOT NULL,
    sealed_run_values BYTEA NOT NULL
);

CREATE TABLE run_events (
    id TEXT PRIMARY KEY,
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    position BIGINT NOT NULL,
    action TEXT NOT NULL,
    description TEXT NOT NULL,
    actor_id TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    UNIQUE (run_id, position)
);

-- One row for each attempt at a phase.
CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    workspace_id TEXT NOT NULL,
    phase TEXT NOT NULL,
    fence BIGINT NOT NULL,
    status TEXT NOT NULL,
    preferred_agent_id TEXT NOT NULL,
    agent_id TEXT NOT NULL,
    agent_name TEXT NOT NULL,
    token_hash TEXT UNIQUE,
    lease_expires_at BIGINT NOT NULL,
    log_received BIGINT NOT NULL,
    states_received BIGINT NOT NULL,
    last_state_id TEXT NOT NULL,
    ledger_saved BIGINT NOT NULL,
    recoverable_state_id TEXT NOT NULL,
    incomplete BOOLEAN NOT NULL,
    directory TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    reported_at BIGINT NOT NULL,
    UNIQUE (run_id, phase, fence)
);
CREATE INDEX jobs_queued ON jobs (created_at) WHERE status = 'queued';
CREATE INDEX jobs_leased ON jobs (agent_id) WHERE lease_expires_at > 0;

CREATE TABLE job_artifacts (
    job_id TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    name TEXT NOT NULL,
    content_blob TEXT NOT NULL,
    PRIMARY KEY (job_id, name)
);

CREATE TABLE job_ledger (
    job_id TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    position BIGINT NOT NULL,
    sealed_entries BYTEA NOT NULL,
    PRIMARY KEY (job_id, position)
);

-- A chunk is a blob of an agent's output, or a short note of the server's own.
CREATE TABLE log_chunks (
    run_id TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
    phase TEXT NOT NULL,
    end_offset BIGINT NOT NULL,
    size BIGINT NOT NULL,
    content_blob TEXT NOT NULL,
    note TEXT NOT NULL,
    PRIMARY KEY (run_id, phase, end_offset)
);
