-- +goose Up
CREATE TABLE mirror_artifacts (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    version TEXT NOT NULL,
    platform TEXT NOT NULL,
    archive TEXT NOT NULL,
    size BIGINT NOT NULL,
    sha256 TEXT NOT NULL,
    content_hash TEXT NOT NULL,
    origin TEXT NOT NULL,
    signing_key_id TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    UNIQUE (kind, name, version, platform)
);

-- Why the mirror last failed to supply something. The CLIs show only a status.
CREATE TABLE mirror_problems (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    message TEXT NOT NULL,
    occurred_at BIGINT NOT NULL
);
