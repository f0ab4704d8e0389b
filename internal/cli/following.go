package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/cli/console"
	"github.com/headland-iac/headland/internal/client"
)

// followingFlags tie a workspace to a repository.
type followingFlags struct {
	Repo                string   `group:"Repository" placeholder:"PATH" help:"The repository to follow, such as acme/infra."`
	Connection          string   `group:"Repository" placeholder:"NAME" help:"The Git connection that reaches it, if there are several."`
	Branch              *string  `group:"Repository" xor:"follow" placeholder:"NAME" help:"The branch to follow. Empty means the repository's default."`
	TagsRegex           *string  `group:"Repository" xor:"follow" placeholder:"REGEX" help:"Follow the new tags that match, in place of a branch."`
	Submodules          *bool    `group:"Repository" negatable:"" help:"Include submodules."`
	RunAtOnce           *bool    `group:"Repository" negatable:"" help:"Start a run from the first fetch, and not only from the next commit."`
	TriggerPattern      []string `group:"Repository" sep:"none" placeholder:"GLOB" help:"Run only when files that match change. Empty means the working directory and its local modules."`
	FileTriggers        *bool    `group:"Repository" negatable:"" help:"Pass over commits that change nothing of the workspace's."`
	PlanRequests        *bool    `group:"Repository" negatable:"" help:"Plan merge requests."`
	AutoApplyAsReviewed *bool    `group:"Repository" negatable:"" help:"Apply a merged change if its plan is the one that its request showed."`
	ApplyBeforeMerge    *bool    `group:"Repository" negatable:"" help:"Let a comment on an approved request apply it."`
}

// following keeps the connection of a workspace that is linked, unless another is named.
func (f followingFlags) following(ctx context.Context, server *client.Client, organization string, linked bool) (s client.FollowingSettings, err error) {
	s = client.FollowingSettings{
		RunAtOnce: f.RunAtOnce, FileTriggers: f.FileTriggers, PlansRequests: f.PlanRequests,
		ApplyAsReviewed: f.AutoApplyAsReviewed, ApplyBeforeMerge: f.ApplyBeforeMerge,
	}
	if f.TriggerPattern != nil {
		s.TriggerPatterns = new(slices.DeleteFunc(f.TriggerPattern, func(pattern string) bool { return pattern == "" }))
	}
	repository := client.RepositorySettings{Identifier: f.Repo, Branch: f.Branch, TagPattern: f.TagsRegex, Submodules: f.Submodules}
	switch {
	case repository == client.RepositorySettings{} && f.Connection == "":
		return s, nil
	case !linked && f.Repo == "":
		return s, errors.New("the workspace follows no repository yet: name one with --repo")
	case !linked || f.Connection != "":
		repository.TokenID, err = findConnection(ctx, server, organization, f.Connection)
	}
	if f.Branch != nil {
		repository.TagPattern = new("")
	}
	s.Repository = &repository
	return s, err
}

// findConnection returns the token of the connection that has a name or an
// identifier, or of the only one.
func findConnection(ctx context.Context, server *client.Client, organization, name string) (string, error) {
	all, err := server.GitConnections(ctx, organization)
	if err != nil {
		return "", err
	}
	var tokenIDs, known []string
	for _, c := range all {
		if known = append(known, fmt.Sprintf("%q (%s)", c.Name, c.ID)); name == "" || strings.EqualFold(name, c.Name) || name == c.ID || name == c.TokenID {
			tokenIDs = append(tokenIDs, c.TokenID)
		}
	}
	switch {
	case len(tokenIDs) == 1:
		return tokenIDs[0], nil
	case len(all) == 0:
		return "", fmt.Errorf("the organization %s has no Git connection: add one in its settings", organization)
	default:
		return "", fmt.Errorf("--connection must name one of %s", strings.Join(known, ", "))
	}
}

func showFollowing(t *console.Table, f client.Following) {
	r := f.Repository
	if r == nil {
		return
	}
	t.Field("Repository", phrase(", ", r.Identifier, when(r.Submodules, "with submodules")))
	t.Field("Follows", cmp.Or(when(r.TagPattern != "", "tags that match "+r.TagPattern), when(r.Branch != "", "branch "+r.Branch), "the default branch"))
	if r.TagPattern == "" {
		t.Field("Watches", cmp.Or(when(!f.FileTriggers, "every file"), strings.Join(slices.Concat(f.TriggerPatterns, f.TriggerPrefixes), ", ")))
		t.Field("Merge requests", phrase(", ", when(!f.PlansRequests, "not planned"), when(f.ApplyBeforeMerge, "may be applied before the merge")))
	}
	t.Field("Held by", f.HeldBy)
	t.Field("Trouble", f.Trouble)
}
