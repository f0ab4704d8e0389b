-- +goose Up
ALTER TABLE users ADD COLUMN suspended BOOLEAN NOT NULL DEFAULT FALSE;
CREATE UNIQUE INDEX users_by_email ON users (lower(email)) WHERE email <> '';

ALTER TABLE organizations ADD COLUMN allow_force_delete BOOLEAN NOT NULL DEFAULT FALSE;

CREATE TABLE memberships (
    id TEXT PRIMARY KEY,
    organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
    user_id TEXT NOT NULL REFERENCES users ON DELETE CASCADE,
    status TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    UNIQUE (user_id, organization_id)
);
CREATE INDEX memberships_by_organization ON memberships (organization_id);

CREATE TABLE teams (
    id TEXT PRIMARY KEY,
    organization_id TEXT NOT NULL REFERENCES organizations ON DELETE CASCADE,
    name TEXT NOT NULL,
    visibility TEXT NOT NULL,
    sso_team_id TEXT NOT NULL,
    organization_access TEXT NOT NULL,
    members_manage_tokens BOOLEAN NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE UNIQUE INDEX teams_by_name ON teams (organization_id, lower(name));

CREATE TABLE team_members (
    team_id TEXT NOT NULL REFERENCES teams ON DELETE CASCADE,
    membership_id TEXT NOT NULL REFERENCES memberships ON DELETE CASCADE,
    PRIMARY KEY (team_id, membership_id)
);
CREATE INDEX team_members_by_membership ON team_members (membership_id);

-- Each row names one workspace or one project.
CREATE TABLE team_access (
    id TEXT PRIMARY KEY,
    team_id TEXT NOT NULL REFERENCES teams ON DELETE CASCADE,
    workspace_id TEXT REFERENCES workspaces ON DELETE CASCADE,
    project_id TEXT REFERENCES projects ON DELETE CASCADE,
    level TEXT NOT NULL,
    rights TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    UNIQUE (workspace_id, team_id),
    UNIQUE (project_id, team_id)
);
CREATE INDEX team_access_by_team ON team_access (team_id);

-- A token may also belong to a team or to an organization.
ALTER TABLE tokens ADD COLUMN team_id TEXT REFERENCES teams ON DELETE CASCADE;
ALTER TABLE tokens ADD COLUMN organization_id TEXT REFERENCES organizations ON DELETE CASCADE;
CREATE INDEX tokens_by_team ON tokens (team_id);
CREATE INDEX tokens_by_organization ON tokens (organization_id);

INSERT INTO teams (id, organization_id, name, visibility, sso_team_id, organization_access, members_manage_tokens, created_at)
SELECT 'team-' || substr(id, 5), id, 'owners', 'secret', '', '{}', TRUE, created_at FROM organizations;

CREATE INDEX audit_events_by_time ON audit_events (created_at);
