-- +goose Up
CREATE TABLE ssh_keys (
    id TEXT PRIMARY KEY,
    organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
    name TEXT NOT NULL,
    sealed_value BYTEA NOT NULL
);
CREATE UNIQUE INDEX ssh_keys_by_name ON ssh_keys (organization_id, lower(name));

ALTER TABLE workspaces ADD COLUMN ssh_key_id TEXT REFERENCES ssh_keys ON DELETE SET NULL;
