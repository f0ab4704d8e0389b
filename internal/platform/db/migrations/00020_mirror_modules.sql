-- +goose Up
ALTER TABLE mirror_artifacts ADD COLUMN subdirectory TEXT NOT NULL DEFAULT '';
