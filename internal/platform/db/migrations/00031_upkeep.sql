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
