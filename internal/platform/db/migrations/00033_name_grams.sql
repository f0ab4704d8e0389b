-- +goose Up
-- Every three adjacent characters of each workspace's name, in lower case. See workspace/search.go.
CREATE TABLE name_grams (
    gram TEXT NOT NULL,
    workspace_id TEXT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
    PRIMARY KEY (gram, workspace_id)
);
CREATE INDEX name_grams_by_workspace ON name_grams (workspace_id);

WITH RECURSIVE tails (tail, id) AS (
    SELECT lower(name), id FROM workspaces
    UNION ALL SELECT substr(tail, 2), id FROM tails WHERE length(tail) > 3
)
INSERT INTO name_grams (gram, workspace_id) SELECT DISTINCT substr(tail, 1, 3), id FROM tails;
