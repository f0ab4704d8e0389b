package provider

import (
	"github.com/apparentlymart/go-versions/versions"
	"github.com/apparentlymart/go-versions/versions/constraints"

	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/lazyre"
)

// longNumber is what the parsers of versions panic at.
var longNumber = lazyre.New(`[0-9]{19}`)

// Newest returns the version that the engines would choose among some, or "" if none meets all of wanted.
// A prerelease is chosen only if a constraint names it exactly.
func Newest(among, wanted []string) (newest string, _ error) {
	var all constraints.IntersectionSpec
	for _, text := range wanted {
		if longNumber.MatchString(text) {
			return "", errs.New(errs.Invalid, "%.100q is not a version constraint: a number in it is too long", text)
		}
		parsed, err := constraints.ParseRubyStyleMulti(text)
		if err != nil {
			return "", errs.New(errs.Invalid, "%.100q is not a version constraint: %v", text, err)
		}
		all = append(all, parsed...)
	}
	allowed, best := versions.MeetingConstraints(all), versions.Unspecified
	for _, text := range among {
		if longNumber.MatchString(text) {
			continue
		}
		if v, err := versions.ParseVersion(text); err == nil && allowed.Has(v) && (newest == "" || v.GreaterThan(best)) {
			newest, best = text, v
		}
	}
	return newest, nil
}
