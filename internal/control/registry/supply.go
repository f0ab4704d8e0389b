package registry

import (
	"context"
	"io"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/provider"
)

const platformPrefix = "provpltfrm"

// SupplyProvider chooses a package of an organization's provider, whatever the host in its source.
func (s *Service) SupplyProvider(ctx context.Context, caller *access.Caller, want provider.Want) (agentproto.Supply, error) {
	p, err := s.Provider(ctx, caller, ProviderAddress{Organization: want.Source.Namespace, Name: want.Source.Type})
	if errs.Is(err, errs.NotFound) {
		return agentproto.Supply{}, errs.New(errs.NotFound, "provider %s is not in the registry of this run's organization, which is the only one that it can read: "+
			"check the source, or publish the provider there", want.Source)
	} else if err != nil {
		return agentproto.Supply{}, err
	}
	var numbers []string
	supplies := map[string]agentproto.Supply{}
	for _, v := range p.Versions {
		for _, b := range v.Uploaded() {
			if b.OS+"_"+b.Arch == want.Platform {
				numbers, supplies[v.Number] = append(numbers, v.Number), agentproto.Supply{ID: b.ID, Version: v.Number, SHA256: b.SHA256}
			}
		}
	}
	if number := want.Choose(numbers); number != "" {
		return supplies[number], nil
	}
	has := "no version"
	if len(numbers) > 0 {
		has = "only " + strings.Join(numbers, ", ")
	}
	return agentproto.Supply{}, errs.New(errs.NotFound, "provider %s is not in the registry of %s, which has %.200s for that platform: publish it there", want, p.Organization, has)
}

// Supplies reports whether an identifier is one that SupplyProvider gives.
func Supplies(supplyID string) bool { return strings.HasPrefix(supplyID, platformPrefix+"-") }

// OpenSupply streams the archive that SupplyProvider chose.
func (s *Service) OpenSupply(ctx context.Context, caller *access.Caller, platformID string) (io.ReadCloser, error) {
	b, err := loadPlatform(ctx, s.db, platformID)
	if err != nil {
		return nil, err
	}
	v, err := loadProviderVersion(ctx, s.db, b.VersionID)
	if err != nil {
		return nil, err
	}
	p, err := loadProvider(ctx, s.db, v.ProviderID)
	if err != nil {
		return nil, err
	}
	if err := caller.Check(access.ReadRegistry, p.Scope().As("provider platform", platformID)); err != nil {
		return nil, err
	}
	if b.Archive == "" {
		return nil, errs.New(errs.NotFound, "%s has not been uploaded", b.Filename)
	}
	return s.blobs.Open(ctx, b.Archive)
}
