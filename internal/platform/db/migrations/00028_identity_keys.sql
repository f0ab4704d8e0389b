-- +goose Up
CREATE TABLE identity_keys (
    id TEXT PRIMARY KEY,
    public_key BYTEA NOT NULL,
    sealed_key BYTEA NOT NULL,
    created_at BIGINT NOT NULL,
    signs_from BIGINT NOT NULL,
    tokens_end_at BIGINT NOT NULL
);

-- Servers lock this one row to add or remove a key.
CREATE TABLE issuer (id TEXT PRIMARY KEY);
INSERT INTO issuer (id) VALUES ('issuer');
