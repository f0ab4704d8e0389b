-- +goose Up
CREATE TABLE registry_modules (
    id TEXT PRIMARY KEY,
    organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
    name TEXT NOT NULL,
    provider TEXT NOT NULL,
    repository_id TEXT REFERENCES repositories,
    synced BOOLEAN NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX registry_modules_by_name ON registry_modules (organization_id, lower(name), provider);
CREATE INDEX registry_modules_by_repository ON registry_modules (repository_id);

CREATE TABLE module_versions (
    id TEXT PRIMARY KEY,
    module_id TEXT NOT NULL REFERENCES registry_modules ON DELETE CASCADE,
    version TEXT NOT NULL,
    status TEXT NOT NULL,
    failure TEXT NOT NULL,
    commit_id TEXT NOT NULL,
    archive_blob TEXT NOT NULL,
    archive_sha256 TEXT NOT NULL,
    created_by_id TEXT NOT NULL,
    created_by_name TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    UNIQUE (module_id, version)
);

-- Apart from the versions, so that listing those reads no README.
CREATE TABLE module_docs (
    version_id TEXT PRIMARY KEY REFERENCES module_versions ON DELETE CASCADE,
    doc TEXT NOT NULL
);

CREATE TABLE gpg_keys (
    id TEXT PRIMARY KEY,
    organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
    key_id TEXT NOT NULL,
    armor TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    UNIQUE (organization_id, key_id)
);

CREATE TABLE registry_providers (
    id TEXT PRIMARY KEY,
    organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
    name TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    UNIQUE (organization_id, name)
);

-- key_id has no foreign key: a deleted version keeps its row, and lets go of its key.
CREATE TABLE provider_versions (
    id TEXT PRIMARY KEY,
    provider_id TEXT NOT NULL REFERENCES registry_providers ON DELETE CASCADE,
    version TEXT NOT NULL,
    key_id TEXT NOT NULL,
    protocols TEXT NOT NULL,
    sums BYTEA,
    signature BYTEA,
    deleted BOOLEAN NOT NULL,
    created_by_id TEXT NOT NULL,
    created_by_name TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    UNIQUE (provider_id, version)
);

CREATE TABLE provider_platforms (
    id TEXT PRIMARY KEY,
    version_id TEXT NOT NULL REFERENCES provider_versions ON DELETE CASCADE,
    os TEXT NOT NULL,
    arch TEXT NOT NULL,
    filename TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    archive_blob TEXT NOT NULL,
    created_by_id TEXT NOT NULL,
    created_by_name TEXT NOT NULL,
    UNIQUE (version_id, os, arch)
);
