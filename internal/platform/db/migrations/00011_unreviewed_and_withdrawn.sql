-- +goose Up
-- The link in an invitation's mail lasts no longer than the membership.
ALTER TABLE tickets ADD COLUMN membership_id TEXT REFERENCES memberships ON DELETE CASCADE;
CREATE INDEX tickets_by_membership ON tickets (membership_id);

ALTER TABLE configuration_versions ADD COLUMN author_may_apply BOOLEAN NOT NULL DEFAULT FALSE;
