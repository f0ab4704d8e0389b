-- +goose Up
CREATE TABLE rollouts (
    id TEXT PRIMARY KEY,
    organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
    repository_id TEXT NOT NULL REFERENCES repositories ON DELETE CASCADE,
    kind TEXT NOT NULL,
    status TEXT NOT NULL,
    commit_id TEXT NOT NULL,
    origin TEXT NOT NULL,
    request_id TEXT NOT NULL,
    base TEXT NOT NULL,
    auto_apply BOOLEAN NOT NULL,
    created_by_id TEXT NOT NULL,
    created_by_name TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    finished_at BIGINT NOT NULL
);
CREATE INDEX rollouts_by_organization ON rollouts (organization_id, created_at);
CREATE INDEX rollouts_by_repository ON rollouts (repository_id, status);
CREATE INDEX rollouts_by_request ON rollouts (request_id);
CREATE INDEX rollouts_by_commit ON rollouts (commit_id);

CREATE TABLE rollout_steps (
    id TEXT PRIMARY KEY,
    rollout_id TEXT NOT NULL REFERENCES rollouts ON DELETE CASCADE,
    workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    position INTEGER NOT NULL,
    sources TEXT NOT NULL,
    triggered BOOLEAN NOT NULL,
    primed BOOLEAN NOT NULL,
    configuration_version_id TEXT NOT NULL,
    caution TEXT NOT NULL,
    reviewed_run_id TEXT NOT NULL,
    run_id TEXT NOT NULL,
    skipped TEXT NOT NULL,
    problem TEXT NOT NULL,
    superseded_by TEXT NOT NULL,
    UNIQUE (rollout_id, workspace_id)
);
CREATE INDEX rollout_steps_by_workspace ON rollout_steps (workspace_id);

ALTER TABLE runs ADD COLUMN rollout_id TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN request_id TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN reviewed_run_id TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN comparison TEXT NOT NULL DEFAULT '';

-- The tags that workspaces have seen, once for all that have seen the same.
CREATE TABLE tag_sets (
    repository_id TEXT NOT NULL REFERENCES repositories ON DELETE CASCADE,
    digest TEXT NOT NULL,
    marks TEXT NOT NULL,
    PRIMARY KEY (repository_id, digest)
);

CREATE TABLE merge_requests (
    id TEXT PRIMARY KEY,
    repository_id TEXT NOT NULL REFERENCES repositories ON DELETE CASCADE,
    number INTEGER NOT NULL,
    title TEXT NOT NULL,
    url TEXT NOT NULL,
    state TEXT NOT NULL,
    head_commit TEXT NOT NULL,
    head_branch TEXT NOT NULL,
    base_commit TEXT NOT NULL,
    base_branch TEXT NOT NULL,
    merged_tree TEXT NOT NULL,
    fork BOOLEAN NOT NULL,
    allowed_commit TEXT NOT NULL,
    landed_in TEXT NOT NULL,
    obstacle TEXT NOT NULL,
    trouble TEXT NOT NULL,
    notice TEXT NOT NULL,
    activity TEXT NOT NULL,
    last_comment_id BIGINT NOT NULL,
    planned_after BIGINT NOT NULL,
    comment_id BIGINT NOT NULL DEFAULT 0,
    comment_digest TEXT NOT NULL DEFAULT ''
);
CREATE INDEX merge_requests_by_repository ON merge_requests (repository_id, state);
CREATE INDEX merge_requests_by_rollout ON merge_requests (landed_in);

-- The plan of each workspace that a request's comment showed last.
CREATE TABLE shown_plans (
    request_id TEXT NOT NULL REFERENCES merge_requests ON DELETE CASCADE,
    workspace_id TEXT NOT NULL REFERENCES workspaces ON DELETE CASCADE,
    run_id TEXT NOT NULL,
    PRIMARY KEY (request_id, workspace_id)
);
CREATE INDEX shown_plans_by_workspace ON shown_plans (workspace_id);

CREATE TABLE plan_excerpts (
    run_id TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    sealed_excerpt BYTEA NOT NULL
);

-- The requests and rollouts of which a forge has yet to hear.
CREATE TABLE due_reports (
    subject_id TEXT PRIMARY KEY,
    repository_id TEXT NOT NULL REFERENCES repositories ON DELETE CASCADE,
    revision INTEGER NOT NULL
);
CREATE INDEX due_reports_by_repository ON due_reports (repository_id);

CREATE TABLE commit_statuses (
    repository_id TEXT NOT NULL REFERENCES repositories ON DELETE CASCADE,
    commit_id TEXT NOT NULL,
    context TEXT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (repository_id, commit_id, context)
);
