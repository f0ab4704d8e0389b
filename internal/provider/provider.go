// Package provider names providers and their packages, hashes a package as lock
// files do, and reads the directories in which the CLIs keep packages.
package provider

import (
	"fmt"
	"path"
	"strings"

	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/lazyre"
)

var (
	sourceForm   = lazyre.New(`^[a-z0-9][a-z0-9.-]{0,252}(:[0-9]{1,5})?(/[a-z0-9][a-z0-9_-]{0,63}){2}$`)
	versionForm  = lazyre.New(`^[0-9]{1,10}(\.[0-9]{1,10}){2}(-[0-9A-Za-z.-]{1,64})?(\+[0-9A-Za-z.-]{1,64})?$`)
	platformForm = lazyre.New(`^[a-z0-9]{1,16}_[a-z0-9]{1,16}$`)
)

// Source is a provider's full address, in lower case.
type Source struct{ Host, Namespace, Type string }

// ParseSource reads HOST/NAMESPACE/TYPE.
func ParseSource(text string) (Source, error) {
	lower := strings.ToLower(text)
	if !sourceForm.MatchString(lower) {
		return Source{}, errs.New(errs.Invalid, "%.200q is not a provider's full address, such as registry.opentofu.org/hashicorp/random", text)
	}
	parts := strings.Split(lower, "/")
	return Source{parts[0], parts[1], parts[2]}, nil
}

func (s Source) String() string { return s.Host + "/" + s.Namespace + "/" + s.Type }

// Compare orders sources by their addresses.
func (s Source) Compare(other Source) int { return strings.Compare(s.String(), other.String()) }

// executable is how the name of the provider's program starts.
func (s Source) executable() string { return "terraform-provider-" + s.Type }

// CheckVersion refuses what is not one exact version.
func CheckVersion(version string) error {
	if !versionForm.MatchString(version) {
		return errs.New(errs.Invalid, "%.80q is not a version such as 3.9.0", version)
	}
	return nil
}

// CheckPlatform refuses what is not OS_ARCH.
func CheckPlatform(platform string) error {
	if !platformForm.MatchString(platform) {
		return errs.New(errs.Invalid, "%.40q is not a platform such as linux_amd64", platform)
	}
	return nil
}

// Package is one version of a provider, built for one platform.
type Package struct {
	Source  Source
	Version string
	// Platform is OS_ARCH.
	Platform string
}

// ParsePackage checks the parts of a package's name.
func ParsePackage(source, version, platform string) (Package, error) {
	s, err := ParseSource(source)
	if err := errs.First(err, CheckVersion(version), CheckPlatform(platform)); err != nil {
		return Package{}, err
	}
	return Package{s, version, platform}, nil
}

func (p Package) String() string { return fmt.Sprintf("%s %s for %s", p.Source, p.Version, p.Platform) }

// Pattern is HOST/NAMESPACE/TYPE, in which * stands for any run of characters within a part.
type Pattern string

// UnmarshalText reads a pattern from a flag.
func (p *Pattern) UnmarshalText(text []byte) error {
	*p = Pattern(strings.ToLower(strings.TrimSpace(string(text))))
	if !sourceForm.MatchString(strings.ReplaceAll(string(*p), "*", "0")) {
		return fmt.Errorf("%q is not HOST/NAMESPACE/TYPE, such as registry.opentofu.org/hashicorp/*", text)
	}
	return nil
}

// Matches reports whether the pattern covers a provider.
func (p Pattern) Matches(s Source) bool {
	matches, _ := path.Match(string(p), s.String()) // its only special character is *
	return matches
}
