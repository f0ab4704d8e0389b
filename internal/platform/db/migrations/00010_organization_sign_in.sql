-- +goose Up
-- In minutes. Zero sets no limit.
ALTER TABLE organizations ADD COLUMN session_timeout BIGINT NOT NULL DEFAULT 0;
ALTER TABLE organizations ADD COLUMN session_remember BIGINT NOT NULL DEFAULT 0;
ALTER TABLE organizations ADD COLUMN user_tokens BOOLEAN NOT NULL DEFAULT TRUE;

ALTER TABLE browser_sessions ADD COLUMN last_seen_at BIGINT NOT NULL DEFAULT 0;
UPDATE browser_sessions SET last_seen_at = created_at;
