package workspace

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/platform/db"
)

// Following is a workspace's tie to a repository. With no Branch and no
// TagPattern, it follows the default branch.
type Following struct {
	RepositoryID db.Ref `db:"repository_id"`
	// Spelling is the repository's name as it was given. Clients expect it back.
	Spelling string `db:"repository_spelling" audit:"vcs-repo"`
	Branch   string `db:"branch" audit:"branch"`
	// TagPattern is a regular expression.
	TagPattern string `db:"tag_pattern" audit:"tags-regex"`
	Submodules bool   `db:"submodules" audit:"ingress-submodules"`
	// ApplyAsReviewed applies a merged change if its plan is the one that its request showed.
	ApplyAsReviewed bool `db:"apply_as_reviewed" audit:"auto-apply-as-reviewed"`
	// ApplyBeforeMerge lets a comment on a request apply its plan.
	ApplyBeforeMerge bool `db:"apply_before_merge" audit:"apply-before-merge"`

	// Seen is the last commit that a sync dealt with, and SeenTags names the set of
	// tags. Both are forgotten when the workspace turns to other files.
	Seen     string `db:"seen_commit"`
	SeenTags string `db:"seen_tags"`
	// Trouble tells people what keeps the workspace from following.
	Trouble string `db:"vcs_trouble"`
	// HeldByRequest is the request that was applied here, and is not yet merged or closed.
	HeldByRequest db.Ref `db:"held_by_request"`
	HeldByName    string `db:"held_by_name" audit:"held-by-merge-request"`

	// The rest is read from the repository and its connection.
	Repository        string `db:"repository"`
	RepositoryURL     string `db:"repository_url"`
	RepositoryTrouble string `db:"repository_trouble"`
	DefaultBranch     string `db:"default_branch"`
	ConnectionID      string `db:"connection_id"`
	TokenID           string `db:"token_id" audit:"oauth-token-id"`
	Provider          string `db:"provider"`
}

// Linked reports whether there is a repository.
func (f *Following) Linked() bool { return f.RepositoryID != "" }

// Followers returns a repository's workspaces by name, with their tags and no check of permission.
func Followers(ctx context.Context, r db.Reader, repositoryID string) ([]Workspace, error) {
	found, err := db.Select[Workspace](ctx, r, selectWorkspaces+` WHERE w.repository_id = $1 ORDER BY lower(w.name)`, repositoryID)
	if err != nil {
		return nil, err
	}
	return found, loadTags(ctx, r, db.List[Workspace]{Items: found}.Pointers()...)
}

// Watches reports whether a change to some files concerns the workspace. Its
// settings have not decided that if they name no patterns and no prefixes.
func (w *Workspace) Watches(changed []string) (matches, decided bool) {
	switch {
	case !w.FileTriggersEnabled:
		return true, true
	case len(w.TriggerPatterns.V) > 0:
		return slices.ContainsFunc(changed, w.matchesPattern), true
	case w.PluginDirectory != "" && slices.ContainsFunc(changed, w.isPlugin):
		return true, true
	case len(w.TriggerPrefixes.V) > 0:
		return slices.ContainsFunc(changed, w.matchesPrefix), true
	}
	return false, false
}

func (w *Workspace) isPlugin(file string) bool {
	return strings.HasPrefix("/"+file, rooted(w.PluginDirectory+"/"))
}

// matchesPrefix counts the working directory as a prefix, which matchesPattern does not.
func (w *Workspace) matchesPrefix(file string) bool {
	return strings.HasPrefix("/"+file, rooted(w.WorkingDirectory+"/")) ||
		slices.ContainsFunc(w.TriggerPrefixes.V, func(prefix string) bool { return strings.HasPrefix("/"+file, rooted(prefix)) })
}

func (w *Workspace) matchesPattern(file string) bool {
	return slices.ContainsFunc(w.TriggerPatterns.V, func(pattern string) bool {
		if pattern = rooted(pattern); strings.HasSuffix(pattern, "/") {
			pattern += "**"
		}
		return glob(strings.Split(pattern[1:], "/"), strings.Split(file, "/"))
	})
}

// rooted spells a path from the top of the repository, and keeps a final slash.
func rooted(name string) string {
	clean := path.Clean("/" + name)
	if clean != "/" && strings.HasSuffix(name, "/") {
		return clean + "/"
	}
	return clean
}

// glob matches a path part by part, with ** for any number of parts. It goes
// back only to the latest **, so no pattern takes it long.
func glob(pattern, parts []string) bool {
	next, star, resume := 0, -1, 0
	for at := 0; at < len(parts); {
		switch {
		case next < len(pattern) && pattern[next] == "**":
			star, resume = next, at
			next++
		case next < len(pattern) && matchesPart(pattern[next], parts[at]):
			next, at = next+1, at+1
		case star < 0:
			return false
		default:
			resume++
			next, at = star+1, resume
		}
	}
	return !slices.ContainsFunc(pattern[next:], func(part string) bool { return part != "**" })
}

func matchesPart(pattern, part string) bool {
	matches, _ := path.Match(pattern, part) // patterns are checked when they are set
	return matches
}
