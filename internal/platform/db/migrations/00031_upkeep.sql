-- +goose Up
-- While a hold lasts, the trash is not emptied.
CREATE TABLE blob_holds (
    id         TEXT PRIMARY KEY,
    expires_at BIGINT NOT NULL
);

-- One for each day on which orphans were looked for. The blob store has an object of
-- the same name, so a copy of this database that shares the store gives itself away.
CREATE TABLE blob_witnesses (
    day  BIGINT PRIMARY KEY,
    name TEXT NOT NULL
);

ALTER TABLE runs ADD COLUMN log_removed_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN plan_removed_at BIGINT NOT NULL DEFAULT 0;
CREATE INDEX runs_with_log ON runs (finished_at) WHERE log_removed_at = 0;
CREATE INDEX runs_with_plan ON runs (finished_at) WHERE plan_removed_at = 0;

ALTER TABLE commit_statuses ADD COLUMN posted_at BIGINT NOT NULL DEFAULT 0;
