package registry

import (
	"context"
	"slices"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/lazyre"
)

// Module is a module, with its versions.
type Module struct {
	ID             string `db:"id"`
	OrganizationID string `db:"organization_id"`
	Name           string `db:"name"`
	Provider       string `db:"provider"`
	// RepositoryID is set if the versions come from tags, and Synced once those have been read.
	RepositoryID db.Ref  `db:"repository_id"`
	Synced       bool    `db:"synced"`
	CreatedAt    db.Time `db:"created_at"`

	Organization string `db:"organization"`
	// The repository and its trouble are told only to those who may publish.
	Repository    string `db:"repository"`
	RepositoryURL string `db:"repository_url"`
	TokenID       string `db:"token_id"`
	// Trouble is why the repository's last sync failed.
	Trouble string `db:"trouble"`
	// Versions has those that are not deleted, newest first.
	Versions []Version `db:"-"`
}

var modules = db.NewTable[Module]("registry_modules", `id organization_id name provider repository_id synced created_at`)

const selectModules = `SELECT m.*, o.name AS organization, coalesce(r.identifier, '') AS repository, coalesce(r.web_url, '') AS repository_url,
	coalesce(r.module_trouble, '') AS trouble, coalesce(c.token_id, '') AS token_id
	FROM registry_modules m JOIN organizations o ON o.id = m.organization_id
	LEFT JOIN repositories r ON r.id = m.repository_id LEFT JOIN vcs_connections c ON c.id = r.connection_id`

// Address names a module.
type Address struct{ Organization, Name, Provider string }

func (a Address) String() string { return a.Organization + "/" + a.Name + "/" + a.Provider }

// Address returns what follows the host in the module's source.
func (m *Module) Address() Address { return Address{m.Organization, m.Name, m.Provider} }

// Scope is what permissions on the module are asked for.
func (m *Module) Scope() access.Scope {
	return access.Scope{OrganizationID: m.OrganizationID, Noun: "module", Name: m.Address().String()}
}

// conceal leaves out what the caller has no need to know.
func (m *Module) conceal(caller *access.Caller) {
	if !caller.Can(access.ManageModules, m.Scope()) {
		m.Repository, m.RepositoryURL, m.TokenID, m.Trouble = "", "", "", ""
	}
}

// Published returns the versions that can be installed, newest first.
func (m *Module) Published() []Version {
	return slices.DeleteFunc(slices.Clone(m.Versions), func(v Version) bool { return v.Status != Published })
}

// Latest returns the newest release, else the newest pre-release, else nil.
func (m *Module) Latest() *Version {
	return latest(m.Published(), func(v Version) string { return v.Number })
}

// ModuleSettings describe a new module.
type ModuleSettings struct {
	Place
	// Name and Provider default to those in a repository's name, terraform-PROVIDER-NAME.
	Name, Provider string
	// Repository is followed through the connection that has TokenID. With neither, versions are uploaded.
	Repository, TokenID string
}

// The engines accept no other names in a source.
var (
	namePattern   = lazyre.New(`^[0-9A-Za-z]([0-9A-Za-z_-]{0,62}[0-9A-Za-z])?$`)
	systemPattern = lazyre.New(`^[0-9a-z]{1,64}$`)
)

func (m *Module) check() error {
	switch {
	case !namePattern.MatchString(m.Name):
		return errs.Field("name", "must be 1 to 64 letters, digits, - and _, with a letter or digit at each end")
	case !systemPattern.MatchString(m.Provider):
		return errs.Field("provider", "must be 1 to 64 lower-case letters and digits, such as aws")
	}
	return nil
}

// CreateModule adds a module with no versions. One from a repository gets them shortly.
func (s *Service) CreateModule(ctx context.Context, caller *access.Caller, organization string, settings ModuleSettings) (*Module, error) {
	o, err := org.Authorize(ctx, s.db, caller, organization, access.ManageModules)
	if err != nil {
		return nil, err
	}
	m := &Module{ID: id.New("mod"), OrganizationID: o.ID, Organization: o.Name, Name: settings.Name, Provider: settings.Provider}
	at, err := s.locate(ctx, m, settings)
	if err := errs.First(settings.check(o.Name), err, m.check()); err != nil {
		return nil, err
	}
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Module, error) {
		if err := s.follow(ctx, tx, m, at); err != nil {
			return nil, err
		}
		m.CreatedAt = tx.Now
		if err := modules.Insert(ctx, tx, m); err != nil {
			return nil, db.Taken(err, "name", m.Name+"/"+m.Provider)
		}
		if err := m.record(ctx, tx, caller, "registry-module.create", m.ID, m.Repository); err != nil {
			return nil, err
		}
		return loadModule(ctx, tx, m.ID)
	})
}

// Module returns a module by its address.
func (s *Service) Module(ctx context.Context, caller *access.Caller, address Address) (*Module, error) {
	return findModule(ctx, s.db, caller, address, access.ReadRegistry)
}

// ModuleByID returns a module by its identifier.
func (s *Service) ModuleByID(ctx context.Context, caller *access.Caller, moduleID string) (*Module, error) {
	m, err := loadModule(ctx, s.db, moduleID)
	if err != nil {
		return nil, err
	}
	m.conceal(caller)
	return m, caller.Check(access.ReadRegistry, m.Scope().As("module", moduleID))
}

// ModuleFilter narrows a list. An empty field passes everything.
type ModuleFilter struct{ Search, Provider string }

// Modules lists an organization's modules by name.
func (s *Service) Modules(ctx context.Context, caller *access.Caller, organization string, filter ModuleFilter, page db.Page) (db.List[Module], error) {
	o, err := org.Authorize(ctx, s.db, caller, organization, access.ReadRegistry)
	if err != nil {
		return db.List[Module]{}, err
	}
	f := new(db.Filter).Where("m.organization_id = ?", o.ID).Match("m.name || '/' || m.provider", "*"+filter.Search+"*")
	if filter.Provider != "" {
		f.Where("m.provider = ?", filter.Provider)
	}
	list, err := db.Paged[Module](ctx, s.db, selectModules, f, "lower(m.name), m.provider", page)
	if err != nil {
		return list, err
	}
	for _, m := range list.Pointers() {
		m.conceal(caller)
	}
	return list, loadVersions(ctx, s.db, list.Pointers()...)
}

// DeleteModule removes a module and its versions. With no provider in the
// address, it removes all the modules of that name.
func (s *Service) DeleteModule(ctx context.Context, caller *access.Caller, address Address) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		found, err := findModules(ctx, tx, caller, address, access.ManageModules)
		if err != nil {
			return err
		}
		for _, m := range found {
			if err := s.removeModule(ctx, tx, caller, &m); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Service) removeModule(ctx context.Context, tx *db.Tx, caller *access.Caller, m *Module) error {
	if err := tx.Lock(ctx, "registry_modules", m.ID); err != nil {
		return err
	}
	archives, err := db.Select[string](ctx, tx, `SELECT archive_blob FROM module_versions WHERE module_id = $1 AND archive_blob <> ''`, m.ID)
	for _, key := range archives {
		err = errs.First(err, blob.Trash(ctx, tx, key))
	}
	err = errs.First(err, tx.Exec(ctx, `DELETE FROM registry_modules WHERE id = $1`, m.ID), m.record(ctx, tx, caller, "registry-module.delete", m.ID, ""))
	if err != nil || m.RepositoryID == "" {
		return err
	}
	return s.vcs.Release(ctx, tx, string(m.RepositoryID))
}

func findModules(ctx context.Context, r db.Reader, caller *access.Caller, address Address, p access.Permission) ([]Module, error) {
	o, err := org.Authorize(ctx, r, caller, address.Organization, p)
	if err != nil {
		return nil, err
	}
	f := new(db.Filter).Where("m.organization_id = ? AND lower(m.name) = lower(?)", o.ID, address.Name)
	if address.Provider != "" {
		f.Where("m.provider = ?", address.Provider)
	}
	found, err := db.All[Module](ctx, r, selectModules, f, "m.id")
	if len(found) == 0 {
		return nil, errs.First(err, errs.Missing("module", address.String()))
	}
	return found, nil
}

func findModule(ctx context.Context, r db.Reader, caller *access.Caller, address Address, p access.Permission) (*Module, error) {
	found, err := findModules(ctx, r, caller, address, p)
	if err != nil {
		return nil, err
	}
	found[0].conceal(caller)
	return &found[0], loadVersions(ctx, r, &found[0])
}

// editModule holds a module, and so its versions, until tx ends.
func editModule(ctx context.Context, tx *db.Tx, caller *access.Caller, address Address) (*Module, error) {
	found, err := findModules(ctx, tx, caller, address, access.ManageModules)
	if err != nil {
		return nil, err
	}
	return acquireModule(ctx, tx, found[0].ID)
}

func acquireModule(ctx context.Context, tx *db.Tx, moduleID string) (*Module, error) {
	if err := tx.Lock(ctx, "registry_modules", moduleID); err != nil {
		return nil, err
	}
	return loadModule(ctx, tx, moduleID)
}

func loadModule(ctx context.Context, r db.Reader, moduleID string) (*Module, error) {
	m, err := db.Need[Module](ctx, r, "module", selectModules+` WHERE m.id = $1`, moduleID)
	if err != nil {
		return nil, err
	}
	return m, loadVersions(ctx, r, m)
}

func loadVersions(ctx context.Context, r db.Reader, all ...*Module) error {
	byID, ids := db.Index(all, func(m *Module) string { return m.ID })
	found, err := db.All[Version](ctx, r, `SELECT * FROM module_versions`, db.In(new(db.Filter).Where("status <> ?", string(deleted)), "module_id", ids), "id")
	slices.SortFunc(found, func(a, b Version) int { return newestFirst(a.Number, b.Number) })
	for _, v := range found {
		byID[v.ModuleID].Versions = append(byID[v.ModuleID].Versions, v)
	}
	return err
}

func (m *Module) record(ctx context.Context, tx *db.Tx, caller *access.Caller, action, resourceID, detail string) error {
	return audit.Record(ctx, tx, caller, audit.Entry{
		OrganizationID: m.OrganizationID, Action: action, ResourceID: resourceID, Detail: audit.About(m.Name+"/"+m.Provider, detail),
	})
}
