-- +goose Up
ALTER TABLE workspaces ADD COLUMN plugin_directory TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN plugin_directory TEXT NOT NULL DEFAULT '';
