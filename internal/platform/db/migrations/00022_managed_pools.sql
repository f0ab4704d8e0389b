-- +goose Up
ALTER TABLE agent_pools ADD COLUMN managed_by TEXT NOT NULL DEFAULT '';

-- By name, since an agent may be retired before it has announced itself.
CREATE TABLE retired_agents (
    agent_pool_id TEXT NOT NULL REFERENCES agent_pools ON DELETE CASCADE,
    name TEXT NOT NULL,
    retired_at BIGINT NOT NULL,
    PRIMARY KEY (agent_pool_id, name)
);

CREATE INDEX jobs_unheard ON jobs (agent_id) WHERE status = 'fenced' AND reported_at = 0;
