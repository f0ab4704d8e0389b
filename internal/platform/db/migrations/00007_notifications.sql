-- +goose Up
CREATE TABLE queued_jobs (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    lane TEXT NOT NULL,
    position BIGINT NOT NULL,
    sealed_payload BYTEA NOT NULL,
    attempts INTEGER NOT NULL,
    last_error TEXT NOT NULL,
    leased BOOLEAN NOT NULL DEFAULT FALSE,
    due_at BIGINT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX queued_jobs_by_lane ON queued_jobs (kind, lane, position);
CREATE INDEX queued_jobs_by_due ON queued_jobs (due_at);

CREATE TABLE notification_configurations (
    id TEXT PRIMARY KEY,
    workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    name TEXT NOT NULL,
    destination TEXT NOT NULL,
    enabled BOOLEAN NOT NULL,
    triggers TEXT NOT NULL,
    sealed_endpoint BYTEA NOT NULL,
    email_addresses TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL
);
CREATE INDEX notification_configurations_by_workspace ON notification_configurations (workspace_id);

-- A recipient is a membership, so whoever leaves the organization gets no more mail.
CREATE TABLE notification_recipients (
    configuration_id TEXT NOT NULL REFERENCES notification_configurations ON DELETE CASCADE,
    membership_id TEXT NOT NULL REFERENCES memberships ON DELETE CASCADE,
    PRIMARY KEY (configuration_id, membership_id)
);
CREATE INDEX notification_recipients_by_membership ON notification_recipients (membership_id);

CREATE TABLE notification_attempts (
    id TEXT PRIMARY KEY,
    configuration_id TEXT NOT NULL REFERENCES notification_configurations ON DELETE CASCADE,
    trigger_name TEXT NOT NULL,
    run_id TEXT NOT NULL,
    number INTEGER NOT NULL,
    origin TEXT NOT NULL,
    code INTEGER NOT NULL,
    successful BOOLEAN NOT NULL,
    detail TEXT NOT NULL,
    sent_at BIGINT NOT NULL
);
CREATE INDEX notification_attempts_by_configuration ON notification_attempts (configuration_id, sent_at);
