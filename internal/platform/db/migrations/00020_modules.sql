-- +goose Up
ALTER TABLE mirror_artifacts ADD COLUMN subdirectory TEXT NOT NULL DEFAULT '';
ALTER TABLE repositories ADD COLUMN module_trouble TEXT NOT NULL DEFAULT '';
