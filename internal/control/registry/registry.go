// Package registry keeps what an organization publishes for its own use.
//
// A version that has been published never changes. It can be deleted, but its
// number is not given out again, so that a number means one content.
package registry

import (
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/vcs"
	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/lazyre"
)

// Service manages the registries. Their blobs are owned by the organization, and go with it.
type Service struct {
	db     *db.DB
	blobs  *blob.Store
	vcs    *vcs.Service
	limits configuration.Limits
	// describing has an element for each archive whose HCL is being parsed.
	describing chan struct{}
}

// NewService returns a Service, which takes part in the syncs of repositories.
func NewService(database *db.DB, blobs *blob.Store, repositories *vcs.Service, limits configuration.Limits) *Service {
	s := &Service{db: database, blobs: blobs, vcs: repositories, limits: limits, describing: make(chan struct{}, describedAtOnce)}
	repositories.OnModuleSync(s.sync)
	return s
}

// Place is where a request says that something belongs. Only one place is served.
type Place struct {
	Registry  string `json:"registry-name"`
	Namespace string `json:"namespace"`
}

func (p Place) check(organization string) error {
	switch {
	case p.Registry != "" && p.Registry != "private":
		return errs.Field("registry-name", `must be "private": Headland keeps no list of what public registries have`)
	case p.Namespace != "" && !strings.EqualFold(p.Namespace, organization):
		return errs.Field("namespace", "must be the organization's name, %s", organization)
	}
	return nil
}

// Build metadata is left out: the engines take 1.0.0+a and 1.0.0+b for one version.
var numberPattern = lazyre.New(`^(0|[1-9]\d{0,17})(\.(0|[1-9]\d{0,17})){2}(-[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?$`)

// parseNumber returns a version's number as the registry spells it, with no v.
func parseNumber(text string) (string, error) {
	number := strings.TrimPrefix(strings.TrimSpace(text), "v")
	if _, err := version.NewSemver(number); err != nil || len(number) > 100 || !numberPattern.MatchString(number) {
		return "", errs.Field("version", "must be a semantic version such as 1.2.0 or 1.2.0-rc.1, not %.100q", text)
	}
	return number, nil
}

// newestFirst compares numbers that parseNumber returned.
func newestFirst(a, b string) int {
	return version.Must(version.NewSemver(b)).Compare(version.Must(version.NewSemver(a)))
}

// latest picks from versions that are in that order.
func latest[V any](published []V, number func(V) string) *V {
	if len(published) == 0 {
		return nil
	}
	return &published[max(0, slices.IndexFunc(published, func(v V) bool { return !strings.Contains(number(v), "-") }))]
}

func errNumberTaken(number, name string) error {
	return errs.Field("version", "%s of %s is already published, and cannot be overwritten: give this one a new number", number, name)
}

func errNumberRetired(number, name string) error {
	return errs.Field("version", "%s of %s was deleted, and its number cannot be used again: give this one a new number", number, name)
}
