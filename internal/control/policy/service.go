// Package policy keeps an organization's OPA policies and their sets, and evaluates
// those that apply to a workspace.
//
// A set holds single policies, or has versions, which are uploaded or come from Git.
// A version that is refused replaces nothing, so the one before it stays in force.
package policy

import (
	"context"
	"regexp"

	"github.com/headland-iac/headland/internal/control/configuration"
	"github.com/headland-iac/headland/internal/control/vcs"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/seal"
	"github.com/headland-iac/headland/internal/policyset"
)

// evaluatorsAtOnce bounds the memory of all child processes together.
const evaluatorsAtOnce = 4

// Config is what an administrator can set.
type Config struct {
	policyset.Limits
	// ScratchDir is where an archive is unpacked while it is read.
	ScratchDir string
}

// Service manages policies and sets.
type Service struct {
	db       *db.DB
	keys     *seal.Keys
	vcs      *vcs.Service
	archives configuration.Limits
	config   Config
	// evaluators has an element for each child process.
	evaluators chan struct{}
}

// NewService returns a Service, which follows no repository until it is told to Follow.
func NewService(database *db.DB, keys *seal.Keys, archives configuration.Limits, config Config) *Service {
	return &Service{db: database, keys: keys, archives: archives, config: config, evaluators: make(chan struct{}, evaluatorsAtOnce)}
}

// inTurn does work that starts a child process.
func (s *Service) inTurn(ctx context.Context, work func() error) error {
	select {
	case s.evaluators <- struct{}{}:
		defer func() { <-s.evaluators }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Service) compile(ctx context.Context, b policyset.Bundle) error {
	return s.inTurn(ctx, func() error { return s.config.Compile(ctx, b) })
}

// Kind is the only kind of policy, by the API's name.
const Kind = "opa"

// checkKind takes a missing kind for OPA, where HCP Terraform takes it for Sentinel.
func checkKind(kind *string) error {
	if kind == nil || *kind == "" || *kind == Kind {
		return nil
	}
	return errs.Field("kind", `%.40q is not supported: Headland evaluates only policies of the kind "opa"`, *kind)
}

var namePattern = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)

func checkName(name string) error {
	switch {
	case name == "":
		return errs.Field("name", "is required")
	case len(name) > 255 || !namePattern.MatchString(name):
		return errs.Field("name", "may have only letters, digits, dots, hyphens and underscores, and at most 255 of them")
	}
	return nil
}
