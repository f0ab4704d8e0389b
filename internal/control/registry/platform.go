package registry

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/lazyre"
	"github.com/headland-iac/headland/internal/release"
)

// Build says which file of a version is for which machines.
type Build struct {
	OS       string `db:"os" json:"os"`
	Arch     string `db:"arch" json:"arch"`
	Filename string `db:"filename" json:"filename"`
	SHA256   string `db:"sha256" json:"shasum"`
}

// Platform is a Build, and its archive once that is uploaded.
type Platform struct {
	Build
	ID            string   `db:"id"`
	VersionID     string   `db:"version_id"`
	Archive       blob.Key `db:"archive_blob"`
	CreatedByID   string   `db:"created_by_id"`
	CreatedByName string   `db:"created_by_name"`
}

var platforms = db.NewTable[Platform]("provider_platforms", `id version_id os arch filename sha256 archive_blob created_by_id created_by_name`)

// Uploaded returns the platforms on which the version can be installed.
func (v *ProviderVersion) Uploaded() []Platform {
	return slices.DeleteFunc(slices.Clone(v.Platforms), func(b Platform) bool { return b.Archive == "" })
}

// Platform finds one of the version's platforms.
func (v *ProviderVersion) Platform(os, arch string) (*Platform, error) {
	for i, b := range v.Platforms {
		if b.OS == os && b.Arch == arch {
			return &v.Platforms[i], nil
		}
	}
	return nil, errs.New(errs.NotFound, "version %s has no platform %.100q", v.Number, os+"_"+arch)
}

var (
	filenamePattern = lazyre.New(`^[\w.-]{1,200}_([0-9a-z]+)_([0-9a-z]+)\.zip$`)
	sumPattern      = lazyre.New(`^[0-9a-f]{64}$`)
)

// check ties a file to its platform by its name, which is signed.
func (b Build) check() error {
	switch parts := filenamePattern.FindStringSubmatch(b.Filename); {
	case parts == nil || parts[1] != b.OS || parts[2] != b.Arch:
		return errs.Field("filename", "must end in the os and the arch, as terraform-provider-dns_1.0.0_linux_amd64.zip does")
	case !sumPattern.MatchString(b.SHA256):
		return errs.Field("shasum", "must be the 64 hexadecimal digits of the file's SHA-256")
	}
	return nil
}

// vouch refuses a build that a signed version does not list.
func (v *ProviderVersion) vouch(b Build) error {
	sums, err := release.ParseSums(v.Sums)
	switch listed := sums[b.Filename]; {
	case err != nil:
		return err
	case listed == "":
		return errs.Field("filename", "%s is not in the signed %s", b.Filename, Sums)
	case listed != b.SHA256:
		return errs.Field("shasum", "is %s, but the signed %s has %s for %s", b.SHA256, Sums, listed, b.Filename)
	}
	return nil
}

// CreatePlatform adds a platform that awaits its archive, in place of any that never got one.
func (s *Service) CreatePlatform(ctx context.Context, caller *access.Caller, address ProviderAddress, number string, build Build) (b *Platform, _ error) {
	build.SHA256 = strings.ToLower(build.SHA256)
	err := s.editProvider(ctx, caller, address, func(tx *db.Tx, p *Provider) error {
		v, err := p.Version(number)
		if err := errs.First(err, build.check()); err != nil {
			return err
		}
		if v.Signed() {
			if err := v.vouch(build); err != nil {
				return err
			}
		}
		if old, missing := v.Platform(build.OS, build.Arch); missing == nil {
			if old.Archive != "" {
				return errs.New(errs.Invalid, "%s is already published, and cannot be overwritten", old.Filename)
			}
			err = removePlatforms(ctx, tx, *old)
		}
		b = &Platform{Build: build, ID: id.New(platformPrefix), VersionID: v.ID, CreatedByID: caller.ID, CreatedByName: caller.Name}
		return errs.First(err, platforms.Insert(ctx, tx, b), p.record(ctx, tx, caller, "registry-provider-platform.create", b.ID, b.Filename))
	})
	return b, err
}

// DeletePlatform withdraws one archive. Only what the signed checksums list can take its place.
func (s *Service) DeletePlatform(ctx context.Context, caller *access.Caller, address ProviderAddress, number, os, arch string) error {
	return s.editProvider(ctx, caller, address, func(tx *db.Tx, p *Provider) error {
		v, err := p.Version(number)
		if err != nil {
			return err
		}
		b, err := v.Platform(os, arch)
		if err != nil {
			return err
		}
		return errs.First(removePlatforms(ctx, tx, *b), p.record(ctx, tx, caller, "registry-provider-platform.delete", b.ID, b.Filename))
	})
}

func removePlatforms(ctx context.Context, tx *db.Tx, all ...Platform) (err error) {
	for _, b := range all {
		if b.Archive != "" {
			err = errs.First(err, blob.Trash(ctx, tx, string(b.Archive)))
		}
		err = errs.First(err, tx.Exec(ctx, `DELETE FROM provider_platforms WHERE id = $1`, b.ID))
	}
	return err
}

func loadPlatform(ctx context.Context, r db.Reader, platformID string) (*Platform, error) {
	return db.Need[Platform](ctx, r, "provider platform", `SELECT * FROM provider_platforms WHERE id = $1`, platformID)
}

// OpenPlatform streams a platform's archive. Whoever holds its signed URL may call it.
func (s *Service) OpenPlatform(ctx context.Context, platformID string) (io.ReadCloser, error) {
	b, err := loadPlatform(ctx, s.db, platformID)
	if err != nil {
		return nil, err
	}
	return s.blobs.Open(ctx, b.Archive)
}

// UploadPlatform publishes an archive, if it is the one that was signed for.
// Whoever holds its signed URL may call it.
func (s *Service) UploadPlatform(ctx context.Context, platformID, fromAddress string, content io.Reader) error {
	b, err := loadPlatform(ctx, s.db, platformID)
	if err != nil {
		return err
	}
	key, err := s.receiveBuild(ctx, b, content)
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx) // a client that leaves now must not strand the blob
	err = s.db.Write(ctx, func(tx *db.Tx) error {
		p, _, err := acquireProviderVersion(ctx, tx, b.VersionID)
		if err != nil {
			return err
		}
		now, err := loadPlatform(ctx, tx, platformID)
		if err != nil {
			return err
		}
		if b = now; b.Archive != "" { // the same content came before
			return nil
		}
		b.Archive = key
		author := &access.Caller{ID: b.CreatedByID, Name: b.CreatedByName, Address: fromAddress}
		return errs.First(platforms.Update(ctx, tx, b), p.record(ctx, tx, author, "registry-provider-platform.publish", b.ID, b.Filename))
	})
	if b.Archive != key {
		s.blobs.Abandon(ctx, key)
	}
	return err
}

func (s *Service) receiveBuild(ctx context.Context, b *Platform, content io.Reader) (blob.Key, error) {
	v, err := loadProviderVersion(ctx, s.db, b.VersionID)
	if err != nil {
		return "", err
	}
	if !v.Signed() {
		return "", errs.New(errs.Conflict, "version %s is not signed yet: upload its %s and %s first", v.Number, Sums, Signature)
	}
	p, err := loadProvider(ctx, s.db, v.ProviderID)
	if err := errs.First(err, v.vouch(b.Build)); err != nil {
		return "", err
	}
	return s.blobs.PutChecked(ctx, p.OrganizationID, content, func(r io.Reader) error {
		hash := sha256.New()
		if _, err := io.Copy(hash, r); err != nil {
			return err
		}
		if sum := hex.EncodeToString(hash.Sum(nil)); sum != b.SHA256 {
			return errs.New(errs.Invalid, "the upload has the SHA-256 %s, but %s was signed with %s: it is another file, or was cut short", sum, b.Filename, b.SHA256)
		}
		return nil
	})
}
