-- +goose Up
-- The failed attempts to sign in that count against an address, an account or the two together.
CREATE TABLE sign_in_failures (
    id TEXT PRIMARY KEY, -- a keyed hash of who failed
    forgiven_at BIGINT NOT NULL -- when none counts any more
);
