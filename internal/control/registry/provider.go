package registry

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
)

// Provider is a provider, with its versions and their platforms.
type Provider struct {
	ID             string  `db:"id"`
	OrganizationID string  `db:"organization_id"`
	Name           string  `db:"name"`
	CreatedAt      db.Time `db:"created_at"`

	Organization string `db:"organization"`
	// Versions has those that are not deleted, newest first.
	Versions []ProviderVersion `db:"-"`
}

var providers = db.NewTable[Provider]("registry_providers", `id organization_id name created_at`)

const selectProviders = `SELECT p.*, o.name AS organization FROM registry_providers p JOIN organizations o ON o.id = p.organization_id`

// ProviderAddress names a provider.
type ProviderAddress struct{ Organization, Name string }

// Scope is what permissions on the provider are asked for.
func (p *Provider) Scope() access.Scope {
	return access.Scope{OrganizationID: p.OrganizationID, Noun: "provider", Name: p.Name}
}

// Published returns the versions that can be installed, newest first.
func (p *Provider) Published() []ProviderVersion {
	return slices.DeleteFunc(slices.Clone(p.Versions), func(v ProviderVersion) bool { return len(v.Uploaded()) == 0 })
}

// Latest returns the newest release, else the newest pre-release, else nil.
func (p *Provider) Latest() *ProviderVersion {
	return latest(p.Published(), func(v ProviderVersion) string { return v.Number })
}

// The engines accept no other parts in a provider's source.
var providerPart = regexp.MustCompile(`^[0-9a-z]+(-[0-9a-z]+)*$`)

// CreateProvider adds a provider with no versions.
func (s *Service) CreateProvider(ctx context.Context, caller *access.Caller, address ProviderAddress, place Place) (*Provider, error) {
	return db.Change(ctx, s.db, func(tx *db.Tx) (*Provider, error) {
		o, err := org.Authorize(ctx, tx, caller, address.Organization, access.ManageProviders)
		if err != nil {
			return nil, err
		}
		p := &Provider{ID: id.New("prov"), OrganizationID: o.ID, Organization: o.Name, Name: strings.ToLower(address.Name), CreatedAt: tx.Now}
		if err := errs.First(place.check(o.Name), p.check()); err != nil {
			return nil, err
		}
		if err := providers.Insert(ctx, tx, p); err != nil {
			return nil, db.Taken(err, "name", p.Name)
		}
		return p, p.record(ctx, tx, caller, "registry-provider.create", p.ID, "")
	})
}

func (p *Provider) check() error {
	switch {
	case len(p.Name) > 63 || !providerPart.MatchString(p.Name) || strings.HasPrefix(p.Name, "terraform-"):
		return errs.Field("name", "must be up to 63 letters and digits with single hyphens between, and without terraform-provider-")
	case !providerPart.MatchString(strings.ToLower(p.Organization)):
		return errs.Field("namespace", "cannot be %s: the engines allow only letters, digits and single hyphens there, so rename the organization", p.Organization)
	}
	return nil
}

// Provider returns a provider.
func (s *Service) Provider(ctx context.Context, caller *access.Caller, address ProviderAddress) (*Provider, error) {
	providerID, err := findProvider(ctx, s.db, caller, address, access.ReadRegistry)
	if err != nil {
		return nil, err
	}
	return loadProvider(ctx, s.db, providerID)
}

// Providers lists by name those of an organization whose names contain search.
func (s *Service) Providers(ctx context.Context, caller *access.Caller, organization, search string, page db.Page) (db.List[Provider], error) {
	o, err := org.Authorize(ctx, s.db, caller, organization, access.ReadRegistry)
	if err != nil {
		return db.List[Provider]{}, err
	}
	list, err := db.Paged[Provider](ctx, s.db, selectProviders, new(db.Filter).Where("o.id = ?", o.ID).Match("p.name", "*"+search+"*"), "p.name", page)
	if err != nil {
		return list, err
	}
	return list, loadProviderVersions(ctx, s.db, list.Pointers()...)
}

// DeleteProvider removes a provider and its versions.
func (s *Service) DeleteProvider(ctx context.Context, caller *access.Caller, address ProviderAddress) error {
	return s.editProvider(ctx, caller, address, func(tx *db.Tx, p *Provider) (err error) {
		for _, v := range p.Versions {
			err = errs.First(err, removePlatforms(ctx, tx, v.Platforms...))
		}
		return errs.First(err, tx.Exec(ctx, `DELETE FROM registry_providers WHERE id = $1`, p.ID), p.record(ctx, tx, caller, "registry-provider.delete", p.ID, ""))
	})
}

// editProvider holds a provider, and so its versions and platforms, while work runs.
func (s *Service) editProvider(ctx context.Context, caller *access.Caller, address ProviderAddress, work func(*db.Tx, *Provider) error) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		providerID, err := findProvider(ctx, tx, caller, address, access.ManageProviders)
		if err != nil {
			return err
		}
		p, err := acquireProvider(ctx, tx, providerID)
		if err != nil {
			return err
		}
		return work(tx, p)
	})
}

func findProvider(ctx context.Context, r db.Reader, caller *access.Caller, address ProviderAddress, p access.Permission) (string, error) {
	o, err := org.Authorize(ctx, r, caller, address.Organization, p)
	if err != nil {
		return "", err
	}
	found, err := db.Find[string](ctx, r, `SELECT id FROM registry_providers WHERE organization_id = $1 AND name = $2`, o.ID, strings.ToLower(errs.Scrub(address.Name)))
	if found == nil {
		return "", errs.First(err, errs.Missing("provider", address.Name))
	}
	return *found, nil
}

func acquireProvider(ctx context.Context, tx *db.Tx, providerID string) (*Provider, error) {
	if err := tx.Lock(ctx, "registry_providers", providerID); err != nil {
		return nil, err
	}
	return loadProvider(ctx, tx, providerID)
}

func loadProvider(ctx context.Context, r db.Reader, providerID string) (*Provider, error) {
	p, err := db.Need[Provider](ctx, r, "provider", selectProviders+` WHERE p.id = $1`, providerID)
	if err != nil {
		return nil, err
	}
	return p, loadProviderVersions(ctx, r, p)
}

func loadProviderVersions(ctx context.Context, r db.Reader, all ...*Provider) error {
	byID, ids := db.Index(all, func(p *Provider) string { return p.ID })
	theirs := func() *db.Filter { return db.In(new(db.Filter).Where("NOT v.deleted"), "v.provider_id", ids) }
	found, err := db.All[ProviderVersion](ctx, r, `SELECT v.* FROM provider_versions v`, theirs(), "v.id")
	if err != nil {
		return err
	}
	builds, err := db.All[Platform](ctx, r, `SELECT b.* FROM provider_platforms b JOIN provider_versions v ON v.id = b.version_id`, theirs(), "b.os, b.arch")
	byVersion := map[string][]Platform{}
	for _, b := range builds {
		byVersion[b.VersionID] = append(byVersion[b.VersionID], b)
	}
	slices.SortFunc(found, func(a, b ProviderVersion) int { return newestFirst(a.Number, b.Number) })
	for _, v := range found {
		v.Platforms = byVersion[v.ID]
		byID[v.ProviderID].Versions = append(byID[v.ProviderID].Versions, v)
	}
	return err
}

func (p *Provider) record(ctx context.Context, tx *db.Tx, caller *access.Caller, action, resourceID, detail string) error {
	return audit.Record(ctx, tx, caller, audit.Entry{OrganizationID: p.OrganizationID, Action: action, ResourceID: resourceID, Detail: audit.About(p.Name, detail)})
}
