package registry

import (
	"bytes"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/lazyre"
	"github.com/headland-iac/headland/internal/platform/size"
	"github.com/headland-iac/headland/internal/release"
)

// ProviderVersion is one version of a provider: a signed list of checksums, and the archives that it lists.
type ProviderVersion struct {
	ID            string            `db:"id"`
	ProviderID    string            `db:"provider_id"`
	Number        string            `db:"version"`
	KeyID         string            `db:"key_id"`
	Protocols     db.JSON[[]string] `db:"protocols"`
	Sums          []byte            `db:"sums"`
	Signature     []byte            `db:"signature"`
	Deleted       bool              `db:"deleted"`
	CreatedByID   string            `db:"created_by_id"`
	CreatedByName string            `db:"created_by_name"`
	CreatedAt     db.Time           `db:"created_at"`
	UpdatedAt     db.Time           `db:"updated_at"`

	Platforms []Platform `db:"-"`
}

var providerVersions = db.NewTable[ProviderVersion]("provider_versions",
	`id provider_id version key_id protocols sums signature deleted created_by_id created_by_name created_at updated_at`)

// Signed reports whether the version has both files. They are never stored
// together unless the signature holds, and from then on neither changes.
func (v *ProviderVersion) Signed() bool { return len(v.Sums) > 0 && len(v.Signature) > 0 }

// Version finds one of the provider's versions.
func (p *Provider) Version(number string) (*ProviderVersion, error) {
	for i, v := range p.Versions {
		if v.Number == strings.TrimPrefix(number, "v") {
			return &p.Versions[i], nil
		}
	}
	return nil, errs.New(errs.NotFound, "provider %s has no version %.100q", p.Name, number)
}

// ProviderVersionSettings describe a new version.
type ProviderVersionSettings struct {
	Number    string   `json:"version"`
	KeyID     string   `json:"key-id"`
	Protocols []string `json:"protocols"`
}

var (
	protocolPattern = lazyre.New(`^\d{1,3}(\.\d{1,3})?$`)
	keyIDPattern    = lazyre.New(`^[0-9A-Za-z-]{1,64}$`)
)

// CreateProviderVersion adds a version that awaits its checksums and their
// signature, in place of any that never got both.
func (s *Service) CreateProviderVersion(ctx context.Context, caller *access.Caller, address ProviderAddress, settings ProviderVersionSettings) (v *ProviderVersion, _ error) {
	err := s.editProvider(ctx, caller, address, func(tx *db.Tx, p *Provider) error {
		number, err := parseNumber(settings.Number)
		if err != nil {
			return err
		}
		if len(settings.Protocols) > 10 || slices.ContainsFunc(settings.Protocols, func(text string) bool { return !protocolPattern.MatchString(text) }) {
			return errs.Field("protocols", `must list a few versions of the plugin protocol, such as "5.0" or "6.0"`)
		}
		if !keyIDPattern.MatchString(settings.KeyID) {
			return errs.Field("key-id", "must be the 16 hexadecimal digits of the GPG key that signs the version")
		}
		// As in HCP Terraform, the key may come later, though not after the signature.
		if k, err := acquireKey(ctx, tx, p.OrganizationID, settings.KeyID); err == nil {
			settings.KeyID = k.KeyID
		} else if !errs.Is(err, errs.NotFound) {
			return err
		}
		if err := p.vacate(ctx, tx, number); err != nil {
			return err
		}
		v = &ProviderVersion{
			ID: id.New("provver"), ProviderID: p.ID, Number: number, KeyID: settings.KeyID, Protocols: db.JSON[[]string]{V: append([]string{}, settings.Protocols...)},
			CreatedByID: caller.ID, CreatedByName: caller.Name, CreatedAt: tx.Now, UpdatedAt: tx.Now,
		}
		return errs.First(providerVersions.Insert(ctx, tx, v), p.record(ctx, tx, caller, "registry-provider-version.create", v.ID, v.Number))
	})
	return v, err
}

func (p *Provider) vacate(ctx context.Context, tx *db.Tx, number string) error {
	switch old, err := db.Find[ProviderVersion](ctx, tx, `SELECT * FROM provider_versions WHERE provider_id = $1 AND version = $2`, p.ID, number); {
	case old == nil:
		return err
	case old.Deleted:
		return errNumberRetired(number, p.Name)
	case old.Signed():
		return errNumberTaken(number, p.Name)
	default:
		return tx.Exec(ctx, `DELETE FROM provider_versions WHERE id = $1`, old.ID)
	}
}

// DeleteProviderVersion withdraws a version.
func (s *Service) DeleteProviderVersion(ctx context.Context, caller *access.Caller, address ProviderAddress, number string) error {
	return s.editProvider(ctx, caller, address, func(tx *db.Tx, p *Provider) error {
		v, err := p.Version(number)
		if err != nil {
			return err
		}
		statement := `DELETE FROM provider_versions WHERE id = $1`
		if v.Signed() {
			statement = `UPDATE provider_versions SET deleted = TRUE WHERE id = $1`
		}
		return errs.First(removePlatforms(ctx, tx, v.Platforms...), tx.Exec(ctx, statement, v.ID),
			p.record(ctx, tx, caller, "registry-provider-version.delete", v.ID, v.Number))
	})
}

// Paper is one of the two files that vouch for a version's archives.
type Paper string

// The papers, by the names that they usually have.
const (
	Sums      Paper = "SHA256SUMS"
	Signature Paper = "SHA256SUMS.sig"
)

const maxPaper = 64 * size.KB

func (v *ProviderVersion) paper(which Paper) *[]byte {
	if which == Sums {
		return &v.Sums
	}
	return &v.Signature
}

func loadProviderVersion(ctx context.Context, r db.Reader, versionID string) (*ProviderVersion, error) {
	return db.Need[ProviderVersion](ctx, r, "provider version", `SELECT * FROM provider_versions WHERE id = $1 AND NOT deleted`, versionID)
}

// acquireProviderVersion holds a version's provider until tx ends.
func acquireProviderVersion(ctx context.Context, tx *db.Tx, versionID string) (*Provider, *ProviderVersion, error) {
	v, err := loadProviderVersion(ctx, tx, versionID)
	if err != nil {
		return nil, nil, err
	}
	p, err := acquireProvider(ctx, tx, v.ProviderID)
	if err != nil {
		return nil, nil, err
	}
	v, err = loadProviderVersion(ctx, tx, versionID)
	return p, v, err
}

// ReadPaper returns a file of a version. Whoever holds its signed URL may call it.
func (s *Service) ReadPaper(ctx context.Context, versionID string, which Paper) (io.ReadCloser, error) {
	v, err := loadProviderVersion(ctx, s.db, versionID)
	if err != nil {
		return nil, err
	}
	return io.NopCloser(bytes.NewReader(*v.paper(which))), nil
}

// UploadPaper stores a file of a version. Whoever holds its signed URL may call
// it. The two come in either order, and the second is refused unless they agree.
func (s *Service) UploadPaper(ctx context.Context, versionID, fromAddress string, which Paper, body io.Reader) error {
	content, err := io.ReadAll(maxPaper.Limit(body, string(which)))
	if err != nil {
		return err
	}
	if err := which.check(content); err != nil {
		return err
	}
	return s.db.Write(ctx, func(tx *db.Tx) error {
		p, v, err := acquireProviderVersion(ctx, tx, versionID)
		switch {
		case err != nil, bytes.Equal(*v.paper(which), content):
			return err
		case v.Signed():
			return errs.New(errs.Conflict, "version %s of %s is already signed, and cannot be overwritten: create a new version", v.Number, p.Name)
		}
		if *v.paper(which), v.UpdatedAt = content, tx.Now; !v.Signed() {
			return providerVersions.Update(ctx, tx, v)
		}
		if err := p.verify(ctx, tx, v); err != nil {
			return err
		}
		author := &access.Caller{ID: v.CreatedByID, Name: v.CreatedByName, Address: fromAddress}
		return errs.First(providerVersions.Update(ctx, tx, v), p.record(ctx, tx, author, "registry-provider-version.sign", v.ID, v.Number+", key "+v.KeyID))
	})
}

func (which Paper) check(content []byte) error {
	if len(content) == 0 {
		return errs.New(errs.Invalid, "%s is empty", which)
	}
	if which != Sums {
		return nil
	}
	if _, err := release.ParseSums(content); err != nil {
		return errs.New(errs.Invalid, "%s was refused: %s", which, errs.Scrub(err.Error()))
	}
	// What is signed cannot be mended, and the engines would not find a checksum in it.
	if bytes.HasPrefix(content, []byte("\uFEFF")) || bytes.Contains(content, []byte(" *")) {
		return errs.New(errs.Invalid, "%s has a byte order mark or a * before a name, which the engines cannot read: write it with `sha256sum --text`", which)
	}
	return nil
}

func (p *Provider) verify(ctx context.Context, tx *db.Tx, v *ProviderVersion) error {
	k, err := acquireKey(ctx, tx, p.OrganizationID, v.KeyID)
	if errs.Is(err, errs.NotFound) {
		return errs.New(errs.Invalid, "the version's key-id, %s, is not that of one of the organization's GPG keys: add the key, or create the version anew", v.KeyID)
	} else if err != nil {
		return err
	}
	v.KeyID = k.KeyID
	key, err := release.ParseKey(k.Armor)
	if err != nil {
		return err
	}
	if _, err := release.Verify(v.Sums, v.Signature, key); err != nil {
		return errs.New(errs.Invalid, "%s is not signed by key %s: %v", Sums, v.KeyID, err)
	}
	return nil
}
