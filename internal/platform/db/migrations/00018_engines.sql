-- +goose Up
-- The SHA-256 of an engine's executable, which is the same whatever it was packed with.
ALTER TABLE mirror_artifacts ADD COLUMN program_sha256 TEXT NOT NULL DEFAULT '';
-- The build that made a run's plan.
ALTER TABLE runs ADD COLUMN engine_pin TEXT NOT NULL DEFAULT '{}';
