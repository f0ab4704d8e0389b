package workspace

import (
	"context"
	"regexp"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/audit"
	"github.com/headland-iac/headland/internal/control/org"
	"github.com/headland-iac/headland/internal/forge"
	"github.com/headland-iac/headland/internal/gitrepo"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
)

// RepositorySettings change what a workspace follows. A nil field is left alone,
// and the zero value disconnects.
type RepositorySettings struct {
	Identifier *string `json:"identifier"`
	TokenID    *string `json:"oauth-token-id"`
	Branch     *string `json:"branch" null:"clears"`
	TagPattern *string `json:"tags-regex" null:"clears"`
	Submodules *bool   `json:"ingress-submodules"`
}

// Location is a repository that was found through a connection.
type Location struct {
	TokenID string
	forge.Repository
}

// Repositories keeps the repositories that workspaces follow.
type Repositories interface {
	// Locate calls another server, so it has no place in a transaction.
	Locate(ctx context.Context, organizationID, projectID, tokenID, identifier string) (*Location, error)
	Attach(ctx context.Context, tx *db.Tx, organizationID string, at *Location) (repositoryID string, err error)
	CheckScope(ctx context.Context, tx *db.Tx, w *Workspace) error
	Wake(ctx context.Context, tx *db.Tx, repositoryID string) error
	Release(ctx context.Context, tx *db.Tx, repositoryID string) error
}

func (s Settings) links() bool { return s.Repository != nil && *s.Repository != RepositorySettings{} }

// locateForNew finds the repository that a new workspace names, for a caller who may create it.
func (s *Service) locateForNew(ctx context.Context, caller *access.Caller, organization string, settings *Settings) error {
	if !settings.links() {
		return nil
	}
	o, err := org.Authorize(ctx, s.db, caller, organization, access.SeeOrganization)
	if err != nil {
		return err
	}
	w := &Workspace{OrganizationID: o.ID, ProjectID: o.DefaultProjectID}
	db.Set(&w.ProjectID, settings.ProjectID)
	if err := checkProject(ctx, s.db, caller, o.ID, w.ProjectID, access.CreateWorkspace); err != nil {
		return err
	}
	return s.locate(ctx, w, settings)
}

// locateForUpdate is locateForNew for a workspace that exists.
func (s *Service) locateForUpdate(ctx context.Context, caller *access.Caller, workspaceID string, settings *Settings) error {
	if !settings.links() {
		return nil
	}
	w, err := Authorize(ctx, s.db, caller, workspaceID, access.ManageWorkspace)
	if err != nil {
		return err
	}
	db.Set(&w.ProjectID, settings.ProjectID)
	return s.locate(ctx, w, settings)
}

// locate asks nothing about a repository that stays the same. Clients repeat it
// in every update, which should not need the forge to be up.
func (s *Service) locate(ctx context.Context, w *Workspace, settings *Settings) (err error) {
	identifier, tokenID := w.Spelling, w.TokenID
	db.Set(&identifier, settings.Repository.Identifier)
	db.Set(&tokenID, settings.Repository.TokenID)
	if settings.spelling = strings.TrimSpace(identifier); !w.Linked() || settings.spelling != w.Spelling || tokenID != w.TokenID {
		settings.location, err = s.repositories.Locate(ctx, w.OrganizationID, w.ProjectID, tokenID, settings.spelling)
	}
	return err
}

// configure is Workspace.configure, and all that follows from it for the repository.
func (s *Service) configure(ctx context.Context, tx *db.Tx, w *Workspace, settings Settings, write func(context.Context, *db.Tx, *Workspace) error) (*Workspace, error) {
	before := *w
	switch {
	case settings.location != nil:
		repositoryID, err := s.repositories.Attach(ctx, tx, w.OrganizationID, settings.location)
		if err != nil {
			return nil, err
		}
		w.RepositoryID, w.Spelling = db.Ref(repositoryID), settings.spelling
	case settings.links() && !w.Linked():
		return nil, errs.New(errs.Conflict, "someone else disconnected the workspace meanwhile: try again")
	case settings.Repository != nil && !settings.links():
		w.Following = Following{}
	}
	if err := settings.applyFollowing(w, &before); err != nil {
		return nil, err
	}
	w, err := w.configure(ctx, tx, settings, write)
	if err != nil {
		return nil, err
	}
	if before.Linked() && before.RepositoryID != w.RepositoryID {
		if err := s.repositories.Release(ctx, tx, string(before.RepositoryID)); err != nil {
			return nil, err
		}
	}
	if err := w.checkFollowing(); err != nil || !w.Linked() || audit.Changes(&before, w) == "" {
		return w, err
	}
	return w, errs.First(s.repositories.CheckScope(ctx, tx, w), s.repositories.Wake(ctx, tx, string(w.RepositoryID)))
}

func (s Settings) applyFollowing(w, before *Workspace) error {
	if s.links() {
		if err := s.Repository.applyTo(&w.Following); err != nil {
			return err
		}
	}
	if w.RepositoryID != before.RepositoryID {
		w.HeldByRequest, w.HeldByName = "", ""
	}
	moves := s.WorkingDirectory != nil && *s.WorkingDirectory != before.WorkingDirectory
	if moves || w.RepositoryID != before.RepositoryID || w.Branch != before.Branch || w.TagPattern != before.TagPattern || w.Submodules != before.Submodules {
		w.Seen, w.SeenTags, w.Trouble = "", "", ""
	}
	db.Set(&w.ApplyBeforeMerge, s.ApplyBeforeMerge)
	db.Set(&w.ApplyAsReviewed, s.ApplyAsReviewed)
	// Either way of applying replaces the other.
	switch always, asReviewed := s.AutoApply != nil && *s.AutoApply, s.ApplyAsReviewed != nil && *s.ApplyAsReviewed; {
	case always && asReviewed:
		return errs.Field("auto-apply-as-reviewed", "cannot be combined with auto-apply, which applies whatever was reviewed: choose one")
	case always:
		w.ApplyAsReviewed = false
	case asReviewed:
		w.AutoApply = false
	}
	return nil
}

// applyTo lets a branch and a tag pattern replace each other.
func (s RepositorySettings) applyTo(f *Following) error {
	var branch, pattern string
	db.Set(&branch, s.Branch)
	db.Set(&pattern, s.TagPattern)
	db.Set(&f.Submodules, s.Submodules)
	if branch = strings.TrimSpace(branch); s.Branch != nil || pattern != "" {
		f.Branch = branch
	}
	if s.TagPattern != nil || branch != "" {
		f.TagPattern = pattern
	}
	if branch != "" && pattern != "" {
		return errs.Field("tags-regex", "cannot be combined with a branch: a workspace follows one or the other")
	}
	if err := gitrepo.CheckRefName(branch); branch != "" && err != nil {
		return errs.Field("branch", "%v", err)
	}
	if _, err := regexp.Compile(pattern); err != nil {
		return errs.Field("tags-regex", "is not valid: %.200v", err)
	}
	return errs.First(errs.CheckText("branch", branch, 255), errs.CheckText("tags-regex", pattern, 1024))
}

// checkFollowing refuses the settings that could have no effect.
func (w *Workspace) checkFollowing() error {
	if w.TagPattern != "" && len(w.TriggerPatterns.V)+len(w.TriggerPrefixes.V) > 0 {
		return errs.Field("tags-regex", "cannot be combined with trigger-patterns or trigger-prefixes: every new tag starts a run")
	}
	const needsRequests = "is about merge requests, so the workspace must follow a branch at GitHub, GitLab, Gitea or Forgejo"
	switch {
	case w.HasRequests():
	case w.ApplyAsReviewed:
		return errs.Field("auto-apply-as-reviewed", needsRequests)
	case w.ApplyBeforeMerge:
		return errs.Field("apply-before-merge", needsRequests)
	}
	return nil
}

// HasRequests reports whether merge requests can concern the workspace.
func (f *Following) HasRequests() bool {
	return f.Linked() && f.Provider != "git" && f.TagPattern == ""
}

func (w *Workspace) checkRemoteIfLinked() error {
	if w.Linked() && w.Mode == Local {
		return errs.Field("execution-mode", `cannot be "local" while workspace %s follows a repository, whose runs need an agent`, w.Name)
	}
	return nil
}
