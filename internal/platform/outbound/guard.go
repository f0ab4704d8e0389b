package outbound

import (
	"fmt"
	"net/netip"
	"slices"
)

// Guard keeps users' URLs from reaching what trusts the server's host: its own
// ports, and a cloud's metadata service. Private networks are open, since that
// is where a company's forges and chat servers are.
type Guard struct {
	// Allow lifts the guard from some ranges.
	Allow []netip.Prefix
}

var (
	thisNetwork = netip.MustParsePrefix("0.0.0.0/8")
	nat64       = netip.MustParsePrefix("64:ff9b::/96")
	// metadata lists the services that are not link-local: AWS's and Google's on
	// IPv6, Alibaba's and Azure's.
	metadata = []string{"fd00:ec2::254", "fd00:ec2::23", "fd20:ce::254", "100.100.100.200", "168.63.129.16"}
)

// Check returns a *Refusal if the server may not call an address.
func (g Guard) Check(address netip.Addr) error {
	address = address.WithZone("").Unmap()
	if nat64.Contains(address) {
		bytes := address.As16()
		address = netip.AddrFrom4([4]byte(bytes[12:]))
	}
	kind := guardedKind(address)
	if kind == "" || slices.ContainsFunc(g.Allow, func(p netip.Prefix) bool { return p.Contains(address) }) {
		return nil
	}
	return &Refusal{Address: address, kind: kind}
}

func guardedKind(address netip.Addr) string {
	switch {
	case address.IsLoopback():
		return "a loopback"
	case address.IsLinkLocalUnicast():
		return "a link-local"
	case slices.Contains(metadata, address.String()):
		return "a cloud's metadata"
	case !address.IsGlobalUnicast(), thisNetwork.Contains(address):
		return "a reserved"
	default:
		return ""
	}
}

// Refusal is the error of a call that the guard stopped.
type Refusal struct {
	Address netip.Addr
	kind    string
}

func (r *Refusal) Error() string {
	return fmt.Sprintf("%s is %s address, which Headland calls only if it is started with --outbound-allow %s",
		r.Address, r.kind, netip.PrefixFrom(r.Address, r.Address.BitLen()))
}
