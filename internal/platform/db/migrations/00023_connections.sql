-- +goose Up
CREATE TABLE connections (
    id TEXT PRIMARY KEY,
    organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
    name TEXT NOT NULL,
    sealed_credential BYTEA NOT NULL,
    agent_pool_id TEXT REFERENCES agent_pools ON DELETE SET NULL,
    presented TEXT NOT NULL,
    announced TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,

    check_id TEXT NOT NULL,
    check_status TEXT NOT NULL,
    check_reason TEXT NOT NULL,
    -- No foreign key: a check whose pool is deleted must not pass to the built-in agent.
    check_pool_id TEXT NOT NULL,
    check_agent_id TEXT NOT NULL,
    check_agent_name TEXT NOT NULL,
    check_steps TEXT NOT NULL,
    check_requested_at BIGINT NOT NULL,
    check_deadline BIGINT NOT NULL,
    check_finished_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX connections_by_name ON connections (organization_id, lower(name));
CREATE INDEX connections_checking ON connections (check_pool_id) WHERE check_status = 'checking';

CREATE TABLE connection_attachments (
    connection_id TEXT NOT NULL REFERENCES connections ON DELETE CASCADE,
    workspace_id TEXT REFERENCES workspaces ON DELETE CASCADE,
    project_id TEXT REFERENCES projects ON DELETE CASCADE,
    region TEXT NOT NULL,
    apply_only BOOLEAN NOT NULL,
    created_at BIGINT NOT NULL,
    UNIQUE (workspace_id, connection_id),
    UNIQUE (project_id, connection_id)
);
CREATE INDEX connection_attachments_by_connection ON connection_attachments (connection_id);

-- Where a run's connections led when it was planned. A run that had none has no row.
CREATE TABLE planned_destinations (
    run_id TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    destinations TEXT NOT NULL
);
