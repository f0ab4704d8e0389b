package policy

import (
	"context"
	"io/fs"
	"path"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

// Set is a group of policies, and the workspaces whose plans must pass them.
type Set struct {
	ID             string `db:"id"`
	OrganizationID string `db:"organization_id"`
	Name           string `db:"name" audit:"name"`
	Description    string `db:"description" audit:"description"`
	// Global applies it to every workspace that is not excluded.
	Global      bool `db:"global" audit:"global"`
	Overridable bool `db:"overridable" audit:"overridable"`
	// Path is the directory of policies.hcl in the repository or the archive.
	Path         string `db:"policies_path" audit:"policies-path"`
	RepositoryID db.Ref `db:"repository_id"`
	// Branch is empty for the repository's default.
	Branch     string `db:"branch" audit:"branch"`
	Submodules bool   `db:"submodules" audit:"ingress-submodules"`
	// SyncedCommit is the last that was read with the settings as they are.
	SyncedCommit string `db:"synced_commit"`
	// CurrentVersionID is in force. NewestVersionID differs while it is pending, or if it was refused.
	CurrentVersionID string  `db:"current_version_id"`
	NewestVersionID  string  `db:"newest_version_id"`
	CreatedAt        db.Time `db:"created_at"`
	UpdatedAt        db.Time `db:"updated_at"`

	Organization  string `db:"organization"`
	Repository    string `db:"repository" audit:"vcs-repo"`
	RepositoryURL string `db:"repository_url"`
	TokenID       string `db:"token_id"`
	// Trouble is why the repository could not be read, or else why its newest version was refused.
	Trouble     string `db:"trouble"`
	PolicyCount int    `db:"policy_count"`

	Policies           []string `db:"-" audit:"policies"`
	Workspaces         []string `db:"-" audit:"workspaces"`
	Projects           []string `db:"-" audit:"projects"`
	ExcludedWorkspaces []string `db:"-" audit:"workspace-exclusions"`
	ExcludedProjects   []string `db:"-" audit:"project-exclusions"`
}

var sets = db.NewTable[Set]("policy_sets", `id organization_id name description global overridable policies_path repository_id branch submodules
	synced_commit current_version_id newest_version_id created_at updated_at`)

const selectSets = `SELECT s.id, s.organization_id, s.name, s.description, s.global, s.overridable, s.policies_path, s.repository_id, s.branch,
	s.submodules, s.synced_commit, s.current_version_id, s.newest_version_id, s.created_at, s.updated_at, o.name AS organization,
	coalesce(r.identifier, '') AS repository, coalesce(r.web_url, '') AS repository_url, coalesce(c.token_id, '') AS token_id,
	coalesce(nullif(r.policy_trouble, ''), (SELECT failure FROM policy_set_versions WHERE id = s.newest_version_id), '') AS trouble,
	coalesce((SELECT policy_count FROM policy_set_versions WHERE id = s.current_version_id),
		(SELECT count(policy_id) FROM policy_set_members WHERE set_id = s.id)) AS policy_count
	FROM policy_sets s JOIN organizations o ON o.id = s.organization_id
	LEFT JOIN repositories r ON r.id = s.repository_id LEFT JOIN vcs_connections c ON c.id = r.connection_id`

// Scope is the set as the subject of a permission.
func (s *Set) Scope() access.Scope {
	return access.Scope{OrganizationID: s.OrganizationID, Noun: "policy set", Name: s.ID}
}

// Versioned reports whether its policies come from archives or from Git.
func (s *Set) Versioned() bool { return s.RepositoryID != "" || s.CurrentVersionID != "" }

// SetSettings change a set. A nil field is left alone.
type SetSettings struct {
	Name        *string `json:"name"`
	Kind        *string `json:"kind"`
	Description *string `json:"description"`
	Global      *bool   `json:"global"`
	Overridable *bool   `json:"overridable"`
	Path        *string `json:"policies-path" null:"clears"`

	// Repository disconnects the set if it is there and empty. Its current version then stays in force.
	Repository *RepositorySettings `json:"-"`
	// Members replace those of each relation that is named.
	Members map[Relation][]string `json:"-"`
}

// CreateSet adds a set to an organization.
func (s *Service) CreateSet(ctx context.Context, caller *access.Caller, organization string, settings SetSettings) (*Set, error) {
	o, err := org.Authorize(ctx, s.db, caller, organization, access.ManagePolicies)
	if err != nil {
		return nil, err
	}
	blank := Set{ID: id.New("polset"), OrganizationID: o.ID}
	at, err := s.locate(ctx, &blank, settings.Repository)
	if err != nil {
		return nil, err
	}
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Set, error) {
		blank.CreatedAt = tx.Now
		set, err := s.save(ctx, tx, blank, settings, at, sets.Insert)
		if err != nil {
			return nil, err
		}
		return set, set.record(ctx, tx, caller, "policy-set.create", audit.Changes(&blank, set))
	})
}

// UpdateSet changes a set.
func (s *Service) UpdateSet(ctx context.Context, caller *access.Caller, setID string, settings SetSettings) (*Set, error) {
	seen, err := authorizeSet(ctx, s.db, caller, setID, access.ManagePolicies)
	if err != nil {
		return nil, err
	}
	at, err := s.locate(ctx, seen, settings.Repository)
	if err != nil {
		return nil, err
	}
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Set, error) {
		before, err := editSet(ctx, tx, caller, setID)
		if err != nil {
			return nil, err
		}
		set, err := s.save(ctx, tx, *before, settings, at, sets.Update)
		if err != nil {
			return nil, err
		}
		return set, set.record(ctx, tx, caller, "policy-set.update", audit.Changes(before, set))
	})
}

// save returns the set as it is afterwards.
func (s *Service) save(ctx context.Context, tx *db.Tx, before Set, settings SetSettings, at *workspace.Location,
	write func(context.Context, *db.Tx, *Set) error,
) (*Set, error) {
	set := before
	db.Set(&set.Name, settings.Name)
	db.Set(&set.Description, settings.Description)
	db.Set(&set.Global, settings.Global)
	db.Set(&set.Overridable, settings.Overridable)
	db.Set(&set.Path, settings.Path)
	set.UpdatedAt = tx.Now
	err := errs.First(checkKind(settings.Kind), checkName(set.Name), errs.CheckText("description", set.Description, 4096), errs.CheckText("policies-path", set.Path, 1024))
	if err != nil {
		return nil, err
	}
	if !fs.ValidPath(set.dir()) {
		return nil, errs.Field("policies-path", "must be a directory within the repository or the archive, such as policies/prod")
	}
	if err := s.connect(ctx, tx, &set, &before, settings.Repository, at); err != nil {
		return nil, err
	}
	if err := write(ctx, tx, &set); err != nil {
		return nil, db.Taken(err, "name", set.Name)
	}
	for _, relation := range Relations() {
		if ids, named := settings.Members[relation]; named {
			if err := set.relate(ctx, tx, relation, workspace.Replace, ids); err != nil {
				return nil, err
			}
		}
	}
	return reloadSet(ctx, tx, set.ID)
}

func (s *Set) dir() string { return path.Clean(strings.TrimLeft(s.Path, "/")) }

// DeleteSet removes a set and its versions. The single policies that it holds stay.
func (s *Service) DeleteSet(ctx context.Context, caller *access.Caller, setID string) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		set, err := editSet(ctx, tx, caller, setID)
		if err != nil {
			return err
		}
		return errs.First(tx.Exec(ctx, `DELETE FROM policy_sets WHERE id = $1`, set.ID), set.record(ctx, tx, caller, "policy-set.delete", ""))
	})
}

// Set returns a set.
func (s *Service) Set(ctx context.Context, caller *access.Caller, setID string) (*Set, error) {
	return authorizeSet(ctx, s.db, caller, setID, access.BrowseOrganization)
}

// Sets lists an organization's sets whose names contain search.
func (s *Service) Sets(ctx context.Context, caller *access.Caller, organization, search string, page db.Page) (db.List[Set], error) {
	o, err := org.Authorize(ctx, s.db, caller, organization, access.BrowseOrganization)
	if err != nil {
		return db.List[Set]{}, err
	}
	list, err := db.Paged[Set](ctx, s.db, selectSets, new(db.Filter).Where("s.organization_id = ?", o.ID).Match("s.name", "*"+search+"*"), "lower(s.name)", page)
	if err != nil {
		return list, err
	}
	return list, loadMembers(ctx, s.db, list.Pointers()...)
}

func loadSet(ctx context.Context, r db.Reader, setID string) (*Set, error) {
	set, err := db.Need[Set](ctx, r, "policy set", selectSets+` WHERE s.id = $1`, setID)
	if err != nil {
		return nil, err
	}
	return set, loadMembers(ctx, r, set)
}

func authorizeSet(ctx context.Context, r db.Reader, caller *access.Caller, setID string, p access.Permission) (*Set, error) {
	set, err := loadSet(ctx, r, setID)
	if err != nil {
		return nil, err
	}
	return set, caller.Check(p, set.Scope())
}

func acquireSet(ctx context.Context, tx *db.Tx, setID string) (*Set, error) {
	if err := tx.Lock(ctx, "policy_sets", setID); err != nil {
		return nil, err
	}
	return loadSet(ctx, tx, setID)
}

func editSet(ctx context.Context, tx *db.Tx, caller *access.Caller, setID string) (*Set, error) {
	set, err := acquireSet(ctx, tx, setID)
	if err != nil {
		return nil, err
	}
	return set, caller.Check(access.ManagePolicies, set.Scope())
}

func (s *Set) record(ctx context.Context, tx *db.Tx, caller *access.Caller, action, more string) error {
	return audit.Record(ctx, tx, caller, audit.Entry{OrganizationID: s.OrganizationID, Action: action, ResourceID: s.ID, Detail: audit.About(s.Name, more)})
}
